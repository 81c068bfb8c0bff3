"""What the dashboards show of real daemons, through a real Prometheus."""

import json
import os
import time
from datetime import datetime
from pathlib import Path

import pytest
from grafana import DASHBOARDS, FLEET, HOST, Dashboard
from monitoring import Prometheus
from programs import need_ipv6, wait_for

ACTION_COUNT = "{{some}} of {{all}} nodes need action"
UNKNOWN_COUNT = "{{some}} of {{all}} gave no usable or recent result"
ACTION = "Nodes that need action"
UNKNOWN = "Nodes with no usable or recent result"


@pytest.fixture
def watch(background):
    """Returns a Prometheus that stands still, at a moment when every daemon had just answered."""

    def start(servers, *dead, until="vector(1)"):
        prometheus = Prometheus.scraping(background, [*dead, *(s.metrics_address for s in servers)])
        # On a loaded machine a scrape can time out. One that began over its timeout ago is stored.
        all_up = f"count(up offset 2s == 1) == {len(servers)}"
        scraped_twice = "count(count_over_time(gpuferry_devices[10m] offset 2s) > 1)"
        settled = f"vector(time() - 2) and ({all_up}) and ({scraped_twice} == {len(servers)})"
        settled += f" and ({until})"
        prometheus.time = wait_for(lambda: prometheus.query(settled))[0]["Value"]
        return prometheus

    return start


@pytest.mark.slow
@pytest.mark.parametrize("listen", ["127.0.0.1:0", "[::1]:0"])
def test_every_query_gets_data_for_a_chosen_host(daemon, watch, listen):
    if listen.startswith("["):
        need_ipv6()
    busy = "v100,gpus=2,width=4,busy-file=job,traffic=0.5"
    narrow = daemon(busy, f"--metrics-listen={listen}", "--probe-interval=100ms")
    narrow.client("check", status=None)
    Path("job").touch()
    wait_for(lambda: len(narrow.series("gpuferry_link_traffic_bytes_total")) == 4)
    unchecked = daemon("t4")
    grown = "count(rate(gpuferry_link_traffic_sampled_seconds_total[4m] offset 2s) > 0) == 4"
    prometheus = watch([narrow, unchecked], until=grown)
    both = [narrow.metrics_address, unchecked.metrics_address]
    for path, host, empty in (
        (HOST, both[0], []),
        (FLEET, None, []),
        (FLEET, both, []),
        (FLEET, both[0], [UNKNOWN]),
    ):
        for gpu in (None, "1", ["0", "1"]):
            dashboard = Dashboard(path, prometheus, host=host, gpu=gpu)
            assert dashboard.options("host") == sorted(both)
            assert dashboard.options("gpu") == ["0", "1"]
            answers = dashboard.answers()
            assert len(answers) > 10
            assert [title for (_, title, _), series in answers.items() if not series] == empty


def test_the_fleet_dashboard_opens_with_the_nodes_that_need_action(daemon, watch, dead_address):
    faults = {
        "healthy": "",
        "narrow": ",width=4",
        "corrupt": ",fault=corrupt,faulty=1",
        "lost": ",lost=0",
        "hidden-path": ",uplink=hidden,scale=0.45",
        "unchecked": "",
    }
    fleet = {
        name: daemon(f"h100,gpus=2,seed={i}{fault}", f"--host-name={name}")
        for i, (name, fault) in enumerate(faults.items())
    }
    first = {n: fleet[n].client.json("check", status=None) for n in faults if n != "unchecked"}
    ended = int(datetime.fromisoformat(first["narrow"]["end_time"]).timestamp())
    wait_for(lambda: time.time() > ended + 1)
    fleet["narrow"].client("check", status=None)
    prometheus = watch(fleet.values(), dead_address)
    dashboard = Dashboard(FLEET, prometheus)

    opening = [ACTION_COUNT, UNKNOWN_COUNT, "Unfit nodes", "Figures", ACTION, UNKNOWN]
    assert dashboard.panels[:6] == [dashboard.panel(title) for title in opening]
    assert dashboard.values(ACTION_COUNT) == {"3 of 7 nodes need action": 3}
    rows = dashboard.rows(ACTION)
    assert [(row["Node"], row["GPUs"], row["Cause"], row["What to do"]) for row in rows] == [
        ("corrupt", "1", "wrong data", "repair, then 'health --clear'"),
        ("narrow", "0-1", "link trained down", "reseat, or change host"),
        ("lost", "0", "GPU missing", "power-cycle, or 'health --clear'"),
    ]
    assert rows[1]["Since"] == ended * 1000
    assert dashboard.values(UNKNOWN_COUNT) == {"3 of 7 gave no usable or recent result": 3}
    assert [(row["Node"] or row["Address"], row["Why"]) for row in dashboard.rows(UNKNOWN)] == [
        (dead_address, "daemon does not answer"),
        ("unchecked", "no recent check"),
        ("hidden-path", "slow, path hidden"),
    ]

    # One failed check leaves the lost GPU's node unconfirmed.
    assert [row["Health"] for row in rows] == ["unfit", "unfit", "unknown"]
    assert dashboard.values("Unfit nodes") == {"": 2}
    for name, level in (("healthy", 0), ("unchecked", 1), ("corrupt", 2)):
        line = fleet[name].client.json("health", status=None)["summary"]
        own = Dashboard(HOST, prometheus, host=fleet[name].metrics_address)
        assert own.values("Health") == {line: level}

    healthy = Dashboard(FLEET, prometheus, host=fleet["healthy"].metrics_address)
    assert healthy.values(ACTION_COUNT) == {"0 of 1 nodes need action": 0}
    assert healthy.values("Unfit nodes") == {"": 0}
    assert healthy.rows(UNKNOWN) == []
    (target,) = dashboard.panel(UNKNOWN)["targets"]
    target["expr"] = target["expr"].replace("time()", "(time() + 4 * 3600)")
    later = {row["Node"]: row["Why"] for row in dashboard.rows(UNKNOWN)}
    assert later["healthy"] == "no check in three hours"
    assert "narrow" not in later


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_a_dashboard_fits_grafanas_schema(path):
    if "GRAFANA_SCHEMA" not in os.environ:
        pytest.skip("set GRAFANA_SCHEMA to dashboard.jsonschema.json from grafana-foundation-sdk")
    import jsonschema

    schema = json.loads(Path(os.environ["GRAFANA_SCHEMA"]).read_text())
    # Grafana's own definition lets these two be any value, which its JSON Schema calls an object.
    for kind, field in (("DynamicConfigValue", "value"), ("MatcherConfig", "options")):
        schema["definitions"][kind]["properties"][field] = {}
    jsonschema.validate(json.loads(path.read_text()), schema | {"$ref": "#/definitions/Dashboard"})
