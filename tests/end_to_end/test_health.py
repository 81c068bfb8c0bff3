"""One policy says whether a node should take jobs, and every reader of it gets the same answer."""

import json
import signal

import pytest
from bad_luck import SmallDisk
from golden import assert_golden
from programs import ENDLESS, Client, causes, events_until, wait_for

import gpuferry

STATUS = {"fit": 0, "unfit": 1, "unknown": 3}


def health(server, *options):
    """The fitness, then any cause and its GPUs, which a question mark says are only suspect.

    The line that scripts read, the exit status and the metric must all agree with it.
    """
    done = server.client("health --format=json", *options, status=None)
    answer = json.loads(done.stdout)
    state = answer["fitness"].removeprefix("FITNESS_").lower()
    assert done.returncode == STATUS[state]
    line = server.client("health", status=STATUS[state]).stdout
    assert line == answer["summary"] + "\n" and len(line.encode()) <= 80
    assert line.split()[0].rstrip(":") == state
    wait_for(lambda: server.series("gpuferry_health_state", state=state) == [1])
    if "cause" not in answer:
        return state
    gpus = [gpu for gpu in answer["gpus"] if gpu.get("cause") == answer["cause"]]
    numbers = [f"{gpu['index']}{'?' * gpu['suspect']}" for gpu in gpus]
    return " ".join([state, answer["cause"].removeprefix("CAUSE_"), *numbers])


def runs(server):
    return server.client.json("runs list --limit 0").get("runs", [])


def repaired(daemon, server, simulate, *options):
    server.stop()
    return daemon(simulate, *options, folder=server.folder)


@pytest.mark.parametrize(
    ("fault", "cause", "gpus"),
    [
        ("width=4", "LINK_TRAINED_DOWN", "0? 1?"),
        ("slow=1,slow-scale=0.3", "SLOWER_THAN_BASELINE", "1?"),
        ("lost=1", "GPU_MISSING", "1?"),
        ("unlisted=1", "GPU_MISSING", "1?"),
    ],
)
def test_two_failures_make_a_node_unfit_until_it_passes(daemon, fault, cause, gpus):
    server = daemon("v100,gpus=2")
    assert health(server) == "unknown"
    server.client("check")
    assert health(server) == "fit"

    server = repaired(daemon, server, f"v100,gpus=2,{fault}")
    server.client("check", status=1)
    assert health(server) == f"unknown {cause} {gpus}"
    server.client("check", status=1)
    assert health(server) == f"unfit {cause} {gpus.replace('?', '')}"
    assert gpuferry.connect(server.address).health().fitness == "unfit"

    server = repaired(daemon, server, "v100,gpus=2")
    assert health(server).startswith("unfit")
    server.client("check")
    assert health(server) == "fit"
    assert len(runs(server)) == 4


@pytest.mark.parametrize(
    ("simulate", "options", "expected"),
    [
        ("v100,fault=corrupt", [], "unfit WRONG_DATA 0"),
        ("v100,gpus=4,slow=1,slow-scale=0.5", [], "unfit SLOWER_THAN_SIBLINGS 1"),
        ("v100,gpus=2,exclusive=1,lost=1", [], "unfit GPU_MISSING 1"),
        ("v100,lost=0", [], "unfit GPU_MISSING 0"),
        ("v100", ["--expect-gpus=2"], "unfit GPU_MISSING 1"),
        ("v100,scale=0.3", [], "unfit UNKNOWN 0"),
        ("v100,fault=sticky", [], "fit"),
        ("v100,throttled=1", [], "fit THROTTLING 0"),
        ("v100,gpus=2,hidden=1", [], "fit"),
        ("v100,fault=crash", [], "unknown"),
        ("v100,busy=0,scale=0.3", [], "unknown"),
        ("v100,numa=2,misplaced=1", [], "unknown WRONG_NUMA_NODE 0"),
        ("v100,exclusive=1", [], "unknown"),
        ("v100", ["--stale-after=1us"], "unknown"),
    ],
)
def test_a_refresh_confirms_only_the_gpus_own_lasting_faults(daemon, simulate, options, expected):
    server = daemon(simulate, *options, "--keep-warm=1h")
    assert health(server, "--refresh") == expected
    wait_for(lambda: "exclusive" in simulate or not server.workers())


