"""Calling many hosts: devices, history and baseline, --out, and hosts that stop answering."""

import csv
import json
import re
import resource
import signal
from pathlib import Path

import pytest
from bad_luck import YEAR, ShiftedClock
from golden import assert_golden, opening
from programs import BIN, ENDLESS, QUICK, Client, causes, wait_for
from relay import Relay

# With these, only the fleet's own timeout can end the wait for a frozen host.
FOR_EVER = ("--connect-timeout=1h", "--reconnect-for=1h")


def listed(*hosts):
    return "\n".join(getattr(host, "address", host) for host in hosts)


def fleet(words, hosts, *more, **options):
    return Client()(f"fleet {words} --hosts -", *more, input=listed(*hosts), **options)


def rows(words, hosts, *more, **options):
    return json.loads(fleet(words, hosts, *more, "--format=json", **options).stdout)["rows"]


def by_name(found, field):
    """The last word of an enum field, in each host's first row."""
    prefix = {"outcome": "BASELINE_OUTCOME_"}.get(field, "HISTORY_STANDING_")
    return {row.get("host_name"): row[field].removeprefix(prefix) for row in reversed(found)}


def assert_shown(name, text):
    """Each address becomes one of the same width, so that tables stay aligned."""
    assert max(map(len, text.splitlines())) <= 100, text
    assert_golden(name, re.sub(r"(?<=127\.0\.0\.1:)\d{5}", "ppppp", text))


def baselines(server):
    return [run["id"] for run in server.client.json("runs list")["runs"] if run.get("baseline")]


@pytest.fixture
def node(daemon, home):
    """Starts the host of that name on one machine after another, and checks each but the last."""
    running = {}

    def start(name, *machines, **options):
        for position, machine in enumerate(machines, 1):
            if name in running:
                running[name].stop()
            running[name] = daemon(machine, f"--host-name={name}", folder=home / name, **options)
            if position < len(machines):
                running[name].client("check", status=None)
        return running[name]

    return start


def checked(server, flags=""):
    server.client(f"check {flags}", status=None)
    return server


def test_devices_sums_up_and_names_the_odd_and_the_lost(node, dead_address):
    def old_driver(response):
        response.environment.driver_version = "470.1"

    usual = [node(f"usual{i}", "v100,gpus=4") for i in range(3)]
    other = node("other", "t4")
    short, lost = node("short", "v100,gpus=3"), node("lost", "v100,gpus=4,lost=2")
    narrow = checked(node("narrow", "v100,gpus=4,width=4"))
    with Relay(node("behind", "v100,gpus=4"), change=old_driver) as behind:
        hosts = [*usual, other, short, lost, narrow, behind, dead_address]
        assert_shown("fleet-devices", fleet("devices", hosts, status=1).stdout)
        found = rows("devices", hosts, status=1)
    troubles = [row for row in found if row["state"] != "DEVICE_STATE_OK"]
    assert [(row["host"], row.get("gpu"), row["state"]) for row in troubles] == [
        (lost.address, 2, "DEVICE_STATE_LOST"),
        (dead_address, None, "DEVICE_STATE_UNREACHABLE"),
    ]
    assert {row["host_name"] for row in found if row["oddities"]} == {"short", "narrow", "behind"}
    assert "usual0" in fleet("devices --details", usual).stdout

    kinds = json.loads(fleet("devices --format=json", [other, *usual]).stdout)["kinds"]
    assert [(kind["hosts"], kind["gpus"]) for kind in kinds] == [(3, 4), (1, 1)]
    fleet("devices", [*usual, short], status=0)
    fleet("devices --strict", [*usual, short], status=1)
    fleet("devices --strict", [narrow, usual[0]], status=1)


