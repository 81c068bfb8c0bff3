"""The command line, as people and scripts meet it."""

import csv
import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import termios

import pytest
from programs import BIN, ENDLESS, QUICK, Client, events_until, finding, run, tool, unwrapped

V100 = Client("--simulate", "v100")


def on_terminal(command, columns, **environment):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, columns, 0, 0))
    environment = os.environ | {"TERM": "xterm"} | environment
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        try:
            while block := os.read(ours, 65536):
                shown += block
        except OSError:  # How Linux says that the other end has closed.
            os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()


def test_the_four_formats_hold_the_same_run(daemon):
    client = daemon().client
    result = client.json("run transfer --sizes", "64 MiB,1.5gb,4K")
    assert result["state"] == "RUN_STATE_SUCCEEDED" and result["simulated"]
    assert result["spec"]["transfer"]["sizes"] == ["4096", "67108864", "1500000000"]
    assert all(m["verified"] for m in result["measurements"])

    lines = client("runs show last --format jsonl").stdout.splitlines()
    events = [json.loads(line) for line in lines]
    assert [int(e["sequence"]) for e in events] == list(range(1, len(events) + 1))
    assert [e["measurement"] for e in events if "measurement" in e] == result["measurements"]

    rows = list(csv.DictReader(client("runs show last --format csv").stdout.splitlines()))
    medians = [m["median_seconds"] for m in result["measurements"]]
    assert [float(row["median_seconds"]) for row in rows] == medians
    assert {(r["run_id"], r["simulated"]) for r in rows} == {(result["id"], "true")}
    assert {row["memory"] for row in rows} == {"pinned", "pageable"}

    table = unwrapped(client("runs show last --details").stdout)
    assert table.startswith(f"SIMULATED: {finding(result, 'answer')['message']}")
    assert all(f["message"] in table for f in result["findings"])


def test_a_printed_spec_can_be_edited_and_run(home):
    spec = json.loads(V100("run matmul-overlap --print-spec").stdout)
    spec["overlap"] |= {"jobs": 3, "sizes": ["64KiB"], "strategies": ["pinned", "lanes"]}
    (home / "spec.json").write_text(json.dumps(spec))
    strategies = [m for m in V100.json("run --spec spec.json")["measurements"] if "strategy" in m]
    assert [m["jobs"] for m in strategies] == [3, 3]


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("run transfer --gpu 3", "'3'"),
        ("run transfer --sizes 0", "sizes"),
        ("run transfer --sizes=-1", "negative"),
        ("run transfer --sizes 12XB", "'12XB'"),
        ("run transfer --sizes 18446744073709551615", "limit"),
        ("run transfer --memory fast", "write-combined"),
        ("run overlap --sizes 2^62 --jobs 8", "limit"),
        ("run transfer --jobs 2", "--jobs"),
        ("run trasnfer", "matmul-overlap"),
        ("run transfer --size", "--size"),
        ("run --spec absent.json", "absent.json"),
        ("advise --in 1MB", "--out"),
        ("runs show nothing", "nothing"),
        ("chekc", "check"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, named):
    refused = V100(words, status=2)
    assert named in refused.stderr and not refused.stdout
    assert V100.json("runs list")["runs"] == []


def test_a_warning_fails_only_with_strict_and_a_failed_verdict_always():
    Client("--simulate", "v100,scale=0.55")("check")
    Client("--simulate", "v100,scale=0.55")("check --strict", status=1)
    Client("--simulate", "v100,scale=0.3")("check", status=1)


def test_ctrl_c_cancels_the_run_and_keeps_what_was_measured(daemon):
    server = daemon("v100,pace=1")
    with server.client.start(ENDLESS) as process:
        run_id = events_until(process, "measurement")[0]["run_id"]
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 4
    assert server.show(run_id)["state"] == "RUN_STATE_CANCELLED"
    assert server.show(run_id)["measurements"]


def test_a_terminal_gets_progress_and_plots_and_a_pipe_gets_neither():
    sweep = "run transfer --direction h2d"
    shown = on_terminal(V100.command(sweep), 72)
    assert "s left" in shown and "\x1b[1m" in shown and "│" in shown
    plain = on_terminal(V100.command(sweep), 72, NO_COLOR="1", LANG="C")
    assert plain.isascii() and not re.search(r"\x1b\[\d+m", plain)
    plot = [line for line in plain.splitlines() if "|" in line]
    assert plot and max(map(len, plot)) <= 72
    piped = V100(sweep)
    assert piped.stderr == "" and "\x1b" not in piped.stdout and "│" not in piped.stdout


def test_several_local_commands_at_once_all_work_and_leave_nothing_running(home):
    clients = [V100] * 4 + [Client("--simulate", "t4")] * 2
    for process in [client.start(QUICK) for client in clients]:
        with process:
            assert "RUN_STATE_SUCCEEDED" in process.communicate()[0]
    assert len(V100.json("runs list")["runs"]) == 6
    with (home / ".local/state/gpuferry/local/daemon.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_a_local_command_that_is_killed_takes_its_daemon_with_it(home):
    with Client("--simulate", "v100,pace=1").start(ENDLESS) as process:
        events_until(process, "measurement")
        process.kill()
    with (home / ".local/state/gpuferry/local/daemon.lock").open("w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
    assert V100.json("runs show last")["state"] == "RUN_STATE_CANCELLED"


def test_help_manuals_and_completion_agree():
    assert "gpuferry run transfer --sizes" in Client()("run --help").stdout
    assert r"\-\-max\-age" in Client()("--print-manual").stdout
    assert r"\-\-keep\-warm" in run(BIN / "gpuferryd", "--print-manual").stdout
    ask = 'COMP_WORDS=(gpuferry fleet check --ma); COMP_CWORD=3; _gpuferry; echo "${COMPREPLY[@]}"'
    assert run("bash", "-c", Client()("--print-completion").stdout + ask).stdout == "--max-age\n"


def test_grpcurl_runs_an_experiment_by_reflection_alone(daemon):
    grpcurl, address = [tool("grpcurl"), "-plaintext"], daemon().address
    assert '"SERVING"' in run(*grpcurl, address, "grpc.health.v1.Health/Check").stdout
    assert "rpc WatchRun" in run(*grpcurl, address, "describe").stdout
    request = json.dumps({"spec": {"transfer": {"sizes": [1048576]}}})
    stream = run(*grpcurl, "-d", request, address, "gpuferry.v1.BenchmarkService/ExecuteRun").stdout
    assert stream.count('"measurement"') == 4 and "RUN_STATE_SUCCEEDED" in stream


def test_the_bandwidth_test_mode_is_reached_by_its_link_and_its_output_imports(daemon):
    server = daemon("h100")
    flags = ["mode=range", "start=1000000", "end=3000000", "increment=1000000", "--htod"]
    printed = run(BIN / "bandwidthTest", *flags, "--server", server.address).stdout
    assert "Result = PASS" in printed and "Simulated" in printed and "error" not in printed.lower()
    imported = Client().json("import -", input=printed)
    assert imported["imported_from"] == "bandwidthTest" and imported["simulated"]
    rates = [m["bytes_per_second"] for m in server.show("last")["measurements"]]
    assert [m["bytes_per_second"] for m in imported["measurements"]] == pytest.approx(rates, 0.01)
    assert "Result = FAIL" in V100("compat bandwidthTest --mode=range", status=1).stdout
