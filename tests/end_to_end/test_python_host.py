"""The Python package's calls to one daemon."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict
from programs import BIN, PATIENCE, ROOT, free_port, is_locked, runs, wait_for
from relay import Relay

import gpuferry

QUICK = {"sizes": "1MiB", "memory": "pinned", "direction": "h2d"}
ENDLESS = QUICK | {"sizes": "64MiB..65MiB:4000"}


def read_until(live, kind):
    return next(event for event in live if event.HasField(kind))


def test_a_check_is_the_run_that_the_daemon_stored(daemon):
    server = daemon("v100,gpus=2", "--host-name=n1", "--label=zone=a")
    with gpuferry.connect(server.address) as host:
        run = host.check(label="job=7")
        assert run.message == host.get(run).message == ParseDict(server.show("last"), runs.Run())
    assert (run.verdict, run.state, run.host, run.error) == ("pass", "succeeded", "n1", None)
    assert run.labels == {"zone": "a", "job": "7"}
    assert run.answer.startswith("SIMULATED: ") and "pass" in run.answer
    assert [f.gpu for f in run.findings if f.code == "verdict"] == [0, 1]
    assert pickle.loads(pickle.dumps(run)).message == run.message
    with pytest.raises(gpuferry.InputError, match="closed"):
        host.devices()


@pytest.mark.parametrize("simulation", ["scale=0.3", "fault=corrupt", "gpus=2,lost=1"])
def test_a_bad_gpu_is_a_verdict_and_not_an_exception(daemon, simulation):
    with gpuferry.connect(daemon(f"v100,{simulation}").address) as host:
        assert host.check().verdict == "fail"


def test_every_experiment_and_recipe_runs_and_can_be_repeated(daemon):
    with gpuferry.connect(daemon().address) as host:
        advice = host.run("advise", in_="200MB", out="50MB", kernel="8ms")
        assert " ms a run" in advice.answer
        assert host.run(advice, out="1MB").message.spec.advise.output_bytes == 10**6
        recipe = host.run("matmul-overlap", jobs=4).message.spec
        assert (recipe.recipe, recipe.overlap.jobs) == ("matmul-overlap", 4)
        assert list(recipe.overlap.sizes) == [2**20, 2**22]
        assert host.dry_run("big-file", size="10MB").file.device_memory == 2**30
        assert host.run("transfer", **QUICK).verdict is None


def test_a_saved_diagnosis_is_replayed_on_another_host(daemon):
    trace = ROOT / "tests/end_to_end/traces/blur.json.gz"
    server = daemon("h100")
    Path("saved.json").write_text(server.client("diagnose --what-if --format=json", trace).stdout)
    with gpuferry.connect(server.address) as host:
        replay = host.run(gpuferry.load("saved.json")[0], what_if=True)
    assert "pin" in {row["fix"] for row in replay.rows()}


def failure_of(call):
    with pytest.raises(gpuferry.Error) as caught:
        call()
    return caught.value


def test_errors_carry_the_daemons_reason_and_hint(daemon, dead_address):
    with gpuferry.connect(daemon("v100,fault=crash").address) as host:
        crash = failure_of(host.check)
        refused = failure_of(lambda: host.run("transfer", sizes="1TiB"))
        missing = failure_of(lambda: host.get("nosuch"))
    with gpuferry.connect(daemon("v100,busy=0").address) as host:
        busy = failure_of(lambda: host.check(when_busy="skip"))
    unreachable = failure_of(lambda: gpuferry.connect(dead_address))
    assert [(type(e).__name__, e.reason, e.fault) for e in (crash, refused, missing, busy)] == [
        ("RunError", "worker-crashed", "gpuferry"),
        ("InputError", "invalid-request", "request"),
        ("InputError", "run-not-found", "request"),
        ("BusyError", "gpu-busy", None),
    ]
    assert (crash.run.state, crash.run.verdict) == ("failed", None)
    assert str(refused) == f"{refused.message}\nhint: {refused.hint}"
    assert type(unreachable) is gpuferry.ConnectError
    assert unreachable.message == f"cannot reach {dead_address}: connection refused"
    copy = pickle.loads(pickle.dumps(refused))
    assert (type(copy), str(copy), copy.reason) == (type(refused), str(refused), refused.reason)


def test_a_daemon_without_gpus_says_why(daemon):
    def break_it(response):
        response.environment.ClearField("devices")
        response.problem_detail.message, response.problem_detail.hint = "no driver", "install one"

    with Relay(daemon(), change=break_it) as relay, gpuferry.connect(relay.address) as host:
        error = failure_of(host.devices)
    assert (error.message, error.hint) == ("no driver", "install one")


def test_the_history_is_filtered_and_paged(daemon, monkeypatch):
    monkeypatch.setattr(gpuferry._host, "_LARGEST_PAGE", 2)
    with gpuferry.connect(daemon("v100,gpus=2").address) as host:
        assert "no run yet" in str(failure_of(host.get))
        checks = [host.check().id for _ in range(3)][::-1]
        copy = host.run("transfer", **QUICK, label="k=v")
        assert [run.id for run in host.runs(limit=None)] == [copy.id, *checks]
        assert [run.id for run in host.runs(experiment="check", since="1h", limit=3)] == checks
        assert [run.id for run in host.runs(labels={"k": "v"}, state="succeeded")] == [copy.id]
        assert not host.runs(since=datetime.now(UTC) + timedelta(hours=1))
        history = host.history().to_pandas()
        assert sorted(history.gpu) == [0, 0, 0, 1, 1, 1] and set(history.verdict) == {"pass"}
        assert history.time.is_monotonic_decreasing and history.h2d_bytes_per_second.min() > 1e10
        host.set_baseline(checks[0])
        host.delete("last")
        assert [(run.id, run.baseline) for run in host.runs(limit=1)] == [(checks[0], True)]
        assert [row["max_link_width"] for row in host.devices().rows()] == [16, 16]


def test_a_history_that_lost_runs_is_warned_of(daemon):
    def lose(response):
        if hasattr(response, "history"):
            response.history.message = "it has lost runs"

    with Relay(daemon(), change=lose) as relay, gpuferry.connect(relay.address) as host:  # noqa: SIM117
        with pytest.warns(UserWarning, match="it has lost runs"):
            host.history()


@pytest.mark.slow
def test_a_run_too_large_for_one_message_comes_whole(daemon):
    pages = []
    with Relay(daemon(), before=pages.append) as relay, gpuferry.connect(relay.address) as host:
        traced = {"jobs": 256, "sizes": "64..1024:48", "strategy": "pinned,pageable,lanes"}
        run = host.run("overlap", workload="add", **traced, min_samples=1, case_time=0)
        assert host.get(run).message == run.message
    assert pages.count("GetRun") > 1


def test_events_resume_after_a_restart_with_none_lost_or_repeated(daemon):
    server = daemon("v100,pace=1", listen=f"127.0.0.1:{free_port()}")
    with gpuferry.connect(server.address) as host, host.start("transfer", **ENDLESS) as live:
        seen = []
        for event in live:
            seen.append(event.sequence)
            if live.run.message.measurement_count == 2 and event.HasField("measurement"):
                server.kill()
                restart = threading.Thread(target=server.start)
                restart.start()
        restart.join()
        assert seen == list(range(1, host.get().message.last_sequence + 1))
        assert failure_of(live.wait).reason == "daemon-stopped"


def test_a_daemon_that_stays_away_is_given_up(daemon):
    server = daemon("v100,pace=1")
    with gpuferry.connect(server.address, reconnect_for="200ms") as host:
        live = host.start("transfer", **ENDLESS)
        read_until(live, "measurement")
        server.kill()
        error = failure_of(live.wait)
    assert type(error) is gpuferry.ConnectError and f"watch('{live.id}')" in error.hint


def test_a_run_outlives_its_client_unless_it_is_cancelled(daemon):
    server = daemon("v100,pace=1")
    with gpuferry.connect(server.address) as host:
        read_until(host.start("transfer", **ENDLESS), "measurement")
    with gpuferry.connect(server.address) as host:
        with host.watch(host.runs()[0]) as live:
            read_until(live, "measurement")
        # A cancelled run would measure at most the case that it is in.
        count = host.get(live).message.measurement_count
        wait_for(lambda: host.get(live).message.measurement_count > count + 2)
        live.cancel()
        error = failure_of(live.wait)
        assert (error.reason, error.run.state) == ("cancelled", "cancelled") and error.run.rows()
        with host.start("transfer", **ENDLESS) as live:
            pass
        assert failure_of(host.watch(live.id).wait).reason == "cancelled"


@contextmanager
def python(program, *arguments):
    # A shell's background job inherits Ctrl-C ignored.
    start = "import signal, sys, gpuferry; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{start}\n{program}", *arguments]
    variables = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=variables, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def press_ctrl_c(process):
    os.killpg(process.pid, signal.SIGINT)
    assert "Interrupt" in process.communicate(timeout=PATIENCE)[1].splitlines()[-1]


@pytest.mark.parametrize(
    "call",
    [
        "connect(sys.argv[1]).run({})",
        "connect(sys.argv[1]).start({}).wait()",
        "fleet(sys.argv[1:]).run({})",
    ],
)
def test_ctrl_c_cancels_the_run(daemon, call):
    server = daemon("v100,pace=1")
    with python("gpuferry." + call.format(f"'transfer', **{ENDLESS}"), server.address) as process:
        wait_for(lambda: "measurement_count" in server.client("runs list --format=json").stdout)
        press_ctrl_c(process)
    assert server.ended("last")["state"] == "RUN_STATE_CANCELLED"


def test_ctrl_c_cancels_a_run_whose_id_has_not_come_yet(daemon):
    server, created, interrupted = daemon("v100,pace=1"), threading.Event(), threading.Event()

    def hold(response):
        if type(response).__name__ == "CreateRunResponse" and not created.is_set():
            created.set()
            interrupted.wait(PATIENCE)

    program = f"gpuferry.connect(sys.argv[1], connect_timeout='2m').run('transfer', **{ENDLESS})"
    with Relay(server, change=hold) as relay, python(program, relay.address) as process:
        assert created.wait(PATIENCE)
        press_ctrl_c(process)
        interrupted.set()
    assert server.ended("last")["state"] == "RUN_STATE_CANCELLED"
    assert len(server.client.json("runs list")["runs"]) == 1


def test_no_call_runs_grpcs_code_where_ctrl_c_could_leave_its_locks_held(daemon):
    entered = set()

    def note(frame, *_):
        # No other thread needs the lock of a call that is being deleted.
        if frame.f_code.co_name != "__del__":
            entered.add(frame.f_globals["__name__"])

    with gpuferry.connect(daemon("v100").address) as host:
        sys.setprofile(note)
        try:
            host.run("transfer", sizes="1MiB")
            with host.start("transfer", **ENDLESS):
                pass
        finally:
            sys.setprofile(None)
    assert "gpuferry._connection" in entered and "grpc._channel" not in entered


def test_a_private_daemon_ends_with_the_connection(home):
    os.environ["PATH"] = str(home)
    assert "or on the PATH" in str(failure_of(lambda: gpuferry.connect(simulate="t4")))
    os.environ["PATH"] = str(BIN)
    bad = failure_of(lambda: gpuferry.connect(simulate="t1000"))
    assert type(bad) is gpuferry.InputError and "t1000" in bad.message
    with gpuferry.connect(simulate="t4") as host:
        assert "T4" in host.devices()[0].name
        run = host.check()
    assert not is_locked(home / ".local/state/gpuferry/local/daemon.lock")
    with gpuferry.connect(simulate="t4") as host:
        assert host.get().message == run.message


def test_a_private_daemon_for_real_gpus_starts_with_or_without_any():
    os.environ["PATH"] = str(BIN)
    with gpuferry.connect(local=True) as host:
        assert len(host.runs()) == 0


def test_a_forked_childs_exit_leaves_the_connection_open():
    os.environ["PATH"] = str(BIN)
    program = """
import os
host = gpuferry.connect(simulate="v100")
if os.fork() == 0:
    host._connection._link.close()
    os._exit(0)
os.wait()
with host:
    assert host.check().verdict == "pass"
"""
    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
    with python(program) as process:
        errors = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == 0, errors


def test_threads_share_a_connection(daemon):
    with gpuferry.connect(daemon().address) as host, ThreadPoolExecutor(4) as pool:
        done = pool.map(lambda n: host.run("transfer", **QUICK | {"sizes": n}), range(1, 9))
        assert [run.rows()[0]["bytes"] for run in done] == list(range(1, 9))


def test_progress_shows_only_on_request_or_a_terminal_and_leaves_nothing(daemon, capsys):
    with gpuferry.connect(daemon().address) as host:
        host.check()
        assert capsys.readouterr() == ("", "")
        host.check(progress=True)
    frames = capsys.readouterr().err.strip("\r").split("\r\r")
    assert frames[0].startswith("[") and "starting" in frames[0] and frames[-1].isspace()
