"""One policy says whether a node should take jobs, and every reader of it gets the same answer."""

import json
import os
import re
import shutil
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


def fleet(server, command, status=0):
    (server.folder.parent / "hosts").write_text(server.address)
    return Client().json(f"fleet {command} --hosts hosts", status=status)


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
        ("v100,fault=crash", [], "unknown WORKER_CRASH 0"),
        ("v100,gpus=2,fault=crash,fault-runs=9", [], "unknown WORKER_CRASH 0 1"),
        ("v100,gpus=2,fault=crash,fault-runs=9,faulty=0", [], "unfit WORKER_CRASH 0"),
        ("v100,fault=hang,fault-runs=9", ["--hang-timeout=1s"], "unfit HANG 0"),
        ("v100,fault=unavailable", [], "fit"),
        ("v100,fault=unavailable,fault-runs=9", [], "unfit GPU_ERROR 0"),
        ("v100,fault=unavailable,fault-runs=9,nvml=0", [], "unknown"),
        ("v100,gpus=8,unlisted=7,hidden=7", ["--expect-gpus=8"], "unfit GPU_MISSING 7"),
        ("v100,gpus=8,hidden=7", ["--expect-gpus=8"], "fit"),
        ("v100,gpus=3,mig=1", [], "fit"),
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


def test_a_schedule_checks_an_exclusive_gpu_only_until_it_is_fit(daemon, home):
    # This one names the GPU, and so shows that schedules have come round several times.
    (home / "spec.json").write_text('{"gpus": ["0"], "transfer": {"sizes": [1024]}}')
    server = daemon("v100,exclusive=1", "--schedule=100ms", "--schedule=100ms:spec.json")
    wait_for(lambda: len(runs(server)) > 5)
    assert sum("check" in each["spec"] for each in runs(server)) == 1
    assert health(server) == "fit"
    server = repaired(daemon, server, "v100,exclusive=1,width=4", "--schedule=100ms")
    wait_for(lambda: server.series("gpuferry_health_state", state="unfit") == [1])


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


@pytest.mark.parametrize("demand", ["--min-h2d 900GB/s", "--expect-gpus 8"])
def test_one_users_own_demand_does_not_take_the_node_out(daemon, demand):
    server = daemon()
    server.client("check")
    for _ in range(2):
        server.client(f"check {demand}", status=1)
    assert health(server) == "fit"
    assert server.series("gpuferry_check_verdict") == [0]
    assert server.series("gpuferry_node_problem_info") == []
    assert fleet(server, "history")["rows"][0]["host_standing"] == "HISTORY_STANDING_GOOD"


def test_one_users_own_sampling_neither_passes_nor_fails_a_gpu(daemon):
    server = daemon("v100,width=4")
    for _ in range(2):
        server.client("check --min-samples 3", status=1)
    assert health(server) == "unknown"
    assert health(server, "--refresh").startswith("unfit")
    server = repaired(daemon, server, "v100")
    server.client("check --min-samples 3")
    assert health(server).startswith("unfit")


def test_one_users_lower_count_of_gpus_does_not_put_the_node_back(daemon):
    server = daemon("v100", "--expect-gpus=2")
    assert health(server, "--refresh").startswith("unfit")
    server.client("check --expect-gpus 1", status=1)
    assert health(server) == "unfit GPU_MISSING 1"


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


def test_a_slow_gpu_gains_nothing_from_a_slowed_sibling_or_from_another_cause(daemon):
    slow = "v100,gpus=3,slow=2,slow-scale=0.6,switch=2"
    server = daemon(slow + ",replays=500")
    assert health(server, "--refresh") == "unfit PCIE_REPLAYS 0 1 2"
    server = repaired(daemon, server, slow + ",busy=0,busy-scale=0.6")
    assert health(server, "--refresh") == "unfit SLOWER_THAN_SIBLINGS 2"


def test_a_warning_against_siblings_outlasts_a_check_alone(daemon):
    server = daemon("v100,gpus=2,slow=1,slow-scale=0.8")
    for command in ("check", "check --gpu 1", "check --gpu 1"):
        server.client(command)
        assert health(server) == "fit SLOWER_THAN_SIBLINGS 1"


