"""Flags as people type them, limits on what is read, and text that stays text."""

import json
import subprocess

import pytest
from programs import BIN, QUICK, Client, finding, run

import gpuferry

ADVISE = "advise --in 1MB --out 1MB --kernel 1ms"
client = Client("--simulate=v100")


@pytest.mark.parametrize(
    ("words", "field", "value"),
    [
        ("run overlap --tune", "tune_seconds", 10),
        ("run overlap --tune=yes", "tune_seconds", 10),
        ("run overlap --tune=false", "tune_seconds", None),
        ("run overlap --tune --tune=0", "tune_seconds", None),
        ("run --spec tuned.json --tune=off", "tune_seconds", None),
        (ADVISE + " --no-split", "splittable", False),
        (ADVISE + " --no-split=false", "splittable", None),
    ],
)
def test_a_switch_can_be_turned_off(home, words, field, value):
    (home / "tuned.json").write_text('{"overlap": {"tune_seconds": 3}}')
    spec = client.json(words, "--print-spec")
    assert (spec.get("overlap") or spec["advise"]).get(field) == value


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("advise --in 1MB --out 1MB", ["--kernel"]),
        ("run advise", ["--in", "--out", "--kernel"]),
        ("advise --in 1MB --out 1MB --kernel 1m", ["--kernel: 60 s"]),
        ("run overlap --jobs 999", ["--jobs: 999"]),
        ("run overlap --tune-time 2h", ["--tune-time: "]),
        ("run transfer --size 0", ["--size: 0"]),
        ("run transfer --precision 90%", ["--precision: 90%", "0.01%", "50%"]),
        ("run file --file a", ["--file: "]),
        ("check --gpu 7", ["--gpu: ", "'7'"]),
        ("check --timeout 2h", ["--timeout: "]),
        ("run --spec bad.json", ["overlap.jobs: 999"]),
        ("run overlap --tune=perhaps", ["--tune: ", "perhaps"]),
        ("run overlap --tune=", ["--tune: "]),
        ("check --label= --strict", ["--label: "]),
        ("run transfer --memory pageable --engine kernel", ["--engine: "]),
        ("run batch --memory pageable --strategy gather", ["--strategy: "]),
        ("check --min_h2d 1GB/s", ["--min-h2d"]),
        ("check \u2014gpu 0", ["--gpu"]),
        ("check --gpus 0", ["--gpu?"]),
        ("run transfer --sizes 1..99999+1,1..99999+1", ["--sizes: ", "100000"]),
        ("run transfer --timeout " + "1s" * 51, ["--timeout: ", "100 characters"]),
    ],
)
def test_a_refusal_names_the_flag(home, words, named):
    (home / "bad.json").write_text('{"overlap": {"jobs": 999}}')
    said = client(words, status=2).stderr
    assert [each for each in named if each in said] == named


def test_a_fleet_names_the_flag_too_and_help_marks_what_is_required(daemon, home):
    (home / "hosts").write_text(daemon().address)
    assert "--jobs: 999" in Client()("fleet run overlap --jobs 999 --hosts hosts", status=4).stdout
    assert client("advise --help").stdout.count("(required)") == 3


@pytest.mark.parametrize("words", ["check", "recipes", "--help"])
def test_a_closed_output_is_an_error_and_reaches_no_file(home, words):
    done = run("sh", "-c", '"$@" >&-', "sh", *client.command(words), status=4)
    assert "cannot print" in done.stderr
    assert not any(lock.stat().st_size for lock in home.rglob("*.lock"))


def test_closed_input_and_error_streams_do_no_harm(home):
    assert run("sh", "-c", '"$@" <&- 2>&-', "sh", *client.command("runs show last"), status=2)
    assert not any(lock.stat().st_size for lock in home.rglob("*.lock"))


@pytest.mark.parametrize(
    "text",
    ["a" + ".a" * 200_000 + " = 1", "a = " + "[" * 200_000, "#" * 2_000_000],
    ids=["dots", "brackets", "size"],
)
@pytest.mark.parametrize("command", [["gpuferryd"], ["gpuferry", "recipes"]], ids=lambda c: c[0])
def test_a_config_file_has_limits(home, command, text):
    (home / "big.toml").write_text(text)
    complaint = run(BIN / command[0], *command[1:], "--config=big.toml", status=2).stderr
    assert "limit of" in complaint or "maximum nested" in complaint


@pytest.mark.parametrize("words", ["run --spec", "report -o out.html", "import"])
def test_a_json_file_has_limits(home, words):
    (home / "deep.json").write_text('{"nvbandwidth": ' + "[" * 200_000 + "]" * 200_000 + "}")
    assert "limit" in client(words, "deep.json", status=2).stderr
    with (home / "huge.json").open("wb") as sparse:
        sparse.truncate(1 << 40)
    assert "limit" in client(words, "huge.json", status=2).stderr


def test_a_saved_run_of_empty_findings_is_refused_before_it_fills_the_memory(home):
    saved = json.dumps(client.json("check") | {"findings": [{}] * 500_000})
    (home / "run.json").write_text(saved)
    assert "next to nothing" in client("report run.json -o -", status=2).stderr
    with pytest.raises(gpuferry.InputError, match="next to nothing"):
        gpuferry.load("run.json")


def test_escapes_and_direction_marks_in_names_reach_no_output_raw(daemon, home):
    name = "a\x1b[2J\u202eb\x9b\u2066\u2028\r"
    server = daemon("v100", f"--host-name={name}c", f"--label={name}={name}c")
    saved = server.client.json("check --label", f"{name}k={name}c")
    assert saved["environment"]["host"] == name + "c"
    (home / "run.json").write_text(json.dumps(saved))
    (home / "hosts").write_text(server.address)
    commands = [
        "devices",
        "runs list",
        "runs show last",
        "history",
        QUICK,
        "compare run.json run.json",
    ]
    commands += ["fleet check --hosts hosts", "fleet compare run.json", "report run.json -o -"]
    outputs = [server.scrape(), server.log.read_text()] + [
        subprocess.check_output(server.client.command(words, form)).decode()
        for words in commands
        for form in ("--format=table", "--format=csv")
    ]
    assert not set("".join(outputs)) & set("\x1b\u202e\x9b\u2066\u2028\r")
    assert sum("a\\x1b[2J\\u202eb" in text for text in outputs) > 10


def test_no_library_is_loaded_from_the_working_folder(home):
    (home / "libstdc++.so.6").write_text("not a library")
    client(QUICK)


@pytest.mark.parametrize("value", ["NaN", "Infinity", 1e308, 1e-308, -1])
def test_a_saved_run_with_an_impossible_figure_is_refused(home, value):
    saved = client.json("run overlap --jobs 2 --strategy lanes")
    traced = saved["measurements"][-1]
    for holder, field in ((traced, "bytes_per_second"), (traced["timeline"][0], "end_seconds")):
        was, holder[field] = holder[field], value
        (home / "run.json").write_text(json.dumps(saved))
        assert field in client("report run.json -o -", status=2).stderr
        holder[field] = was


def test_a_finding_with_an_impossible_value_still_draws(home):
    saved = client.json("run pinned-vs-pageable")
    finding(saved, "crossover")["values"]["bytes"] = "NaN"
    (home / "run.json").write_text(json.dumps(saved))
    page = client("report run.json -o -").stdout
    assert "pinned wins" in page and '"nan' not in page and '"-nan' not in page