def test_history_names_the_bad_worst_first_and_counts_no_unknown_as_good(node, home, dead_address):
    clock = ShiftedClock(home)
    clock.set(-YEAR)
    old = checked(node("old", "v100", prefix=clock.prefix))
    narrow = node("narrow", "v100,gpus=2", "v100,gpus=2,width=4")
    first_bad = narrow.client.json("check", status=1)["end_time"]
    hosts = [
        checked(node("good", "v100")),
        old,
        node("new", "v100"),
        checked(narrow),
        checked(node("corrupt", "v100", "v100,fault=corrupt")),
        node("lost", "v100,gpus=2", "v100,gpus=2,lost=1"),
        checked(node("mended", "v100", "v100,width=4", "v100")),
        checked(node("replaced", "v100,width=4", "v100,seed=9")),
        checked(node("half", "v100,gpus=2"), "--gpu 0"),
        checked(node("blind", "v100,nvml=0")),
        dead_address,
    ]
    found = rows("history", hosts, status=1)
    assert by_name(found, "host_standing") == {
        **dict.fromkeys(["corrupt", "lost", "narrow"], "BAD"),
        **dict.fromkeys(["new", "half"], "UNCHECKED"),
        **dict.fromkeys(["good", "replaced"], "GOOD"),
        "old": "OLD",
        "mended": "RECOVERED",
        "blind": "INCONCLUSIVE",
        None: "UNREACHABLE",
    }
    bad = [row for row in found if row["standing"] == "HISTORY_STANDING_BAD"]
    assert [(row["host_name"], row["gpu"], row["likely_cause"]) for row in bad] == [
        ("corrupt", 0, "CAUSE_WRONG_DATA"),
        ("narrow", 0, "CAUSE_LINK_TRAINED_DOWN"),
        ("narrow", 1, "CAUSE_LINK_TRAINED_DOWN"),
        ("lost", 1, "CAUSE_GPU_MISSING"),
    ]
    assert bad.pop()["fitness"] == "FITNESS_UNKNOWN"
    assert bad[-1]["bad_since_time"] == first_bad

    assert ("PCIe 3 x16", "PCIe 3 x4") in [(x["before"], x["after"]) for x in bad[-1]["changes"]]

    text = fleet("history", hosts, status=1).stdout
    assert_golden("answer-fleet-history", opening(text))
    assert max(map(len, text.splitlines())) <= 100 and narrow.address in text and "x4" in text
    assert "(good)" not in text and "(good)" in fleet("history --details", hosts[:1]).stdout

    fleet("history", hosts[:3], status=4)
    fleet("history --since 400d --max-age 400d", hosts[:2], status=0)
    # What is bad stays so however old its check, and a limit is not taken for the start.
    assert by_name(rows("history --since 0", [narrow], status=1), "standing") == {"narrow": "BAD"}
    (cut, _) = rows("history --limit 2", [narrow], status=1)
    assert cut["changes"] and cut["bad_since_time"] == first_bad


def test_a_baseline_is_the_latest_check_and_needs_force_unless_it_is_sound(node, home):
    good = node("good", f"v100,busy-file={home}/busy")
    check = good.client.json("check")["id"]
    good.client(QUICK)
    Path("busy").touch()
    good.client("check --when-busy skip", status=5)
    Path("busy").unlink()
    clock = ShiftedClock(home)
    clock.set(-YEAR)
    doubtful = {
        "slow": checked(node("slow", "v100", "v100,scale=0.8")),
        "lenient": checked(node("lenient", "v100,scale=0.4"), "--min-h2d 1GB/s --min-d2h 1GB/s"),
        "half": checked(node("half", "v100,gpus=2"), "--gpu 0"),
        "old": checked(node("old", "v100", prefix=clock.prefix)),
    }
    hopeless = {
        "corrupt": checked(node("corrupt", "v100", "v100,fault=corrupt")),
        "shared": checked(node("shared", "v100,busy=0,scale=0.5"), "--when-busy run"),
        "new": node("new", "v100"),
    }
    hosts = [good, *doubtful.values(), *hopeless.values()]
    assert by_name(rows("baseline", hosts, status=1), "outcome") == {
        "good": "MARKED",
        **dict.fromkeys(doubtful, "HELD_BACK"),
        **dict.fromkeys(hopeless, "IMPOSSIBLE"),
    }
    assert baselines(good) == [check] and not any(map(baselines, doubtful.values()))
    assert_shown("fleet-baseline", fleet("baseline", hosts, status=1).stdout)

    forced = rows("baseline --force", [good, *doubtful.values()])
    assert causes(forced, "host_name")["slow"] == "SLOWER_THAN_BASELINE"
    doubts = {(row["host_name"], row.get("gpu")) for row in forced if "message" in row}
    assert doubts >= {("slow", 0), ("half", 1)} and ("good", 0) not in doubts
    assert all(map(baselines, doubtful.values()))
    doubtful["slow"].client("check --strict")
    fleet("baseline --force", hopeless.values(), status=1)

    for _ in range(12):
        good.client("check")
    cleared = by_name(rows("baseline --clear", [good, hopeless["new"]]), "outcome")
    assert cleared == {"good": "CLEARED", "new": "NONE_TO_CLEAR"} and not baselines(good)


