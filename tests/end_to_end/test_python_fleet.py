"""The Python package's calls to many hosts."""

import signal
import socket
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest
from programs import Client
from test_python_host import ENDLESS, read_until

import gpuferry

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


def test_bad_input_stops_before_any_call_and_a_scripts_own_error_is_raised(daemon):
    Path("hosts").write_text("gpu1\ntwo words\n")
    for hosts, said in [("hosts", "hosts: line 2: "), ([], "no host"), (["a b"], "not an address")]:
        with pytest.raises(gpuferry.InputError, match=said):
            gpuferry.fleet(hosts)
    server = daemon()
    fleet = gpuferry.fleet([server.address])
    with pytest.raises(gpuferry.InputError, match="sizes"):
        fleet.run("transfer", sizes="big")
    assert server.client.json("runs list")["runs"] == []
    assert type(fleet.run("transfer", sizes="1TiB")[0].error) is gpuferry.InputError
    with pytest.raises(ZeroDivisionError):
        list(fleet.map(lambda host: 1 / 0))
