"""/metrics, and the rules and dashboards that read it."""

import json
import os
import re
import subprocess
import time
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from programs import QUICK, ROOT, fetch, free_port, run, tool, wait_for

HERE = Path(__file__).parent
RULES = ROOT / "deploy/prometheus/rules.yml"
DASHBOARDS = sorted((ROOT / "deploy/grafana/dashboards").glob("*.json"))
TRANSFER = "gpuferry_transfer_bytes_per_second"


def test_the_page_is_the_golden_one_and_promtool_accepts_it(daemon):
    server = daemon(
        "v100,generation=2,uplink=hidden", "--host-name=node", '--label=Instance type="a"\\b'
    )
    server.client("check")
    server.client(QUICK)
    page = wait_for(lambda: 'code="OK",method="WatchRun"} 2' in (text := server.scrape()) and text)
    own = [line for line in page.splitlines() if "gpuferry_" in line]
    shape = [line if line.startswith("#") else line.rpartition(" ")[0] for line in own]
    shape = [re.sub(r'(\bversion=)"[^"]*"', r'\1""', line) for line in shape]
    assert sorted(shape) == sorted((HERE / "metrics.golden").read_text().splitlines())
    run(tool("promtool"), "check", "metrics", input=page)


def test_other_runs_neither_touch_the_checks_figures_nor_add_series_without_bound(daemon):
    server = daemon("v100,noise=0.02")
    server.client("check")
    checked = server.series(TRANSFER, source="check")
    server.client("check --min-h2d 100GB/s", status=1)
    server.client("run transfer --sizes 64MiB")
    count = len(server.series(TRANSFER))
    server.client("run transfer --sizes 1000..9000:50 --label any=thing")
    assert len(server.series(TRANSFER)) == count
    assert server.series(TRANSFER, source="check") == checked
    assert server.series("gpuferry_check_verdict") == [0]


def test_the_latest_values_come_back_after_a_restart(daemon):
    server = daemon()
    server.client("check")
    server.client(QUICK)
    before = server.series(TRANSFER), server.series("gpuferry_check_timestamp_seconds")
    server.kill()
    server.start()
    assert (server.series(TRANSFER), server.series("gpuferry_check_timestamp_seconds")) == before
    assert all(before)


def test_each_alert_has_a_remedy_and_is_tested_firing_and_not():
    run(tool("promtool"), "test", "rules", HERE / "alerts.yml")
    run(tool("promtool"), "check", "config", ROOT / "deploy/prometheus/prometheus.yml")
    alerts = [r for r in yaml.safe_load(RULES.read_text())["groups"][0]["rules"] if "alert" in r]
    tests = yaml.safe_load((HERE / "alerts.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["promql_expr_test"]]
    for alert in alerts:
        assert alert["annotations"]["remedy"]
        own = [case for case in cases if f'"{alert["alert"]}"' in case["expr"]]
        assert {bool(case["exp_samples"]) for case in own} == {True, False}, alert["alert"]


def start_prometheus(background, targets):
    """Returns a function that queries it, once it has scraped each target a few times."""
    scraping = {"job_name": "gpuferry", "static_configs": [{"targets": targets}]}
    often = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config = {"global": often, "rule_files": [str(RULES)], "scrape_configs": [scraping]}
    Path("prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address={address}",
    ]
    background(tool("prometheus"), *options, stderr=subprocess.DEVNULL)

    def query(expression, host=".*"):
        text = expression.replace("$host", host).replace("$gpu", ".*")
        try:
            answer = fetch(f"http://{address}/api/v1/query?{urlencode({'query': text})}")
        except OSError:
            return []
        return json.loads(answer)["data"]["result"]

    wait_for(lambda: len(query("count_over_time(up[1m]) > 2")) == len(targets))
    return query


def test_every_dashboard_query_and_rule_gets_data_from_a_real_prometheus(daemon, background):
    fleet = [daemon(f"v100,gpus=2,seed={i},width={width}") for i, width in enumerate((16, 16, 4))]
    for server in fleet:
        server.client("check", status=None)
    unchecked = daemon("t4")
    query = start_prometheus(background, [s.metrics_address for s in (*fleet, unchecked)])
    wait_for(lambda: len(query("count_over_time(gpuferry_devices[1m]) > 2")) == 4)
    for path in DASHBOARDS:
        dashboard = json.loads(path.read_text())
        targets = [t for panel in dashboard["panels"] for t in panel.get("targets", [])]
        assert len(targets) > 10
        for target in targets:
            assert query(target["expr"]), target["expr"]
        variables = {v["name"]: v["query"] for v in dashboard["templating"]["list"]}
        for name in ("host", "gpu"):
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variables[name]).groups()
            assert label in query(selector)[0]["metric"]
    for alert in ("GpuferrySlowAgainstPeers", "GpuferryLinkTrainedDown"):
        raised = wait_for(lambda alert=alert: query(f'ALERTS{{alertname="{alert}"}}'))
        assert {each["metric"]["instance"] for each in raised} == {fleet[2].metrics_address}


def shown(panel, query, **options):
    """A stat's text, or a table's rows after its transformations."""
    (target,) = panel["targets"]
    series = [x["metric"] | {"Value": x["value"][1]} for x in query(target["expr"], **options)]
    if panel["type"] == "stat":
        return [re.sub(r"{{(\w+)}}", r"{\1}", target["legendFormat"]).format(**x) for x in series]
    sorting, columns = (step["options"] for step in panel["transformations"])
    names = columns["renameByName"]
    assert {key for x in series for key in x} <= {*names, *columns["excludeByName"]}
    series.sort(key=lambda x: x[sorting["sort"][0]["field"]])
    return [{name: x.get(key, "") for key, name in names.items()} for x in series]


def test_the_fleet_dashboard_opens_with_the_nodes_that_need_action(
    daemon, background, dead_address
):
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
    targets = [dead_address, *(server.metrics_address for server in fleet.values())]
    query = start_prometheus(background, targets)
    panels = json.loads(DASHBOARDS[0].read_text())["panels"]
    panels.sort(key=lambda panel: (panel["gridPos"]["y"], panel["gridPos"]["x"]))
    count, unknown_count, _, action, unknown = panels[:5]

    assert shown(count, query) == ["3 of 7 nodes need action"]
    rows = shown(action, query)
    assert [(row["Node"], row["GPUs"], row["Cause"], row["What to do"]) for row in rows] == [
        ("corrupt", "1", "wrong data", "take out of service"),
        ("lost", "0", "GPU missing", "power-cycle; see dmesg"),
        ("narrow", "0-1", "link trained down", "reseat, or change host"),
    ]
    assert float(rows[2]["Since"]) == ended * 1000
    assert shown(unknown_count, query) == ["3 of 7 gave no usable or recent result"]
    assert [(row["Node"] or row["Address"], row["Why"]) for row in shown(unknown, query)] == [
        (dead_address, "daemon does not answer"),
        ("unchecked", "never checked"),
        ("hidden-path", "slow, path hidden"),
    ]

    healthy = fleet["healthy"].metrics_address
    assert shown(count, query, host=healthy) == ["0 of 1 nodes need action"]
    assert shown(unknown, query, host=healthy) == []
    (target,) = unknown["targets"]
    target["expr"] = target["expr"].replace("time()", "(time() + 4 * 3600)")
    later = {row["Node"]: row["Why"] for row in shown(unknown, query)}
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