@pytest.mark.parametrize("command", ["devices", "history", "baseline"])
def test_each_list_comes_in_every_format_and_keeps_names_as_text(daemon, dead_address, command):
    hosts = [checked(daemon("v100,gpus=2", "--host-name==a\x1b[2J")), dead_address]

    def output(form):
        return fleet(f"{command} --details --format={form}", hosts, status=3).stdout

    whole = json.loads(output("json"))["rows"]
    assert [json.loads(line) for line in output("jsonl").splitlines()] == whole
    table = list(csv.DictReader(output("csv").splitlines()))
    assert [row["host"] for row in table] == [row["host"] for row in whole]
    assert sorted((row["host_name"], row["gpu"], row["simulated"]) for row in table) == [
        ("", "", "false"),
        ("'=a\\x1b[2J", "0", "true"),
        ("'=a\\x1b[2J", "1", "true"),
    ]
    assert "(=a\\x1b[2J)" in output("table")


def test_a_host_that_does_not_allow_the_change_is_listed(daemon):
    Client()("credentials keys")
    server = daemon(
        "v100", "--token-file=keys/token", "--read-only-token-file=keys/read-only-token"
    )
    server.client("check --token-file keys/token")
    (row,) = rows("baseline --token-file keys/read-only-token", [server], status=3)
    assert row["reason"] == "ERROR_REASON_PERMISSION_DENIED"


def test_the_file_of_a_host_that_gave_no_run_stays_whole_and_says_so(daemon, dead_address):
    dying, refusing = daemon(), daemon()

    def saved(server):
        return json.loads(Path(f"saved/{server.address}.json").read_text())

    fleet("check --out saved", [dying, refusing])
    before = saved(dying)
    dying.stop()
    fleet("check --out saved --gpu 7", [dying, refusing, dead_address], status=4)
    after = saved(dying)
    missed = after.pop("missed_call")
    assert (
        after == before and missed["unreachable"] and missed["time"][:19] >= before["end_time"][:19]
    )
    assert missed["error"]["message"]
    assert not saved(refusing)["missed_call"].get("unreachable")
    assert sorted(path.suffix for path in Path("saved").iterdir()) == [".json", ".json", ".missed"]
    fleet("check --out saved", [refusing])
    assert "missed_call" not in saved(refusing)


def forbid_writing():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.parametrize(("folder", "limit"), [("file/saved", None), ("saved", forbid_writing)])
def test_results_are_printed_even_if_they_cannot_be_saved(daemon, dead_address, folder, limit):
    Path("file").touch()
    good, slow = daemon(), daemon("v100,scale=0.4")
    for hosts, status in [([good], 4), ([good, dead_address], 4), ([good, slow], 1)]:
        done = fleet(f"check --format json --out {folder}", hosts, status=status, preexec_fn=limit)
        assert len(json.loads(done.stdout)["rows"]) == len(hosts)
        assert done.stderr.count("--out:") == 1
    assert not list(Path().glob("saved/*"))


def test_advise_takes_its_size_from_a_flag_that_is_not_the_folders(daemon):
    server, advise = daemon(), "advise --in 1MB --kernel 1ms"
    refusal = fleet(f"run {advise} --out 1MB", [server], status=2).stderr
    assert "--out-size" in refusal
    assert not Path("1MB").exists() and not server.client.json("runs list").get("runs")
    fleet(f"run {advise} --out-size 2MB --out saved", [server])
    spec = json.loads(Path(f"saved/{server.address}.json").read_text())["spec"]
    assert spec["advise"]["output_bytes"] == "2000000"
    same = [
        Client()(f"{advise} --print-spec {flag} 2MB").stdout for flag in ("--out", "--out-size")
    ]
    assert same[0] == same[1]