def test_a_gpu_that_can_only_ever_warn_recovers_from_an_error(daemon):
    server = daemon("v100,nvml=0,fault=sticky")
    server.client("check", status=4)
    assert health(server) == "unknown GPU_ERROR 0?"
    server.client("check")
    assert health(server) == "fit LINK_UNKNOWN 0"


def test_a_card_that_was_measured_again_is_not_missing(daemon):
    server = daemon("v100,gpus=2,throttled=1")
    server.client("check")
    server = repaired(daemon, server, "v100,throttled=1")
    assert health(server, "--refresh") == "unfit GPU_MISSING 1"
    server = repaired(daemon, server, "v100,gpus=2,throttled=1")
    assert health(server, "--refresh") == "fit THROTTLING 0 1"


def test_a_hidden_neighbour_excuses_only_a_loss_that_it_could_cause(daemon):
    server = daemon("v100,gpus=2,switch=2,hidden=0,scale=0.4")
    line = server.client("health --refresh", status=3).stdout
    assert "slow, maybe from other work (GPU 0)" in line
    server = repaired(daemon, server, "v100,gpus=2,switch=2,hidden=0,scale=0.05")
    assert health(server, "--refresh").startswith("unfit")


def test_no_reader_lets_an_earlier_pass_stand_in_for_a_crash(daemon, home):
    server = daemon("v100")
    server.client("check")
    server = repaired(daemon, server, f"v100,fault=crash,busy-file={home}/busy")
    server.client("check", status=None)
    assert "The node is unknown" in server.client("history").stdout.split("Latest check")[0]
    fleet(server, "history", status=1)
    (home / "busy").touch()
    (node,) = fleet(server, "check --max-age 7d", status=5)["nodes"]
    assert node["state"] == "NODE_STATE_UNKNOWN"


@pytest.mark.parametrize("options", [[], ["--expect-gpus=2"]])
def test_a_bad_gpu_that_vanishes_over_a_reboot_is_no_repair(daemon, options):
    server = daemon("v100,gpus=2,fault=corrupt,faulty=1", *options)
    assert health(server, "--refresh") == "unfit WRONG_DATA 1"
    server = repaired(daemon, server, "v100,gpus=1", *options)
    assert health(server) == health(server, "--refresh") == "unfit WRONG_DATA 1"


@pytest.mark.parametrize(
    "accept", ["health --clear", "health --clear --gpu 7", "runs baseline last"]
)
def test_a_node_that_lost_a_card_is_unfit_until_an_operator_accepts_it(daemon, accept):
    server = daemon("v100,gpus=8")
    server.client("check")
    server = repaired(daemon, server, "v100,gpus=7")
    assert health(server) == "unknown GPU_MISSING 7"
    for _ in range(3):
        server.client("check", status=1)
    assert health(server) == "unfit GPU_MISSING 7"
    server.client(accept)
    assert health(server) == "unknown"
    server = repaired(daemon, server, "v100,gpus=7")
    assert health(server, "--refresh") == "fit"
    (removed,) = server.client.json("health")["removed_gpus"]
    assert removed["cleared"]["user"] == runs(server)[0]["user"] and removed["cleared"]["time"]


def test_clearing_does_not_accept_a_dead_card_that_is_still_in_its_slot(daemon):
    server = daemon("v100,gpus=2,lost=1")
    assert health(server, "--refresh") == "unfit GPU_MISSING 1"
    server.client("health --clear")
    server.client("check", status=1)
    assert health(server) == "unknown GPU_MISSING 1?"