def test_exclusive_gpus_are_refreshed_if_asked_and_scheduled_while_unfit(daemon):
    server = daemon("v100,gpus=3,slow=1,slow-scale=0.3,exclusive=1")
    assert health(server, "--refresh", "--gpu=all", "--label=after-job=7").startswith("unfit")
    assert [each["spec"]["labels"] for each in runs(server)] == [{"after-job": "7"}] * 2

    server = repaired(daemon, server, "v100,gpus=3,exclusive=1", "--schedule=200ms")
    wait_for(lambda: server.series("gpuferry_health_state", state="fit") == [1])
    assert runs(server)[0]["spec"]["gpus"] == ["0", "1", "2"]


def test_ctrl_c_cancels_a_refresh(daemon):
    server = daemon("v100,fault=hang")
    with server.client.start("health --refresh --timeout 1h") as process:
        wait_for(lambda: runs(server))
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert [server.ended(run["id"])["state"] for run in runs(server)] == ["RUN_STATE_CANCELLED"]


def test_options_that_make_no_sense_are_bad_input(daemon):
    server = daemon()
    assert "'9'" in server.client("health --refresh --gpu=9", status=2).stderr
    assert "--refresh" in server.client("health --gpu=0", status=2).stderr


@pytest.mark.parametrize("demand", ["--min-h2d 900GB/s", "--expect-gpus 4"])
def test_one_users_own_demand_does_not_take_the_node_out(daemon, demand):
    server = daemon()
    server.client("check")
    for _ in range(2):
        server.client(f"check {demand}", status=1)
    assert health(server).startswith("fit")


def test_one_users_lower_count_of_gpus_does_not_put_the_node_back(daemon):
    server = daemon("v100", "--expect-gpus=2")
    assert health(server, "--refresh").startswith("unfit")
    server.client("check --expect-gpus 1")
    assert health(server) == "unknown GPU_MISSING 1?"


def test_a_gpu_that_failed_against_its_siblings_does_not_pass_alone_until_it_is_faster(daemon):
    server = daemon("v100,gpus=4,slow=1,slow-scale=0.63")
    server.client("check", status=1)
    for _ in range(2):
        alone = server.client.json("check --gpu 1", status=1)
        assert causes(alone["findings"], "gpu") == {1: "SLOWER_THAN_SIBLINGS"}
        assert health(server) == "unfit SLOWER_THAN_SIBLINGS 1"
    server = repaired(daemon, server, "v100,gpus=4")
    server.client("check --gpu 1")
    assert health(server).startswith("fit")


@pytest.mark.parametrize("options", [[], ["--expect-gpus=2"]])
def test_a_bad_gpu_that_vanishes_over_a_reboot_is_no_repair(daemon, options):
    server = daemon("v100,gpus=2,fault=corrupt,faulty=1", *options)
    assert health(server, "--refresh") == "unfit WRONG_DATA 1"
    server = repaired(daemon, server, "v100,gpus=1", *options)
    assert health(server) == "unknown GPU_MISSING 1?"
    assert health(server, "--refresh").startswith("unfit")


def test_a_baseline_accepts_a_card_that_was_taken_out(daemon):
    server = daemon("v100,gpus=2")
    server.client("check")
    server = repaired(daemon, server, "v100,gpus=1")
    assert health(server, "--refresh") == "unknown GPU_MISSING 1"
    server.client("runs baseline last")
    assert health(server, "--refresh") == "fit"


def test_one_failure_after_a_baseline_that_warned_is_not_confirmed(daemon):
    server = daemon("v100,throttled=1")
    server.client("check")
    server.client("runs baseline last")
    server = repaired(daemon, server, "v100,throttled=1,fault=sticky")
    server.client("check", status=4)
    assert health(server) == "unknown GPU_ERROR 0?"


