"""export: one table from any runs, files and folders."""

import csv
import io
import json
import shutil
from datetime import datetime
from pathlib import Path

import pytest
from programs import QUICK, Client

RELEASED = Path(__file__).parent / "released"
BANDWIDTH_TEST = (
    "bandwidthTest-H2D-Pinned, Bandwidth = 9.5 GB/s, Time = 0.1 s, Size = 1000 bytes, "
    "NumDevsUsed = 1\n"
)
offline = Client("--server", "unix:nosuch")


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


def exported(*inputs, client=offline, **options):
    return rows_of(client("export", *inputs, **options).stdout)


def save(path, run):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(run))
    return path


def checked(simulation="v100"):
    return Client("--simulate", simulation).json("check", status=None)


def test_a_row_has_the_runs_own_columns_and_what_it_ran_on(daemon):
    server = daemon("v100,gpus=2,slow=1,slow-scale=0.4", "--host-name=n1", "--label=zone=a")
    run = server.client.json("check --label zone=b --label job=7", status=1)
    own = rows_of(server.client("runs show last --format csv", status=None).stdout)
    rows = exported("last", client=server.client)
    assert [list(row.items())[: len(own[0])] for row in rows] == [list(x.items()) for x in own]

    slow = [row for row in rows if row["gpu"] == "1"]
    assert {(r["gpu"], r["verdict"], r["cause"]) for r in rows} == {
        ("0", "pass", ""),
        ("1", "fail", "slower-than-siblings"),
    }
    wanted = {
        "gpu_name": "Simulated Tesla V100",
        "driver_version": run["environment"].get("driver_version", ""),
        "simulated": "true",
        "host_name": "n1",
        "link_generation": "3",
        "link_width": "16",
        "run_state": "succeeded",
        "run_verdict": "fail",
        "stale": "false",
        "label_job": "7",
        "label_zone": "b",
    }
    assert {key: slow[0][key] for key in wanted} == wanted
    ended = datetime.fromisoformat(run["end_time"]).replace(microsecond=0)
    assert datetime.fromisoformat(slow[0]["time"]) == ended

    case = ("gpu", "direction", "memory", "duplex", "bytes")
    again = [[r[key] for key in case] for r in rows if r["remeasured"] == "true"]
    assert again
    assert sorted([r[key] for key in case] for r in rows if r["replaced"] == "true") == sorted(
        again
    )


def test_every_kind_of_input_comes_in_the_order_given_and_once(daemon):
    server = daemon()
    Path("events.jsonl").write_text(server.client("run pinned-vs-pageable --format jsonl").stdout)
    first = json.loads(Path("events.jsonl").read_text().splitlines()[0])["run_id"]
    second = server.client.json(QUICK)
    save("fleet/b.json", second | {"target": "ssh://me@b", "missed_call": {"unreachable": True}})
    shutil.copy(RELEASED / "0.1.0/check.json", "fleet/a.json")
    imported = offline.json("import -", input=BANDWIDTH_TEST)

    inputs = ["events.jsonl", "last", "-", "fleet", first, "./fleet/a.json", second["id"]]
    rows = exported(*inputs, client=server.client, input=json.dumps(imported))
    old = json.loads((RELEASED / "0.1.0/check.json").read_text())
    runs = [server.show(first), second, imported, old]
    assert [r["run_id"] for r in rows] == [run["id"] for run in runs for _ in run["measurements"]]
    by_id = {row["run_id"]: row for row in rows}
    assert by_id[first]["recipe"] == "pinned-vs-pageable"
    assert [by_id[second["id"]][key] for key in ("host", "stale", "file")] == [
        "ssh://me@b",
        "true",
        "fleet/b.json",
    ]
    assert [by_id[imported["id"]][key] for key in ("imported_from", "time")] == [
        "bandwidthTest",
        "",
    ]
    assert by_id[old["id"]]["verdict"] in ("pass", "warn", "fail")


def test_the_later_copy_of_a_run_wins():
    run = checked()
    early = run | {"measurements": run["measurements"][:1], "last_sequence": "4"}
    files = save("early.json", early), save("whole.json", run)
    for inputs in (files, reversed(files)):
        assert len(exported(*inputs)) == len(run["measurements"])


