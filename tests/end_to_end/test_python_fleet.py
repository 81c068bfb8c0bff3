"""The Python package's calls to many hosts."""

import signal
import socket
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from programs import ENDLESS as ENDLESS_COMMAND
from programs import PATIENCE, Client, wait_for
from test_python_host import ENDLESS, python, read_until

import gpuferry
from gpuferry._events import apply_event

offline = Client("--server=unix:nosuch")


def test_every_host_has_a_run_and_the_command_line_judges_the_saved_folder(daemon, dead_address):
    good, slow, busy = (daemon(f"v100{x}").address for x in ("", ",scale=0.3", ",busy=0"))
    Path("hosts").write_text(
        f"Host\r\n{good} slots=8\r\n{dead_address},{slow}\r\n{busy}\r\n{good}", "utf-16"
    )
    runs = gpuferry.fleet("hosts").check()
    verdicts = [(good, "pass"), (dead_address, None), (slow, "fail"), (busy, None)]
    assert [(run.host, run.verdict) for run in runs] == verdicts
    errors = {dead_address: gpuferry.ConnectError, busy: gpuferry.BusyError}
    assert {host: type(error) for host, error in runs.errors.items()} == errors
    assert set(runs.to_pandas().host) == {good, slow}
    assert repr(runs).startswith("4 runs: 1 fail, 2 without a result, 1 pass\nSIMULATED")

    runs.save("ours")
    assert {run.host: run.message for run in gpuferry.load("ours")} == {
        run.host: run.message for run in runs
    }
    offline("fleet check --hosts hosts --out theirs", status=1)
    assert {x.name for x in Path("ours").iterdir()} == {x.name for x in Path("theirs").iterdir()}
    assert {host: type(error) for host, error in gpuferry.load("theirs").errors.items()} == errors
    ours, theirs = (offline.json("fleet compare", name, status=1) for name in ("ours", "theirs"))
    assert [(row["host"], row["status"]) for row in ours["rows"]] == [
        (row["host"], row["status"]) for row in theirs["rows"]
    ]


def test_a_host_with_a_busy_gpu_does_not_pass_and_one_with_a_hidden_gpu_does(daemon):
    hosts = [daemon(f"v100,gpus=2,{key}=1").address for key in ("busy", "hidden")]
    runs = gpuferry.fleet(hosts).check()
    assert [run.verdict for run in runs] == [None, "pass"]
    assert repr(runs[:1] + runs[1:]).startswith("2 runs: 1 without a result, 1 pass")


def test_with_max_age_a_recent_stored_check_stands_in_for_a_busy_gpu(daemon, home):
    idle = daemon("v100,gpus=2", folder=home / "state")
    checked = idle.client.json("check")["id"]
    idle.stop()
    server = daemon(f"v100,gpus=2,busy=1,busy-file={home}/busy", folder=home / "state")
    fleet = gpuferry.fleet([server.address])
    assert [run.verdict for run in fleet.check(max_age=0)] == [None]
    (partly,) = fleet.check(max_age="1h")
    assert (partly.verdict, partly.stored.id) == ("pass", checked)
    assert {row["gpu"] for row in partly.stored.rows()} == {1}
    (home / "busy").touch()
    (wholly,) = fleet.check(max_age="1h")
    assert (wholly.host, wholly.verdict, wholly.id) == (server.address, "pass", checked)
    assert {row["gpu"] for row in wholly.rows()} == {0, 1}
    assert [run.verdict for run in fleet.check(max_age="1h", min_h2d="99GB/s")] == ["fail"]
    for what, max_age in [("transfer", "1h"), ("check", "soon")]:
        with pytest.raises(gpuferry.InputError, match="max_age"):
            fleet.run(what, max_age=max_age)


def test_the_daemon_gives_stored_checks_only_for_a_check(daemon):
    with gpuferry.connect(daemon().address) as host:
        transfer = host.run("transfer", sizes="1KiB")
        with pytest.raises(gpuferry.InputError, match=transfer.id):
            host.with_stored_checks(transfer, "1h")


def test_a_host_that_dies_keeps_its_saved_run_which_no_longer_passes(daemon):
    server = daemon()
    fleet = gpuferry.fleet([server.address])
    (before,) = fleet.check()
    gpuferry.Runs([before]).save("results")
    server.stop()
    after = fleet.check()
    after.save("results")
    (stale,) = gpuferry.load("results")
    assert (stale.id, stale.verdict, type(stale.error)) == (before.id, None, gpuferry.ConnectError)
    assert stale.to_pandas().stale.all()
    saved = gpuferry.load(Path("results").iterdir())
    with pytest.raises(gpuferry.InputError, match="no measurement"):
        saved.plot(by="host")
    axes = saved.plot().axes[0]
    assert axes.get_yticklabels()[0].get_text().endswith("no result")
    assert [bar.get_width() for bar in axes.patches] == [0]
    with pytest.raises(gpuferry.InputError, match="one run of each host"):
        gpuferry.Runs([before, *after]).save("results")


