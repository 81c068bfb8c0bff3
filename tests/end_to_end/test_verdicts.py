"""What a check finds must reach history, metrics, compare and fleets, and stay there."""

import json
import random
from pathlib import Path

import pytest
from golden import assert_golden
from programs import QUICK, Client, causes, finding, slow, wait_for


def verdicts(result):
    return {f["gpu"]: f["verdict"][8:].lower() for f in result["findings"] if "verdict" in f}


def latest_check(server):
    check = server.client.json("history")["checks"][0]
    return check["verdict"], check.get("likely_cause")


@pytest.fixture
def host(daemon, home):
    """Restarts one host's daemon on another machine, with the same history."""
    running = []

    def restart(simulation, *options):
        if running:
            running.pop().stop()
        running.append(daemon(simulation, *options, folder=home / "state"))
        Path("hosts").write_text(running[0].address)
        return running[0]

    return restart


def test_a_gpu_missing_from_the_baseline_fails_everywhere_until_that_is_accepted(host):
    client = host("h100,gpus=8").client
    whole = client.json("check")
    client("runs baseline last")
    server = host("h100,gpus=7")
    client, uuid = server.client, whole["environment"]["devices"][7]["uuid"]
    assert uuid in finding(client.json("check", status=1), "gpu_missing")["message"]
    checks = client.json("history")["checks"]
    own = next(x for x in checks if x["environment"]["devices"][0]["uuid"] == uuid)
    assert own["likely_cause"] == "CAUSE_GPU_MISSING"
    assert server.series("gpuferry_check_verdict", UUID=uuid) == [2]
    assert server.series("gpuferry_link_lanes", UUID=uuid) == []
    assert uuid in client("compare", whole["id"], "last", status=1).stdout
    assert uuid in client("fleet check --hosts hosts", status=1).stdout

    assert_golden("baseline-of-a-missing-gpu", client("runs baseline last").stderr)
    client("check --strict")
    assert server.series("gpuferry_check_verdict") == [0] * 7


def test_fewer_gpus_than_last_time_or_than_expected_fail(host):
    host("v100,gpus=2").client("check --gpu 0")
    client = host("v100").client
    for _ in range(2):
        assert verdicts(client.json("check", status=1)) == {0: "pass", 1: "fail"}
    assert client.json("check --expect-gpus 2", status=1)["spec"]["check"]["standard"]
    assert "expect" in client("check --expect-gpus 0", status=2).stderr
    assert verdicts(host("v100", "--expect-gpus=3").client.json("check", status=1))[2] == "fail"


def test_a_baseline_accepts_one_loss_of_a_gpu_and_not_its_next(host):
    host("h100,gpus=2").client("check")
    client = host("h100").client
    client("check", status=1)
    client("runs baseline last")
    client("check --strict")
    host("h100,gpus=2").client("check --strict")
    client = host("h100").client
    for _ in range(2):
        assert finding(client.json("check --strict", status=1), "gpu_missing")


def test_two_saved_runs_show_a_lost_gpu_without_any_history(daemon):
    for name, gpus in (("before.json", 2), ("after.json", 1)):
        Path(name).write_text(daemon(f"v100,gpus={gpus}").client("check --format json").stdout)
    assert len(Client().json("compare before.json after.json", status=1)["new_failures"]) == 1


def test_a_host_that_lost_its_only_gpu_records_that_even_on_a_schedule(host):
    host("v100").client("check")
    server = host("v100,lost=0", "--schedule=200ms")
    wait_for(lambda: server.series("gpuferry_check_verdict") == [2])
    assert server.client.json("check", status=4)["error"]["fault"] == "FAULT_GPU"
    assert latest_check(server) == ("VERDICT_FAIL", "CAUSE_GPU_MISSING")


def test_wrong_data_is_the_latest_check_after_a_restart_too(host, home):
    host("v100").client("check")
    host("v100,fault=corrupt").client("check", status=4)
    (home / "busy").touch()
    server = host(f"v100,busy-file={home}/busy")
    assert latest_check(server) == ("VERDICT_FAIL", "CAUSE_WRONG_DATA")
    assert server.series("gpuferry_check_verdict") == [2]
    (row,) = Client().json("fleet check --hosts hosts --max-age 1d", status=1)["rows"]
    assert (row["status"], row["likely_cause"]) == ("HOST_STATUS_STORED", "CAUSE_WRONG_DATA")
    listed = server.client.json("runs list")["runs"]
    assert [run.get("verdict") for run in listed] == [None, "VERDICT_FAIL", "VERDICT_PASS"]
    assert " fail " in server.client("runs list").stdout


def test_compare_cannot_tell_from_a_run_that_timed_out_or_was_disturbed(host):
    good = host("v100").client.json("check")["id"]
    for simulation, options, status in [
        ("v100,pace=20", "--timeout 1500ms", 4),
        ("v100,busy=0", "--when-busy run", 0),
    ]:
        client = host(simulation).client
        client(f"check {options}", status=status)
        for pair in ([good, "last"], ["last", good, "--any-order"]):
            assert client.json("compare", *pair, status=4)["doubts"]
            assert "no regression" not in client("compare", *pair, status=4).stdout.lower()