@pytest.mark.parametrize("command", ["check", "run transfer --sizes 1MiB"])
def test_wrong_data_stands_until_an_operator_clears_it(daemon, command):
    server = daemon("v100,gpus=2,fault=corrupt,faulty=1", "--host-name=node7")
    server.client(f"{command} --gpu all", status=4)
    assert health(server) == "unfit WRONG_DATA 1"
    since = server.client.json("health", status=1)["bad_since_time"]
    server = repaired(daemon, server, "v100,gpus=2", "--host-name=node7")
    assert health(server, "--refresh") == "unfit WRONG_DATA 1"
    passed = server.client.json("check")
    assert [gpu["spell"]["start_time"] for gpu in passed["unfit_gpus"]] == [since]
    ticket = server.client("report last -o -").stdout
    assert re.match(r"node7 is unfit.*wrong data", re.search(r'"answer[^>]*>(.*)', ticket)[1])
    for each in runs(server):
        server.client("runs delete", each["id"])
    assert "'5'" in server.client("health --clear --gpu 1,5", status=2).stderr
    server.client("health --clear --gpu 0")
    assert health(server) == "unfit WRONG_DATA 1"

    assert gpuferry.connect(server.address).clear_health(1).fitness == "unknown"
    states = [gpu["fitness"] for gpu in server.client.json("health", status=3)["gpus"]]
    assert states == ["FITNESS_FIT", "FITNESS_UNKNOWN"]
    assert health(server, "--clear", "--refresh") == "fit"


@pytest.mark.parametrize(("faulty_runs", "expected"), [(1, "fit"), (2, "unfit WRONG_DATA 0")])
@pytest.mark.parametrize("run", ["overlap", "transfer --engine staged --memory pageable"])
def test_wrong_data_that_may_be_our_bug_is_settled_by_a_check(daemon, run, faulty_runs, expected):
    server = daemon(f"v100,fault=corrupt,fault-runs={faulty_runs}")
    assert not server.client.json(f"run {run}", status=4)["unfit_gpus"]
    wait_for(lambda: "verdict" in runs(server)[0])
    assert health(server) == expected
    assert server.series("gpuferry_wrong_data_total", source="experiment") == [1]


def test_a_worker_that_is_killed_from_outside_is_no_evidence(daemon):
    server = daemon("v100,gpus=2")
    server.client("check")
    server = repaired(daemon, server, "v100,gpus=2,fault=hang,fault-runs=2,faulty=1")
    for _ in range(2):
        with server.client.start("check") as check:
            events_until(check, "device")
            os.kill(server.workers()[0], signal.SIGKILL)
            check.communicate()
        assert health(server) == "fit"


@pytest.mark.parametrize("retention", ["--keep-runs=10", "--keep-for=1ms"])
def test_pruning_changes_no_state_and_no_usual_level(daemon, retention, home):
    server = daemon("v100")
    server.client("check")
    slow = f"v100,scale=0.6,busy-file={home}/busy"
    server = repaired(daemon, server, slow, retention)
    assert health(server, "--refresh") == "unfit SLOWER_THAN_BASELINE 0"
    (home / "busy").touch()
    for _ in range(12):
        server.client("check --when-busy run --min-samples 3", status=None)
    wait_for(lambda: not server.client.json("history")["checks"])
    assert health(server) == "unfit SLOWER_THAN_BASELINE 0"
    (home / "busy").unlink()
    assert health(server, "--refresh") == "unfit SLOWER_THAN_BASELINE 0"