def freeze(server):
    """Until every thread has taken the signal, one of them could still answer."""
    server.process.send_signal(signal.SIGSTOP)
    threads = Path(f"/proc/{server.process.pid}/task")
    wait_for(lambda: all("State:\tT" in each.read_text() for each in threads.glob("*/status")))


def freezing(server, at):
    return Relay(server, before=lambda name: name == at and freeze(server))


def assert_silent(row):
    assert "UNREACHABLE" in str(row) and "in time" in row["message"]
    assert not {"fault", "verdict", "gpu"} & set(row)


@pytest.mark.parametrize(
    ("command", "call"),
    [
        ("check", "CreateRun"),
        ("check", "WatchRun"),
        ("check --max-age 1d", "GetStoredChecks"),
        ("devices", "ListDevices"),
        ("history", "ListChecks"),
        ("baseline", "ListRuns"),
    ],
)
def test_a_host_that_freezes_is_given_up_at_the_timeout(daemon, command, call):
    with freezing(daemon("v100,busy=0"), at=call) as host:
        (row,) = rows(f"{command} --timeout 2s", [host], *FOR_EVER, status=3)
    assert_silent(row)


@pytest.mark.slow
def test_a_host_that_freezes_behind_ssh_is_given_up_too(daemon):
    with freezing(daemon(), at="WatchRun") as host:
        Path("ssh").write_text(
            f'#!/bin/sh\ncase "$*" in *-V) exit;; esac\n'
            f'exec "{BIN}/gpuferry" --server {host.address} bridge\n'
        )
        Path("ssh").chmod(0o755)
        (row,) = rows("check --timeout 2s --ssh-command ./ssh", ["ssh://far"], *FOR_EVER, status=3)
    assert_silent(row)


@pytest.mark.slow
def test_verdicts_stand_if_the_host_freezes_before_its_stored_checks(daemon):
    with freezing(daemon("v100,gpus=2,busy=1,scale=0.4"), at="GetStoredChecks") as host:
        found = rows("check --max-age 1d --timeout 5s", [host], *FOR_EVER, status=1)
    assert "HOST_STATUS_UNREACHABLE" in [row["status"] for row in found]


def test_frozen_hosts_hold_up_neither_the_others_nor_ctrl_c(daemon):
    midway, at_once = daemon("v100,pace=1"), daemon()
    freeze(at_once)
    live = daemon("v100,pace=1")
    Path("hosts").write_text(listed(at_once, midway, live))
    with Client().start(f"fleet {ENDLESS} --hosts hosts --timeout 1h", *FOR_EVER) as process:
        for server in (midway, live):
            wait_for(
                lambda s=server: any(
                    r.get("measurement_count") for r in s.client.json("runs list").get("runs", [])
                )
            )
        freeze(midway)
        process.send_signal(signal.SIGINT)
        found = {
            row["host"]: row
            for row in map(json.loads, process.communicate(timeout=100)[0].splitlines())
        }
    assert_silent(found[midway.address])
    assert_silent(found[at_once.address])
    assert live.show("last")["state"] == "RUN_STATE_CANCELLED"


def test_stored_checks_keep_their_own_times_and_the_answer_covers_every_gpu(node):
    machine = "v100,gpus=2,width=4"
    first = node("host", machine).client.json("check", status=None)
    for busy, stored in [("busy=0", {0}), (f"busy-file={Path.cwd()}", {0, 1})]:
        server = node("host", machine, f"{machine},{busy}")
        fleet("check --max-age 1d --out saved", [server], status=1)
        saved = json.loads(Path(f"saved/{server.address}.json").read_text())
        (answer,) = [each["message"] for each in saved["findings"] if each["code"] == "answer"]
        assert answer.startswith("2 of 2 GPUs fail")
        since = {f["gpu"]: f["bad_since_time"] for f in saved["findings"] if "verdict" in f}
        assert {since[gpu] for gpu in stored} == {first["end_time"]}


def test_a_warning_that_hosts_share_is_given_once(daemon):
    def warn(response):
        response.history.message = "the history is incomplete"

    with Relay(daemon(), change=warn) as a, Relay(daemon(), change=warn) as b:
        said = fleet("devices", [a, daemon(), b]).stderr
    (line,) = said.splitlines()
    assert a.address in line and b.address in line and "the history is incomplete" in line