def test_a_baseline_says_what_it_accepts_and_must_be_evidence(host):
    host("v100").client("check")
    client = host("v100,scale=0.62").client
    client("check", status=1)
    assert_golden("baseline-of-a-slow-gpu", client("runs baseline last").stderr)
    client("check --strict")
    client = host("v100,busy=0,busy-scale=0.3").client
    client("check --when-busy run")
    assert "other work" in client("runs baseline last", status=2).stderr


def test_a_decline_shows_with_no_baseline_and_no_nvml(host):
    for scale, status in ((1, 0), (1, 0), (0.1, 1)):
        host(f"h100,nvml=0,scale={scale}").client("check", status=status)
    steps = [host(f"v100,scale={s}").client.json("check", status=None) for s in (1, 0.9, 0.8, 0.7)]
    assert [verdicts(step)[0] for step in steps] == ["pass", "pass", "warn", "warn"]
    assert finding(steps[3], "verdict")["usual"]["slower_since_run_id"] == steps[1]["id"]


@pytest.mark.parametrize("fault", ["corrupt", "sticky", "crash", "hang", "open-hang"])
def test_one_gpus_fault_costs_the_others_nothing(daemon, fault):
    server = daemon(f"v100,gpus=4,slow=0,fault={fault},faulty=1", "--hang-timeout=2s")
    result = server.client.json("check", status=4)
    own = {1: "fail"} if fault in ("corrupt", "sticky") else {}
    assert verdicts(result) == {0: "fail", 2: "pass", 3: "pass"} | own
    assert result["error"]["fault"] == ("FAULT_GPU" if own else "FAULT_GPUFERRY")
    assert len(server.client.json("history")["checks"]) == 3 + len(own)
    assert {f["gpu"] for f in result["findings"] if "skip_reason" in f} == {1}
    # GPU 0 may have been begun twice, and its cases are still there once.
    cases = [m["gpu"] for m in result["measurements"] if not m.get("remeasured")]
    assert cases.count(0) == cases.count(2) == cases.count(3)


# The job starts before the check, after its GPU was opened ahead, or while that is measured.
@pytest.mark.parametrize(
    ("options", "start"),
    [("--timeout 3s", 0), ("--when-busy skip", 0.42), ("--when-busy yield", 0.48)],
)
def test_a_job_on_one_gpu_costs_the_others_nothing(daemon, options, start):
    server = daemon(f"h100,gpus=4,slow=0,busy=2,busy-scale=0.05,busy-after={start}")
    result = server.client.json(f"check {options}", status=1)
    assert verdicts(result) == {0: "fail", 1: "pass", 3: "pass"}
    assert len(server.client.json("history")["checks"]) == 3


def test_a_lost_gpu_is_recorded_while_the_others_are_busy(daemon):
    server = daemon("v100,gpus=2,lost=0,busy=1", "--schedule=200ms")
    wait_for(lambda: server.series("gpuferry_check_verdict") == [2])


def test_a_check_with_floors_of_its_own_is_recorded_by_the_daemons_rules(host):
    host("v100").client("check")
    server = host("v100,width=1")
    server.client("check --min-h2d 0.1GB/s", status=1)
    assert server.series("gpuferry_check_verdict") == [2]
    server = host("v100")
    for _ in range(2):
        server.client("check --min-h2d 99GB/s", status=1)
    history = server.client.json("history")["checks"]
    assert [check["verdict"][8:] for check in history] == ["PASS", "PASS", "FAIL", "PASS"]


def test_a_stored_check_meets_the_floor_and_a_stored_failure_is_saved(host):
    host("v100,gpus=2").client("check")
    host("v100,gpus=2,busy=1")
    Client()("fleet check --hosts hosts --max-age 1d --gpu 1 --min-h2d 99GB/s", status=1)
    host("v100,gpus=2,fault=corrupt,faulty=1").client("check", status=4)
    host("v100,gpus=2,busy=1")
    Client()("fleet check --hosts hosts --max-age 1d --out saved", status=1)
    assert causes(Client().json("fleet compare saved", status=1)["rows"], "gpu") == {
        1: "WRONG_DATA"
    }


def test_compare_tells_one_lost_gpu_from_another_and_shows_new_warnings(host):
    first = host("v100,gpus=2,lost=1").client.json("check", status=1)["id"]
    client = host("v100,gpus=2,lost=0").client
    second = client.json("check", status=1)["id"]
    client("compare", first, second, status=1)
    assert client.json("compare", second, second)["lasting_failures"]
    good = host("v100,gpus=2").client.json("check")["id"]
    client = host("v100,gpus=2,throttled=1").client
    client("check")
    assert client.json("compare --strict", good, "last", status=1)["new_warnings"]


def test_what_a_baseline_accepted_is_a_loss_again_once_it_is_cleared(host):
    host("v100").client("check")
    client = host("v100,scale=0.75").client
    slow = client.json("check")["id"]
    client("runs baseline last")
    for _ in range(3):
        client("check --strict")
    client("runs baseline --clear", slow)
    client("check --strict", status=1)