@pytest.mark.parametrize("loss", ["cut", "restored"])
def test_lost_evidence_ends_a_pass_and_no_fault(daemon, loss, home):
    server = daemon("v100,gpus=2,fault=corrupt,faulty=1")
    server.client("check", status=4)
    server.stop()
    history = server.folder / "history.db"
    shutil.copy(history, home / "backup")
    server = daemon("v100,gpus=2", folder=server.folder)
    for _ in range(5):
        server.client("check")
    server.stop()
    if loss == "cut":
        os.truncate(history, history.stat().st_size * 2 // 3)
    else:
        shutil.copy(home / "backup", history)
    for _ in range(2):
        server = repaired(daemon, server, "v100,gpus=2", "--auto-rescue")
        states = [gpu["fitness"] for gpu in server.client.json("health", status=1)["gpus"]]
        assert states == ["FITNESS_UNKNOWN", "FITNESS_UNFIT"]


def test_wrong_data_outlasts_a_history_from_before_it_and_a_clearing_ends_it(daemon, home):
    server = daemon("v100")
    server.client("check")
    server.stop()
    shutil.copy(server.folder / "history.db", home / "backup")
    server = daemon("v100,fault=corrupt", folder=server.folder)
    server.client("check", status=4)
    server.stop()
    shutil.copy(home / "backup", server.folder / "history.db")
    server = daemon("v100", folder=server.folder)
    assert health(server, "--refresh") == "unfit WRONG_DATA 0"

    # As if the daemon had been killed between the clearing and its copy.
    (copy,) = server.folder.glob("history.db-unfit*")
    outdated = copy.read_bytes()
    server.client("health --clear")
    assert not copy.exists()
    copy.write_bytes(outdated)
    assert health(repaired(daemon, server, "v100"), "--refresh") == "fit"


@pytest.mark.parametrize("trouble", ["driver=0", "revoked=1"])
def test_a_node_whose_gpus_are_all_out_of_reach_is_unknown(daemon, trouble):
    server = daemon("v100,gpus=2", "--expect-gpus=2")
    server.client("check")
    server = repaired(daemon, server, f"v100,gpus=2,{trouble}", "--expect-gpus=2")
    for _ in range(3):
        server.client("check", status=None)
        assert health(server) == "unknown"
    assert server.series("gpuferry_node_problem_info", needs_action="true") == []
    server = repaired(daemon, server, "v100,gpus=2", "--expect-gpus=2")
    assert health(server) == "fit"


def test_figures_from_a_busy_host_are_not_exported(daemon):
    labels = {"source": "check", "memory": "pinned", "duplex": "false", "size": "64MiB"}
    server = daemon("h100,busy-memory=1")
    server.client("check")
    assert server.series("gpuferry_transfer_bytes_per_second", **labels) == []
    server = daemon("h100")
    server.client("check")
    quiet = server.series("gpuferry_transfer_bytes_per_second", **labels)
    server = repaired(daemon, server, "h100,busy-memory=1")
    assert server.client.json("check")["verdict"] == "VERDICT_WARN"
    assert server.series("gpuferry_transfer_bytes_per_second", **labels) == quiet != []
    assert health(server) == "fit"


@pytest.mark.parametrize("command", ["check", "check --max-age 1d", "run transfer --sizes 1MiB"])
def test_a_fleet_lists_an_unfit_node_that_is_busy(daemon, home, command):
    server = daemon(f"v100,fault=corrupt,busy-file={home}/busy")
    server.client("check", status=4)
    fleet(server, "check --out saved", status=1)
    (home / "busy").touch()
    for report in (
        fleet(server, f"{command} --out saved", status=1),
        Client().json("fleet compare saved", status=1),
    ):
        (node,) = report["nodes"]
        assert (node["state"], node["fitness"]) == ("NODE_STATE_NEEDS_ACTION", "FITNESS_UNFIT")
        assert node["likely_cause"] == "CAUSE_WRONG_DATA" and node["bad_since_time"]


def test_fleet_health_names_and_clears_the_unfit_nodes(daemon, home, dead_address):
    kinds = ["v100", "v100,seed=2,fault=corrupt", "v100,seed=3,throttled=1"]
    good, bad, warned = servers = [daemon(kind) for kind in kinds]
    for server in servers:
        server.client("check", status=None)

    def ask(options, status, *hosts):
        (home / "hosts").write_text("\n".join(hosts or [each.address for each in servers]))
        return Client()(f"fleet health --hosts hosts {options}", status=status).stdout

    rows = json.loads(ask("--format json", 1))["rows"]
    assert [(row["host"], row["needs_action"]) for row in rows] == [
        (bad.address, True),
        (warned.address, True),
        (good.address, False),
    ]
    assert len(ask("--format csv", 1).splitlines()) == 4
    assert ask("--only-bad", 1).split() == [bad.address]
    assert ask("--only-bad --strict", 1).split() == [bad.address, warned.address]
    assert ask("--only-bad", 3, good.address, dead_address) == ""
    ask("", 0, good.address, warned.address)
    ask("--clear --only-bad", 2)
    ask("--clear", 3, good.address, dead_address)
    ask("--clear", 0, good.address, bad.address)
    assert [health(each) for each in (good, bad)] == ["fit", "unknown"]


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
