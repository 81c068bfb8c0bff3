"""The worker, the daemon and the disk fail, and nothing that was stored is lost."""

import json
import os
import resource
import signal
import sqlite3
from contextlib import closing

import chaos
import pytest
from bad_luck import SmallDisk
from programs import BIN, ENDLESS, QUICK, events_until, is_alive, run, wait_for


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("corrupt", "WRONG_DATA"),
        ("crash", "WORKER_CRASHED"),
        ("hang", "WORKER_HUNG"),
        ("sticky", "GPU_ERROR"),
        ("oom", "OUT_OF_RESOURCES"),
    ],
)
def test_a_fault_fails_its_run_with_the_cause_and_the_next_run_works(daemon, fault, reason):
    server = daemon(f"v100,fault={fault}", *(["--hang-timeout=3s"] if fault == "hang" else []))
    said = server.client(QUICK, status=4).stderr
    failed = server.show("last")
    assert failed["state"] == "RUN_STATE_FAILED" and failed["error"]["message"] in said
    assert failed["error"]["reason"] == f"ERROR_REASON_{reason}"
    server.client(QUICK)
    assert server.series("gpuferry_runs_total", outcome="failed") == [1]
    assert sum(server.series("gpuferry_worker_restarts_total")) == (fault not in ("corrupt", "oom"))
    assert len(server.workers()) <= 1


def test_a_hung_run_can_be_cancelled_and_a_slow_one_times_out(daemon):
    server = daemon("v100,fault=hang,pace=1", "--hang-timeout=1h")
    with server.client.start(QUICK) as process:
        events_until(process, "plan")
        server.client("runs cancel last")
        assert events_until(process, "ended")[-1]["ended"]["state"] == "RUN_STATE_CANCELLED"
    assert "--timeout" in server.client(ENDLESS, "--timeout=300ms", status=4).stderr


def test_a_worker_that_the_system_kills_fails_only_its_run(daemon):
    server = daemon("v100,pace=1")
    with server.client.start(ENDLESS) as process:
        events_until(process, "measurement")
        os.kill(server.workers()[0], signal.SIGKILL)
        assert "signal 9" in process.communicate()[1]
    assert server.show("last")["measurements"]
    server.client(QUICK)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_after_a_stop_seen_events_stay_and_queued_runs_go_on(daemon, home, ending):
    server = daemon("v100,pace=1", listen=f"unix:{home}/socket")
    with server.client.start(ENDLESS) as process:
        seen = events_until(process, "measurement")
        queued = server.client.detach(QUICK)
        (worker,) = server.workers()
        server.process.send_signal(ending)
        server.process.wait()
        wait_for(lambda: not is_alive(worker))
        server.start()
        seen += events_until(process, "ended")
    assert seen[-1]["ended"]["state"] == "RUN_STATE_INTERRUPTED"
    kept = server.client("runs show --format jsonl", seen[0]["run_id"]).stdout.splitlines()
    assert [json.loads(line) for line in kept] == seen
    assert server.ended(queued)["state"] == "RUN_STATE_SUCCEEDED"


def test_a_full_disk_gives_a_clear_error_and_the_history_stays(daemon):
    server = daemon("v100,pace=1")
    earlier = server.client.json(QUICK)
    room = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    with server.client.start(ENDLESS) as process:
        run_id = events_until(process, "measurement")[0]["run_id"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, room[1]))
        assert "disk" in process.communicate()[1]
    assert process.returncode == 4
    assert "disk" in server.client(QUICK, status=4).stderr
    assert server.show(earlier["id"]) == earlier
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, room)
    server.client(QUICK)
    wait_for(lambda: server.show(run_id)["state"] == "RUN_STATE_FAILED")


@pytest.mark.parametrize("harm", ["damaged", "newer"])
def test_a_history_that_cannot_be_read_is_left_as_it_is(daemon, harm):
    server = daemon()
    server.client(QUICK)
    server.stop()
    path = server.folder / "history.db"
    if harm == "damaged":
        path.write_bytes(path.read_bytes()[:100] + b"\xff" * 9000)
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    assert harm in run(*server.command, status=1).stderr
    assert path.read_bytes() == before


def test_the_worker_is_not_for_running_by_hand():
    assert "gpuferryd" in run(BIN / "gpuferry-worker", status=2).stderr


def test_no_acknowledged_event_is_lost_or_repeated_through_random_kills(home):
    with SmallDisk(home / "disk", "32m") as disk:
        assert chaos.Chaos(home, disk, seed=1).survive(kills=12) > 0
