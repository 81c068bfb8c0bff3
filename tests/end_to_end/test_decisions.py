"""From a fleet's runs to a decision: which nodes, what changed, and which instance."""

import csv
import json
import os
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from golden import assert_golden, opening
from programs import Client, causes

# The slowest healthy host of each model, as a share of the fastest. H100 VMs give 41 to 55 GB/s.
MODELS = {"h100": 41 / 55, "v100": 0.85, "t4": 0.9, "k80": 0.85}
PLANTED = {
    "WRONG_DATA": "fault=corrupt,faulty=5",
    "GPU_ERROR": "fault=sticky,faulty=1",
    "GPU_MISSING": "lost=6",
    "LINK_TRAINED_DOWN": "width=4",
    "PCIE_REPLAYS": "replays=400",
    "AER_ERRORS": "aer=400",
    "THROTTLING": "throttled=1",
    "COPY_ENGINE_SLOW": "engine-scale=0.4",
    "WRONG_NUMA_NODE": "numa=2,misplaced=1,scale=0.55",
    "SLOWER_THAN_SIBLINGS": "slow=2,slow-scale=0.5",
}


def check_all(servers, folder, status):
    hosts = "\n".join(server.address for server in servers)
    words = f"fleet check --hosts - --parallel 8 --timeout 100s --out {folder}"
    return Client()(words, input=hosts, status=status).stdout


def in_state(state, report):
    return [node for node in report["nodes"] if node["state"] == f"NODE_STATE_{state}"]


@pytest.mark.slow
@pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="200 daemons under ASan need over 24 GiB")
def test_two_hundred_nodes_give_exactly_the_ten_that_were_planted(daemon):
    rng = random.Random(1)

    def node(number, fault=""):
        model = list(MODELS)[number % 4]
        keys = f"gpus=8,drift=0.03,seed={number + 1},scale={rng.uniform(MODELS[model], 1):.3f}"
        simulation = ",".join(filter(None, [model, keys, fault]))
        return daemon(simulation, f"--host-name=gpu{number:03}", "--keep-warm=0")

    planted = dict(zip(range(3, 200, 21), PLANTED, strict=True))
    fleet = [node(number, PLANTED.get(planted.get(number))) for number in range(200)]
    lines = check_all(fleet, "saved", status=1).splitlines()
    assert max(map(len, lines)) <= 100 and len(lines) <= 60
    bad = in_state("NEEDS_ACTION", Client().json("fleet compare saved", status=1))
    assert causes(bad, "host") == {fleet[number].address: planted[number] for number in planted}
    assert len(bad) == 10 and bad[0]["likely_cause"] == "CAUSE_WRONG_DATA"
    addresses = Client()("fleet compare saved --only-bad", status=1).stdout.split()
    assert addresses == [each["host"] for each in bad]
    assert addresses == [line.split()[0] for line in lines[:20] if "(gpu" in line]

    for address in addresses:
        Path(f"saved/{address}.json").unlink()
    check_all([node(number) for number in planted], "saved", status=None)
    report = Client().json("fleet compare saved", status=None)
    assert len(report["nodes"]) == 200 and not in_state("NEEDS_ACTION", report)


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def save(folder, machines, words="check", **environment):
    """Each host's run, with the address and the names that it would have in a real fleet."""
    Path(folder).mkdir(exist_ok=True)
    for number, machine in machines.items():
        client = Client("--simulate", f"{machine},seed={number + 1}")
        run = client.json(words, "--label", f"instance={machine.split(',')[0]}.large", status=None)
        run |= {"target": f"10.0.0.{number}", "end_time": days_ago(3)}
        for gpu in run.get("unfit_gpus", []):
            gpu["spell"]["start_time"] = run["end_time"]
        run["environment"] |= {"host": f"gpu{number:02}", **environment}
        run["environment"]["labels"] = {"zone": "ab"[number % 2]}
        Path(f"{folder}/{number}.json").write_text(json.dumps(run))


def test_a_fleets_nodes_and_causes_are_in_every_format():
    faults = {2: ",width=4", 5: ",fault=corrupt,faulty=1", 7: ",scale=0.78"}
    save("saved", {i: f"h100,gpus=2{faults.get(i, '')}" for i in range(10)})
    client = Client()
    assert_golden("fleet", client("fleet compare saved", status=1).stdout)
    nodes = client.json("fleet compare saved", status=1)["nodes"]
    assert [(n["host_name"], n["state"], n.get("likely_cause")) for n in nodes[:3]] == [
        ("gpu05", "NODE_STATE_NEEDS_ACTION", "CAUSE_WRONG_DATA"),
        ("gpu02", "NODE_STATE_NEEDS_ACTION", "CAUSE_LINK_TRAINED_DOWN"),
        ("gpu07", "NODE_STATE_SLOWER_THAN_PEERS", None),
    ]
    rows = csv.DictReader(client("fleet compare saved --format csv", status=1).stdout.splitlines())
    assert {(r["host_name"], r["cause"]) for r in rows if r["state"] == "needs-action"} == {
        (node["host_name"], node["cause"]) for node in nodes[:2]
    }
    assert client("fleet compare saved --only-bad", status=1).stdout == "10.0.0.5\n10.0.0.2\n"

    # One that is only slower drains nothing, and still sets the exit status.
    for number in (2, 5):
        Path(f"saved/{number}.json").unlink()
    assert client("fleet compare saved --only-bad", status=1).stdout == ""
    rows = client("fleet compare saved --details", status=1).stdout.splitlines()
    assert not [row for row in rows if "10.0.0.7" in row and "pass" in row]


