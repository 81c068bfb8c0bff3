"""Stored runs, and the comparisons made from them."""

import csv
import json

from programs import QUICK, finding, wait_for


def test_history_shows_the_first_bad_check_and_what_changed(daemon, home):
    healthy = daemon(folder=home / "state")
    good = healthy.client.json("check")["id"]
    healthy.client("runs baseline last")
    healthy.stop()
    client = daemon("v100,width=4", folder=home / "state").client
    bad = client.json("check", status=1)
    client("check", status=1)
    assert finding(bad, "verdict")["likely_cause"] == "CAUSE_LINK_TRAINED_DOWN"
    told = " ".join(client("history").stdout.split())
    assert f"first found by {bad['id']}" in told and "PCIe 3 x16 to PCIe 3 x4" in told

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
