"""Stored runs, and the comparisons made from them."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from programs import QUICK, Client, finding, wait_for

# Files as releases wrote them. None of these may ever change.
RELEASED = Path(__file__).parent / "released"


def test_history_shows_the_first_bad_check_and_what_changed(daemon, home):
    healthy = daemon(folder=home / "state")
    good = healthy.client.json("check")["id"]
    healthy.client("runs baseline last")
    healthy.stop()
    client = daemon("v100,width=4", folder=home / "state").client
    bad = client.json("check", status=1)
    client("check", status=1)
    assert finding(bad, "verdict")["subject"]["cause"] == "link-trained-down"
    told = " ".join(client("history").stdout.split())
    assert f"First bad check: {bad['id']}" in told and "PCIe 3 x16 to PCIe 3 x4" in told

    (home / "bad.json").write_text(json.dumps(bad))
    comparison = client.json("compare", good, "bad.json", status=1)
    assert comparison["regression"] and "gpu link" in [d["what"] for d in comparison["differences"]]
    client("compare bad.json last")
    (home / "real.json").write_text(json.dumps(bad | {"simulated": False}))
    assert "never compared" in client("compare bad.json real.json", status=2).stderr


def test_retention_keeps_the_baseline_and_the_newest(daemon):
    client = daemon("v100", "--keep-runs=3").client
    baseline = client.json(QUICK)["id"]
    client("runs baseline last")
    later = [client.json(QUICK)["id"] for _ in range(4)]
    kept = [later[3], later[2], baseline]
    wait_for(lambda: [run["id"] for run in client.json("runs list")["runs"]] == kept)
    client("runs delete", later[3])
    client("runs show", later[3], status=2)


def test_a_label_stays_text_in_filters_csv_and_tables(daemon):
    client = daemon().client
    label = "=1+1'); DROP TABLE runs;--\"\x1b[31m"
    wanted = client.json(QUICK, "--label", f"note={label}")
    client(QUICK)
    rows = client("runs list --format csv --label", f"note={label}").stdout.splitlines()
    assert [(r["id"], r["labels"]) for r in csv.DictReader(rows)] == [
        (wanted["id"], f"note={label}".replace("\x1b", "\\x1b"))
    ]
    assert "\x1b" not in client("runs list").stdout
    both = client.json(QUICK, "--label=a=1", "--label=b=2")["id"]
    client(QUICK, "--label=a=1", "--label=b=3")
    assert [r["id"] for r in client.json("runs list --label a=1 --label b=2")["runs"]] == [both]


def test_a_history_of_format_1_opens_whole(daemon, home):
    (home / "state").mkdir()
    with closing(sqlite3.connect(home / "state/history.db")) as database:
        database.executescript((RELEASED / "history-1.sql").read_text())
    server = daemon(folder=home / "state")
    saved = json.loads((RELEASED / "check-1.json").read_text())
    assert holds(server.show(saved["id"]), saved)
    assert server.client.json("runs list --label zone=a")["runs"][0]["id"] == saved["id"]
    assert server.series("gpuferry_check_verdict") == [0]
    assert server.client.json("history")["checks"][0]["baseline"]
    server.client("check")
    assert server.client.json("compare", RELEASED / "check-1.json", "last")["unmatched_cases"] == 0


def holds(new, old):
    """Whether `new` has everything that `old` has."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_released_csv_columns_stay():
    client = Client("--simulate", "v100")
    client("check")
    for line in (RELEASED / "columns-1.txt").read_text().splitlines():
        words, columns = line.split(": ")
        inputs = [RELEASED / "check-1.json"] if "compare" in words else []
        inputs += ["--any-order"] if words == "compare last" else []
        header = client(words, *inputs, "--format=csv").stdout.splitlines()[0]
        assert set(columns.split(",")) <= set(header.split(",")), words