def test_an_idle_process_is_no_dead_end(daemon):
    server = daemon("v100,busy=0")
    assert "--when-busy run" in server.client("check --timeout 1s", status=5).stderr
    server.client("check --when-busy run --strict")
    assert server.series("gpuferry_check_verdict") == [0]


def test_unknown_is_neither_free_nor_busy(daemon):
    server = daemon("v100,nvml=0")
    assert server.series("gpuferry_device_busy") == []
    (gpu,) = server.client.json("devices")["environment"]["devices"]
    assert gpu["occupancy"] == "OCCUPANCY_UNKNOWN"


def test_exclusive_mode_leaves_no_worker_behind(daemon):
    server = daemon("v100,exclusive=1", "--keep-warm=1h", "--schedule=100ms:transfer")
    server.client(QUICK)
    assert "GPU 0" in server.log.read_text()
    assert not any(run["scheduled"] for run in server.client.json("runs list")["runs"])
    quiet = daemon("v100,exclusive=1", "--keep-warm=1h")
    quiet.client(QUICK)
    assert quiet.workers() == []


@pytest.mark.parametrize(
    ("name", "keys"),
    [("uplink", "uplink=4x8"), ("unseen", "gpus=3,uplink=hidden,unlisted=1,hidden=2")],
)
def test_devices_shows_the_path_and_what_it_cannot_see(daemon, name, keys):
    text = daemon(f"h100,{keys}", "--host-name=node").client("devices").stdout
    assert_golden(f"devices-{name}", text)


GPUS = 3
# Each sickness of GPU {0}, with whether a process on that GPU hides it from a check.
SICKNESSES = {
    "fault=corrupt,faulty={0}": True,
    "fault=sticky,faulty={0}": True,
    "slow={0},slow-scale=0.3": True,
    "slow={0},slow-scale=0.75": True,
    "lost={0}": False,
    "unlisted={0}": False,
    f"gpus={GPUS - 1}": False,
}


@pytest.mark.parametrize("seed", [0, 1, *slow(range(2, 12))])
def test_no_sequence_of_events_says_pass_when_the_newest_evidence_is_bad(host, home, seed):
    rng = random.Random(seed)
    busy = home / "busy"
    machine = f"v100,gpus={GPUS},busy-file={busy}"
    server = host(machine)
    good = server.client.json("check")
    uuids = [gpu["uuid"] for gpu in good["environment"]["devices"]]
    if rng.random() < 0.5:
        server.client("runs baseline last")
    bad = set()
    crashed = False

    for _ in range(6):
        sickness = rng.choice([None, None, *SICKNESSES])
        sick = GPUS - 1 if sickness and "gpus" in sickness else rng.randrange(GPUS)
        # Other trouble, which leaves the GPUs without a new verdict.
        trouble = rng.choice([None, None, "busy", "crash"])
        keys = [sickness.format(sick)] if sickness else []
        if trouble == "crash" and "fault" not in "".join(keys):
            keys.append("fault=crash")
        if trouble == "busy":
            busy.touch()
        measured = trouble != "busy" and "fault=crash" not in keys
        now = ",".join([machine, *keys])

        server = host(now)
        done = server.client("check --when-busy skip --strict --format json", status=None)
        check = json.loads(done.stdout)
        if measured:
            bad.clear()
        crashed = not measured and (crashed or "fault=crash" in keys)
        seen = sickness and (measured or not SICKNESSES[sickness])
        if seen:
            bad.add(uuids[sick])
        story = (now, trouble, bad)
        clean = measured and not sickness
        assert (done.returncode == 0) == clean, story
        told = server.client("compare", good["id"], check["id"], status=None)
        assert (told.returncode == 0) == clean, (story, told.stdout)

        # Otherwise wrong data that has been mended would still count against the node.
        if measured and not bad:
            server.client("health --clear")
            server.client("check")

        # The stored verdicts, after a restart, with every GPU busy.
        busy.touch()
        server = host(now)
        latest = {}
        for record in server.client.json("history")["checks"]:
            latest.setdefault(record["environment"]["devices"][0]["uuid"], record["verdict"])
        assert {uuid for uuid in uuids if latest[uuid] != "VERDICT_PASS"} == bad, story
        for uuid in uuids:
            (value,) = server.series("gpuferry_check_verdict", UUID=uuid)
            assert (value > 0) == (uuid in bad), story
        fleet = Client()(
            "fleet check --hosts hosts --max-age 1d --strict --format json", status=None
        )
        rows = json.loads(fleet.stdout)["rows"]
        if sickness and not SICKNESSES[sickness]:
            bad.add(uuids[sick])
        passes = sum(row.get("verdict") == "VERDICT_PASS" for row in rows)
        assert passes == (0 if crashed else GPUS - len(bad)), story
        assert (fleet.returncode == 0) == (not bad and not crashed), story
        busy.unlink()