def test_an_old_file_is_no_fresh_pass(daemon):
    hosts = [daemon(f"v100,seed={i}") for i in range(3)]
    check_all(hosts, "saved", status=0)
    hosts[0].stop()
    check_all(hosts, "saved", status=3)
    path = Path(f"saved/{hosts[1].address}.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"end_time": days_ago(7)}))
    unknown = in_state("UNKNOWN", Client().json("fleet compare saved", status=3))
    ages = {node["host"]: round(node["age_seconds"] / 86400) for node in unknown}
    assert ages == {hosts[0].address: 0, hosts[1].address: 7}
    text = Client()("fleet compare saved", status=3).stdout
    assert all(address in text for address in ages)
    Client()("fleet compare --max-age 1d", path, status=4)
    Client()("fleet compare --max-age 8d", path, status=0)


def test_a_dead_host_is_not_lost_from_a_fresh_folder(daemon):
    hosts = [daemon(f"v100,seed={i + 1}") for i in range(2)]
    check_all(hosts, "before", status=0)
    hosts[0].stop()
    check_all(hosts, "after", status=3)
    assert [path.stem for path in Path("after").glob("*.json")] == [hosts[1].address]
    statuses = {
        r["host"]: r["status"] for r in Client().json("fleet compare after", status=3)["rows"]
    }
    assert statuses[hosts[0].address] == "HOST_STATUS_UNREACHABLE"
    change = Client().json("compare before after", status=4)
    assert [row["host"] for row in change["not_compared"]] == [hosts[0].address]
    assert not change.get("went")
    assert hosts[0].address in Client()("export after").stderr

    check_all(hosts[:1], "dead", status=3)
    assert (
        Client().json("compare before dead", status=4)["not_compared"][0]["host"]
        == hosts[0].address
    )
    Path(f"after/{hosts[0].address}.missed").rename(f"after/{hosts[1].address}.missed")
    check_all(hosts[1:], "after", status=0)
    assert not list(Path("after").glob("*.missed"))


def test_a_lost_gpu_shows_in_any_run_and_its_host_is_no_whole_instance():
    save("saved", {0: "v100,gpus=4", 1: "v100,gpus=4,lost=3"}, "run topology")
    report = Client().json("fleet compare saved", status=None)
    worst = report["nodes"][0]
    assert (worst["host_name"], worst["likely_cause"]) == ("gpu01", "CAUSE_GPU_MISSING")
    assert [each["standings"][0]["nodes"] for each in report["rankings"]] == [2, 1]
    assert Client()("fleet compare saved --only-bad", status=1).stdout == "10.0.0.1\n"


@pytest.mark.parametrize("hosts", [6, 12])
def test_a_slow_zone_is_named(hosts):
    save("saved", {i: f"h100,drift=0.03,scale={0.7 if i % 2 else 1}" for i in range(hosts)})
    compare = "fleet compare saved --group-by zone"
    (slow,) = Client().json(compare, status=1)["slow_groups"]
    assert (slow["group"], slow["faster_group"]) == ("b", "a")
    assert slow["relative_speed"] == pytest.approx(0.7, abs=0.05)
    said = (
        opening(Client()(compare, status=1).stdout)
        + Client()(compare, "--only-bad", status=1).stderr
    )
    assert_golden(f"answer-slow-zone-of-{hosts}", said)
    assert "instance" in Client()("fleet compare saved --group-by nosuch", status=2).stderr


def test_a_fleet_before_and_after():
    save("before", dict.fromkeys(range(12), "h100,gpus=2"), driver_version="550.54")
    save("after", dict.fromkeys(range(6), "h100,gpus=2,scale=0.94"), driver_version="580.65")
    save("after", dict.fromkeys([6, 7, 8, 9, 12], "h100,gpus=2"), driver_version="550.54")
    save("after", {10: "h100,gpus=2,width=4"}, driver_version="550.54")
    client = Client()
    assert_golden("fleet-change", client("compare before after", status=1).stdout)
    table = client("compare before after --format csv", status=1).stdout.splitlines()
    kinds = {}
    for row in csv.DictReader(table):
        kinds.setdefault(row["kind"], set()).add(row["host_name"])
    assert kinds == {"group": {""}, "node": {"gpu10"}, "came": {"gpu12"}, "went": {"gpu11"}}
    save("again", dict.fromkeys(range(12), "h100,gpus=2"), driver_version="550.54")
    same = client.json("compare before again")
    assert same["hosts"] == 12 and not same["regression"] and not same["doubts"]
    for sides in ("before before", "before after/12.json"):
        assert client.json(f"compare {sides}", status=4)["doubts"]
    said = [
        client("compare before", other, status=None).stdout
        for other in ("again", "before", "after/12.json")
    ]
    assert_golden("answer-no-change", "\n".join(map(opening, said)))
    assert_golden("compare", client("compare before/10.json after/10.json", status=1).stdout)


def test_instances_are_ranked_by_speed_and_by_cost():
    kinds = ["h100,gpus=2", "v100,gpus=8,switch=2", "t4"]
    save("saved", {i: kinds[i % 3] for i in range(9)}, "run topology")
    prices = (
        'Instance;dollars_per_hour\r\nh100.large;"24,50"\r\nv100.large;24,48\r\nt4.large;0,53\r\n'
    )
    Path("prices.csv").write_text(prices, "utf-8-sig")
    ranking = "fleet compare saved --group-by instance --prices prices.csv --reference v100.large"
    assert_golden("ranking", Client()(ranking).stdout)
    Path("prices.csv").write_text("instance,dollars_per_hour\nh100.large,24\nt4.large,cheap\n")
    assert "line 3" in Client()(ranking, status=2).stderr