def test_in_exclusive_mode_a_schedule_confirms_a_loss_and_clears_new_cards(daemon):
    server = daemon("v100,gpus=2,exclusive=1,lost=1", "--schedule=200ms")
    wait_for(lambda: server.series("gpuferry_health_state", state="unfit") == [1])
    server = repaired(daemon, server, "v100,gpus=2,exclusive=1,seed=5", "--schedule=200ms")
    wait_for(lambda: server.series("gpuferry_health_state", state="fit") == [1])


@pytest.mark.slow
def test_a_schedule_confirms_a_failure_without_waiting_for_its_interval(daemon):
    server = daemon("v100,width=4")
    server.client("check", status=1)
    server = repaired(daemon, server, "v100,width=4", "--schedule=300d")
    wait_for(lambda: server.series("gpuferry_health_state", state="unfit") == [1])
    assert [each.get("scheduled", False) for each in runs(server)] == [True, False]


def test_a_refresh_does_not_wait_behind_another_run(daemon):
    server = daemon("v100,pace=1")
    server.client("check")
    with server.client.start(ENDLESS) as long_run:
        events_until(long_run, "measurement")
        done = server.client("health --refresh --timeout 1h")
        assert done.stderr and done.stdout.startswith("fit")
        assert runs(server)[0]["state"] == "RUN_STATE_CANCELLED"
        long_run.send_signal(signal.SIGINT)
        long_run.communicate()


def test_a_full_disk_is_unknown(daemon, home):
    with SmallDisk(home / "disk", "4m") as disk:
        server = daemon("v100,scale=0.3", folder=home / "disk", prefix=disk.prefix)
        disk.fill()
        assert health(server, "--refresh") == "unknown"
        assert "history" in server.client("health", status=3).stdout
        server.stop()


@pytest.mark.parametrize("refresh", ["", "--refresh"])
def test_a_daemon_that_does_not_answer_is_unknown(daemon, dead_address, refresh):
    frozen = daemon()
    frozen.process.send_signal(signal.SIGSTOP)
    for address in (dead_address, frozen.address, "unix:/" + "é" * 50):
        line = Client("--server", address)(f"health {refresh}", status=3).stdout
        assert line.startswith("unknown: ") and len(line.encode()) <= 80
    answer = Client("--server", dead_address).json("health", status=3)
    assert answer["fitness"] == "FITNESS_UNKNOWN"


def test_the_line_names_the_cause_its_gpus_and_the_remedy(daemon):
    server = daemon("v100,gpus=2")
    lines = [server.client("health", status=3).stdout]
    for keys in ("", ",throttled=1", ",width=4", ",width=4"):
        server = repaired(daemon, server, f"v100,gpus=2{keys}")
        server.client("check", status=None)
        lines.append(server.client("health", status=None).stdout)
    assert_golden("health", "".join(lines))


def test_json_and_csv_have_each_gpu(daemon):
    server = daemon("v100,gpus=2,slow=1,slow-scale=0.3")
    answer = server.client.json("health --refresh", status=1)
    assert [gpu["fitness"] for gpu in answer["gpus"]] == ["FITNESS_FIT", "FITNESS_UNFIT"]
    assert answer["gpus"][1]["run_id"] == runs(server)[0]["id"]
    rows = server.client("health --format csv", status=1).stdout.splitlines()
    assert len(rows) == 3 and ",true,unfit,1,GPU-" in rows[2]


def test_a_daemon_that_is_cut_off_from_its_gpus_exits_and_one_that_lost_them_does_not(daemon):
    options = ["--exit-without-gpus=200ms", "--probe-interval=50ms"]
    others = [daemon(each, *options) for each in ("v100,lost=0", "v100,gpus=2,hidden=0")]
    for _ in range(2):
        cut_off = daemon("v100,hidden=0", *options)
        assert cut_off.process.wait() == 1
        assert "no GPU" in cut_off.log.read_text()
    assert [each.process.poll() for each in others] == [None, None]
