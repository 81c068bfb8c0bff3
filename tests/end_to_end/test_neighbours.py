"""Other processes on the GPU, and schedules that work around them."""

import pytest
from programs import ENDLESS, QUICK, events_until, finding, wait_for


@pytest.fixture
def busy(home):
    """While this file exists, another process has every simulated GPU."""
    return home / "busy"


def test_a_busy_gpu_is_skipped_waited_for_or_measured_and_marked(daemon, busy):
    busy.touch()
    server = daemon(f"v100,busy-file={busy}")
    assert server.client.json(QUICK, "--when-busy=skip", status=5)["state"] == "RUN_STATE_BUSY"
    server.client(QUICK, "--timeout=500ms", status=5)
    assert server.client.json(QUICK, "--when-busy=run")["measurements"][0]["disturbed"]
    assert server.series("gpuferry_runs_total", outcome="failed") == [0]
    with server.client.start(QUICK) as process:
        assert "GPU 0" in events_until(process, "waiting")[-1]["waiting"]["reason"]
        busy.unlink()
        assert not events_until(process, "measurement")[-1]["measurement"]["disturbed"]


def test_a_process_that_appears_during_a_run_marks_what_follows(daemon, busy):
    server = daemon(f"v100,pace=1,busy-file={busy}")
    with server.client.start(ENDLESS) as process:
        assert not events_until(process, "measurement")[-1]["measurement"]["disturbed"]
        busy.touch()
        wait_for(lambda: events_until(process, "measurement")[-1]["measurement"]["disturbed"])
        process.kill()


def test_a_check_leaves_out_only_the_busy_gpu(daemon):
    result = daemon("v100,gpus=2,busy=0").client.json("check --when-busy=skip")
    assert finding(result, "gpu_busy")["gpu"] == 0 and finding(result, "verdict")["gpu"] == 1


def test_a_scheduled_run_gives_way_and_leaves_no_worker(daemon, home, busy):
    (home / "long.json").write_text(daemon().client(ENDLESS, "--print-spec").stdout)
    server = daemon(f"v100,pace=1,busy-file={busy}", "--schedule=2s:long.json", "--keep-warm=1h")
    (scheduled,) = wait_for(lambda: server.client.json("runs list --state running")["runs"])
    wait_for(lambda: server.show(scheduled["id"])["measurements"])
    busy.touch()
    assert server.ended(scheduled["id"])["error"]["reason"] == "ERROR_REASON_GPU_BUSY"
    wait_for(lambda: not server.workers())


def test_a_due_check_takes_the_next_gap_and_the_link_is_read_meanwhile(daemon, busy):
    busy.touch()
    server = daemon(f"v100,busy-file={busy}", "--schedule=200ms")
    assert server.series("gpuferry_device_busy") == [1]
    assert server.series("gpuferry_link_lanes", state="present") == [16]
    assert server.client.json("runs list")["runs"] == []
    busy.unlink()
    wait_for(lambda: len(server.client.json("history")["checks"]) >= 3)
    assert all(each["scheduled"] for each in server.client.json("runs list")["runs"])
    assert server.series("gpuferry_queued_runs")[0] <= 1


def test_the_worker_stays_warm_between_runs_and_then_leaves(daemon):
    warm = daemon("v100", "--keep-warm=1h")
    warm.client(QUICK)
    (worker,) = warm.workers()
    warm.client(QUICK)
    assert warm.workers() == [worker]
    brief = daemon("v100", "--keep-warm=100ms")
    brief.client(QUICK)
    wait_for(lambda: not brief.workers())