def test_a_run_on_one_line_may_have_a_label_named_run_id():
    run = Client("--simulate=v100").json("check --label run_id=7")
    assert {row["label_run_id"] for row in exported(save("run.json", run))} == {"7"}


def test_two_hosts_that_printed_the_same_figures_both_count():
    imported = offline.json("import -", input=BANDWIDTH_TEST)
    files = [save(f"runs/{host}.json", imported) for host in "ab"]
    assert [row["file"] for row in exported("runs", "./runs/a.json")] == files


def test_labels_stay_text_and_json_has_the_same_rows():
    run = checked()
    labels = {'a,"b"': "=1+1", "=cmd()": "x\ny", "é": "\x1b[2J", "n": "007"}
    save("runs/1.json", run | {"spec": run["spec"] | {"labels": labels}, "target": "@a"})
    save("runs/2.json", run | {"target": "b"})
    rows = exported("runs")
    assert [rows[0][f"label_{key}"] for key in labels] == ["'=1+1", "x\ny", "\\x1b[2J", "007"]
    assert [rows[-1][f"label_{key}"] for key in labels] == [""] * 4
    assert rows[0]["host"] == "'@a"

    objects = offline.json("export runs")
    lines = offline("export runs --format jsonl").stdout
    assert "\x1b" not in lines
    assert [json.loads(line) for line in lines.splitlines()] == objects
    assert [list(each) for each in objects] == [list(row) for row in rows]
    assert {key: objects[0][f"label_{key}"] for key in labels} == labels
    for key, value in objects[-1].items():
        cell = rows[-1][key]
        assert value == (cell if isinstance(value, str) else json.loads(cell or "null")), key
    assert isinstance(objects[-1]["bytes"], int) and objects[-1]["simulated"] is True


def test_wrong_data_is_a_failure_and_a_run_without_rows_is_named():
    save("runs/corrupt.json", checked("v100,fault=corrupt"))
    save("runs/empty.json", {"id": "r1", "state": "RUN_STATE_FAILED"})
    done = offline("export runs")
    assert {(r["verdict"], r["cause"]) for r in rows_of(done.stdout)} == {("fail", "wrong-data")}
    assert "runs/empty.json" in done.stderr and "corrupt" not in done.stderr
    assert offline.json("export runs/empty.json") == []


@pytest.mark.parametrize("bad", ["runs/z.json", "runs", "nosuch.json", "empty"])
def test_bad_input_gives_no_table(bad):
    save("runs/a.json", checked())
    Path("runs/z.json").write_text('{"id": "r1", "state": ')
    Path("empty").mkdir()
    Path("table.csv").write_text("earlier")
    for output in ("-", "table.csv"):
        done = offline("export runs/a.json", bad, "-o", output, status=2)
        assert (done.stdout, bad in done.stderr) == ("", True)
    assert Path("table.csv").read_text() == "earlier"


def test_the_output_file_is_never_an_input():
    path = Path(save("runs/a.json", checked()))
    saved = path.read_text()
    Path("link").symlink_to(path)
    for output in (path, "link"):
        assert "overwritten" in offline("export runs -o", output, status=2).stderr
    with path.open() as file:
        offline("export - -o", path, stdin=file, status=2)
    assert path.read_text() == saved
    assert "nosuch/table.csv" in offline("export runs -o nosuch/table.csv", status=2).stderr
    assert offline("export runs -o table.csv").stdout == ""
    assert Path("table.csv").read_text() == offline("export runs").stdout


def test_the_files_ending_chooses_the_format_unless_a_flag_does():
    run = save("run.json", checked())
    offline("export -o rows.jsonl", run)
    assert Path("rows.jsonl").read_text() == offline("export --format jsonl", run).stdout
    offline("export --format csv -o rows.json", run)
    assert rows_of(Path("rows.json").read_text()) == exported(run)


def test_an_imported_run_without_a_host_is_named_after_its_file():
    Path("out.txt").write_text(BANDWIDTH_TEST)
    save("saved/node7.json", offline.json("import out.txt"))
    assert offline.json("fleet compare saved")["nodes"][0]["name"] == "node7"
