"""The saved runs, specs and settings of each release still open."""

import json
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from google.protobuf import json_format
from programs import BIN, ENDLESS, Client, stop
from stored import RELEASED, RELEASES, holds, remove_typed_fields

import gpuferry

offline = Client("--server=unix:nosuch")
SAVED_RUNS = ["0.1.0/check.json", "0.2.0/check.json", "0.2.0/overlap.jsonl", "0.2.0/fleet"]


def rows_of_both_readers(path):
    rows = offline.json("export", path)
    in_python = gpuferry.load(path).rows()
    for row in in_python:
        row["time"] = f"{row['time']:%Y-%m-%dT%H:%M:%SZ}"
    assert rows == in_python
    return [row | {"file": None} for row in rows]


@pytest.mark.parametrize("name", SAVED_RUNS)
def test_a_saved_run_opens_whole(name):
    path = RELEASED / name
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    medians = [
        float(x) for f in files for x in re.findall(r'"median_seconds": ?([^,}\s]+)', f.read_text())
    ]
    assert [row["median_seconds"] for row in rows_of_both_readers(path)] == medians != []
    assert "<html" in offline("report -o -", path, status=None).stdout
    for file in (file for file in files if file.suffix != ".jsonl"):
        loaded = json_format.MessageToDict(
            gpuferry.load(file)[0].message, preserving_proto_field_name=True
        )
        assert holds(loaded, without_defaults(json.loads(file.read_text())))


def without_defaults(value):
    if isinstance(value, dict):
        return {key: without_defaults(item) for key, item in value.items() if item and item != "0"}
    return [without_defaults(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", ["check.json", "overlap.jsonl"])
def test_both_readers_give_a_run_the_fields_that_it_is_too_old_to_have(name):
    typed = gpuferry.load(RELEASED / "0.2.0" / name)[0]
    old = gpuferry.load(RELEASED / "0.2.0" / name)[0]
    old.message.ClearField("verdict")
    for each in [*old.message.findings, *old.message.measurements]:
        remove_typed_fields(each)
    assert old.message != typed.message
    old.save("old.json")
    assert gpuferry.load("old.json")[0].message == typed.message
    assert rows_of_both_readers("old.json") == rows_of_both_readers(typed.file)


def test_an_old_run_that_skipped_a_busy_gpu_does_not_pass():
    run = json.loads((RELEASED / "0.1.0/check.json").read_text())
    assert gpuferry.load(RELEASED / "0.1.0/check.json")[0].verdict == "pass"
    run["findings"].append({"code": "gpu_busy", "gpu": 1, "severity": "SEVERITY_WARNING"})
    Path("busy.json").write_text(json.dumps(run))
    assert gpuferry.load("busy.json")[0].verdict is None
    rows = offline.json("fleet compare busy.json", status=None)["rows"]
    assert {row["gpu"]: row["status"] for row in rows}[1] == "HOST_STATUS_BUSY"


def test_a_fleets_folder_keeps_its_verdicts_and_missed_calls():
    rows = offline.json("fleet compare", RELEASED / "0.2.0/fleet", status=1)["rows"]
    assert {(row["host"], row.get("verdict"), row.get("likely_cause")) for row in rows} == {
        ("unix:a", "VERDICT_PASS", None),
        ("unix:b", "VERDICT_FAIL", "CAUSE_LINK_TRAINED_DOWN"),
        ("unix:b", None, None),
        ("unix:c", None, None),
    }
    assert set(gpuferry.load(RELEASED / "0.2.0/fleet").errors) == {"unix:b", "unix:c"}


def test_a_saved_history_gives_the_same_report_with_its_causes_as_text_alone():
    check, history = RELEASED / "0.2.0/check.json", RELEASED / "0.2.0/history.json"
    pages = []
    for removed in ([], ["likely_cause"], ["likely_cause", "cause"]):
        checks = json.loads(history.read_text())["checks"]
        checks = [{k: v for k, v in each.items() if k not in removed} for each in checks]
        Path("history.json").write_text(json.dumps({"checks": checks}))
        pages.append(offline("report -o - --history history.json", check, status=None).stdout)
    assert pages[0] == pages[1] != pages[2]


@pytest.mark.parametrize("name", ["0.1.0/check.json", "0.2.0/spec.json"])
def test_a_spec_still_runs(name):
    saved = json.loads((RELEASED / name).read_text())
    result = Client("--simulate=v100").json("run --spec", RELEASED / name)
    assert holds(result["spec"], without_defaults(saved.get("spec", saved) | {"check": {}}))


@pytest.mark.parametrize("release", RELEASES)
def test_a_saved_check_compares_with_a_new_one(release):
    client = Client("--simulate=v100")
    client("check")
    saved = RELEASED / release / "check.json"
    assert len(client.json("compare --any-order", saved, "last", status=None)["cases"]) >= 13


def as_variables(prefix, path):
    def text(value):
        return ",".join(value) if isinstance(value, list) else json.dumps(value).strip('"')

    settings = tomllib.loads(path.read_text())
    return {prefix + key.upper().replace("-", "_"): text(x) for key, x in settings.items()}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("source", ["file", "environment"])
def test_every_setting_is_still_read(release, source, background):
    Client()("credentials secrets")
    for prefix, name in {"GPUFERRYD_": "gpuferryd.toml", "GPUFERRY_": "client.toml"}.items():
        path = RELEASED / release / name
        os.environ.update(
            {prefix + "CONFIG": str(path)} if source == "file" else as_variables(prefix, path)
        )
    daemon = background(BIN / "gpuferryd", stdout=subprocess.PIPE, text=True)
    with daemon.stdout:
        ready = re.fullmatch(r"ready grpc=(\S+) metrics=\S+\n", daemon.stdout.readline())

    result = json.loads(Client("--server", ready[1])("check").stdout)
    host = result["environment"]
    assert (host["host"], host["labels"], host["simulation"]) == ("node", {"zone": "a"}, "t4")
    assert result["spec"]["check"]["min_h2d_bytes_per_second"] == 1e9
    assert "limit of 100" in Client("--server", ready[1])(ENDLESS, status=2).stderr
    assert stop(daemon) == 0