def test_a_silent_host_holds_up_nobody(daemon):
    good = daemon().address
    with socket.create_server(("127.0.0.1", 0)) as listener:
        silent = f"127.0.0.1:{listener.getsockname()[1]}"
        fleet = gpuferry.fleet([silent, good], connect_timeout="1h")
        results = fleet.map(lambda host: host.check().verdict, timeout="1h")
        assert next(results) == (good, "pass")
        results.close()
        ((_, error),) = gpuferry.fleet([silent], connect_timeout="1h").map(repr, timeout="100ms")
    assert type(error) is gpuferry.ConnectError and "no answer in time" in error.message


@pytest.mark.parametrize("frozen", [False, True])
def test_a_host_past_its_timeout_is_given_up_and_its_run_cancelled(daemon, monkeypatch, frozen):
    server = daemon("v100,pace=1")
    monkeypatch.setattr(gpuferry._fleet, "Timer", timer := Mock())

    def overrun(host):
        with host.start("transfer", **ENDLESS) as live:
            read_until(live, "measurement")
            if frozen:
                server.process.send_signal(signal.SIGSTOP)
            seconds, expire, arguments = timer.call_args.args
            assert seconds == 90
            threading.Timer(0.1, expire, arguments).start()
            return live.wait()

    ((_, error),) = gpuferry.fleet([server.address]).map(overrun, timeout="90s")
    assert (type(error), error.reason) == (gpuferry.RunError, "timeout")
    assert frozen or server.ended("last")["state"] == "RUN_STATE_CANCELLED"


@pytest.mark.parametrize("queued", [False, True])
def test_a_run_past_the_fleets_timeout_keeps_what_it_measured(daemon, monkeypatch, queued):
    server = daemon("v100,pace=1")
    if queued:
        server.client.detach(ENDLESS_COMMAND)
    monkeypatch.setattr(gpuferry._fleet, "Timer", timer := Mock())

    def apply_then_expire(event, run):
        apply_event(event, run)
        if event.HasField("waiting" if queued else "measurement"):
            _, expire, arguments = timer.call_args.args
            expire(*arguments)

    monkeypatch.setattr(gpuferry._live_run, "apply_event", apply_then_expire)
    (run,) = gpuferry.fleet([server.address]).run("transfer", **ENDLESS)
    wanted = ("busy", "gpu-busy", False) if queued else ("failed", "timeout", True)
    assert (run.state, run.error.reason, bool(run.rows())) == wanted
    assert server.ended(run.id)["state"] == "RUN_STATE_CANCELLED"


def test_a_script_that_ends_early_cancels_what_is_left(daemon):
    quick, slow = daemon("t4"), daemon("v100,pace=1")
    program = f"""
import threading
started = threading.Event()
def work(host):
    if "T4" in host.devices()[0].name:
        return started.wait()
    with host.start("transfer", **{ENDLESS}) as live:
        started.set()
        live.wait()
results = gpuferry.fleet(sys.argv[1:]).map(work)
next(results)
"""
    with python(program, quick.address, slow.address) as process:
        assert process.communicate(timeout=PATIENCE)[1] == ""
    assert slow.ended("last")["state"] == "RUN_STATE_CANCELLED"


def test_ctrl_c_hands_over_the_results_that_had_finished(daemon):
    quick, slow = daemon(), daemon("v100,busy=0")
    program = """
try:
    gpuferry.fleet(sys.argv[1:], parallel=1).check(when_busy="wait", timeout="1h")
except KeyboardInterrupt as interrupt:
    sys.exit(str([(run.verdict, run.error and run.error.reason) for run in interrupt.runs]))
"""
    with python(program, quick.address, slow.address) as process:
        wait_for(lambda: slow.client.json("runs list")["runs"])
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1] == "[('pass', None), (None, 'cancelled')]\n"


def test_bad_input_stops_before_any_call_and_a_scripts_own_error_is_raised(daemon):
    Path("hosts").write_text("gpu1\ntwo words\n")
    for hosts, said in [("hosts", "hosts: line 2: "), ([], "no host"), (["a b"], "not an address")]:
        with pytest.raises(gpuferry.InputError, match=said):
            gpuferry.fleet(hosts)
    for options, said in [({"tls_ca": "nosuch"}, "cannot read"), ({"simulate": "t4"}, "private")]:
        with pytest.raises(gpuferry.InputError, match=said):
            gpuferry.fleet(["ssh://gpus.test", "unix:nosuch"], **options)
    server = daemon()
    fleet = gpuferry.fleet([server.address])
    with pytest.raises(gpuferry.InputError, match="sizes"):
        fleet.run("transfer", sizes="big")
    assert server.client.json("runs list")["runs"] == []
    assert type(fleet.run("transfer", sizes="1TiB")[0].error) is gpuferry.InputError
    with pytest.raises(ZeroDivisionError):
        list(fleet.map(lambda host: 1 / 0))
