"""The Python package's saved runs, rows, tables and plots."""

import io
import json
import shutil
import sys
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from programs import QUICK, Client

import gpuferry

RELEASED = Path(__file__).parent / "released"
BANDWIDTH_TEST = "bandwidthTest-H2D-Pinned, Bandwidth = 9.5 GB/s, Time = 0.1 s, Size = 1000 bytes\n"
offline = Client("--server=unix:nosuch")
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def figures():
    yield
    plt.close("all")


def save(path, run):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(run))
    return path


def simulated(words="check", *more, machine="v100"):
    return Client("--simulate", machine).json(words, *more, status=None)


def loaded(run):
    return gpuferry.load(save("run.json", run))[0]


def test_the_rows_are_exports():
    machines = [
        "gpus=2,slow=1,slow-scale=0.4",
        "fault=corrupt",
        "uplink=2x8",
        "nvml=0",
        "gpus=2,lost=1",
    ]
    for number, machine in enumerate(machines):
        save(f"runs/check{number}.json", simulated(machine=f"v100,{machine}"))
    labels = ["--label=run_id=007", "--label=é==1+1", "--label=empty="]
    copy = simulated(QUICK, *labels)
    save("runs/a.json", copy | {"measurements": copy["measurements"] * 2, "last_sequence": "2"})
    save("runs/b.json", copy | {"target": "b", "missed_call": {"unreachable": True}})
    save("runs/c.JSON", copy | {"target": "c"})
    save("runs/topology.json", simulated("run topology", machine="v100,gpus=2,numa=2"))
    trace = Path(__file__).parent / "traces/blur.json.gz"
    save("runs/replay.json", simulated("diagnose --what-if", trace))
    events = Client("--simulate=v100")("run matmul-overlap --format=jsonl").stdout
    Path("runs/events.jsonl").write_text(events)
    shutil.copy(RELEASED / "0.1.0/check.json", "runs/old.json")
    old = json.loads(Path("runs/old.json").read_text())
    old["measurements"][0] |= {"status": "MEASUREMENT_STATUS_FAILED"}
    save("runs/old-corrupt.json", old | {"id": "r2", "findings": []})
    for host in "xy":
        save(f"runs/{host}.json", offline.json("import -", input=BANDWIDTH_TEST))

    theirs = offline.json("export runs runs/x.json")
    ours = gpuferry.load("runs", "runs/x.json").rows()
    for row in ours:
        row["time"] = row["time"] and f"{row['time']:%Y-%m-%dT%H:%M:%SZ}"
    assert [list(row.items()) for row in ours] == [list(row.items()) for row in theirs]
    assert any(row["replaced"] for row in ours)
    assert any(row["narrowest_width"] != row["link_width"] for row in ours)


def test_a_frame_has_real_types_even_when_it_is_empty():
    run = loaded(simulated("check --label=job=007"))
    frame = run.to_pandas()
    assert list(frame) == list(run.rows()[0])
    types = {"bytes": "int64", "numa_node": "Int64", "median_seconds": "float64", "duplex": "bool"}
    types |= {"remeasured": "boolean", "memory": "string", "time": "datetime64[ns, UTC]"}
    for each in (frame, gpuferry.Runs().to_pandas()):
        assert {name: str(each[name].dtype) for name in types} == types
    assert frame.label_job[0] == "007" and frame.numa_node.isna().all()
    assert frame.time[0] == pd.Timestamp(run.message.end_time.seconds, unit="s", tz="UTC")
    assert len(frame.query("memory == 'pinned' and bytes == 64 * 2**20 and not duplex")) == 2
    verdict = run.findings.to_pandas().query("code == 'verdict'").iloc[0]
    assert verdict["verdict"] == "pass" and verdict.value_h2d_bytes_per_second > 1e10


def test_a_file_as_people_save_it_gives_the_same_run():
    run = loaded(simulated())
    run.save("new/clean.json")
    with pytest.raises(gpuferry.InputError, match="names a folder"):
        run.save("other/")
    assert offline.json("export new/clean.json")[0]["run_id"] == run.id
    text = Path("new/clean.json").read_text()
    variants = [text.encode(name) for name in ("utf-8-sig", "utf-16")]
    variants += [text.replace("\n", "\r\n").encode(), text.replace("{", '{"later": 1,', 1).encode()]
    ended = run.message.end_time.ToJsonString()
    variants.append(text.replace(ended, ended.replace("T", " ")).encode())
    for variant in variants:
        Path("variant.json").write_bytes(variant)
        assert gpuferry.load("variant.json")[0].message == run.message


def test_what_is_not_a_saved_run_is_refused_by_name():
    run = simulated()
    events = Client("--simulate=v100")("check --format=jsonl").stdout.splitlines()
    texts = [
        "",
        "[]",
        "{}",
        "null",
        "a,b\n1,2",
        "[" * 100_000,
        json.dumps(run)[:-9],
        json.dumps(run) * 2,
    ]
    texts += ["\n".join(events[:2] + events[3:]), json.dumps(run | {"measurements": []})]
    texts += [json.dumps(run | {key: 5}) for key in ("spec", "measurements", "end_time", "id")]
    texts += [json.dumps(run | {"measurements": [run["measurements"][0] | {"scatter": "NaN"}]})]
    for text in texts:
        Path("bad.json").write_text(text)
        with pytest.raises(gpuferry.InputError, match=r"bad\.json: not a saved run: "):
            gpuferry.load("bad.json")
    Path("empty").mkdir()
    for path, said in [("empty", "holds no .json file"), ("nosuch", "cannot read 'nosuch'")]:
        with pytest.raises(gpuferry.InputError, match=said):
            gpuferry.load(path)


def test_an_unfinished_check_never_passes():
    run = simulated()
    assert loaded(run).verdict == gpuferry.load(RELEASED / "0.1.0/check.json")[0].verdict == "pass"
    for state in ("RUNNING", "INTERRUPTED"):
        assert loaded(run | {"state": f"RUN_STATE_{state}"}).verdict is None


def test_a_run_shows_its_answer_and_a_table_and_text_stays_text():
    name = "<script>\x1b[2J$a_$"
    run = loaded(simulated("run transfer --sizes=1k..1G") | {"target": name})
    page = run._repr_html_()
    assert page.index(run.answer) < page.index("<table>") < page.index(" GB/s</td>")
    assert str(run).startswith(run.answer) and "54 more rows" in str(run)
    runs = gpuferry.Runs([run, loaded(simulated(QUICK))])
    for shown in (page, runs._repr_html_()):
        assert "&lt;script&gt;\\x1b" in shown and "<script" not in shown and "SIMULATED" in shown
    assert "\x1b" not in str(run) + repr(run) + repr(runs)
    for figure in (run.plot(), runs.plot(), runs.plot(bytes=2**20)):
        figure.savefig(io.BytesIO())


def test_curves_and_bars_have_the_measured_values():
    run = loaded(simulated("run transfer --sizes=1k..8k"))
    figure = run.plot(direction="h2d")
    (axes,) = figure.axes
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert sorted(labels) == ["pageable", "pinned"] and "SIMULATED" in figure.texts[0].get_text()
    rows = run.to_pandas().query("direction == 'h2d' and memory == 'pinned'")
    curve = axes.lines[labels.index("pinned")]
    assert list(curve.get_xdata()) == [1024, 2048, 4096, 8192]
    assert list(curve.get_ydata()) == pytest.approx(list(rows.bytes_per_second / 1e9))
    bars = run.plot(bytes="8KiB", memory="pinned", direction="h2d").axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx([curve.get_ydata()[-1]])
    for where, said in [({"colour": 1}, "no column 'colour'"), ({"gpu": 5}, "no measurement")]:
        with pytest.raises(gpuferry.InputError, match=said):
            run.plot(**where)


def test_a_group_names_a_missing_label_and_keeps_simulated_figures_apart():
    run = simulated(QUICK)
    runs = gpuferry.Runs(
        map(loaded, [run, run | {"simulated": False}, simulated(QUICK, "--label=k=v")])
    )
    labels = [text.get_text() for text in runs.plot(by="label_k").axes[0].get_yticklabels()]
    assert labels == ["no label_k, simulated", "no label_k", "v, simulated"]


@pytest.mark.parametrize("what", ["check", "topology", *gpuferry._spec.RECIPES])
def test_every_recipe_plots_itself_with_few_curves_in_a_panel(what):
    figure = loaded(simulated("run", what)).plot()
    assert all(0 < len(axes.lines) <= 10 or 0 < len(axes.patches) <= 30 for axes in figure.axes)


def test_a_missing_extra_is_named(monkeypatch):
    run = loaded(simulated())
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "<table>" in run._repr_html_()
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        run.to_pandas()


def labels_of(figure):
    return [text.get_text() for text in figure.axes[0].get_yticklabels()]


def test_advise_is_a_bar_for_each_strategy_with_the_fastest_first():
    figure = loaded(simulated("advise --in=200MB --out=50MB --kernel=8ms")).plot()
    strategies = [label.partition(",")[0] for label in labels_of(figure)]
    assert len(set(strategies)) == len(strategies) > 4 and strategies[-1] == "pageable"
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert widths == sorted(widths)


def test_a_curve_over_streams_has_the_serial_baseline():
    run = loaded(simulated("run overlap --streams=1,2,4 --strategy=pinned,streams"))
    (axes,) = run.plot().axes
    assert [text.get_text() for text in axes.get_legend().get_texts()] == [
        "streams",
        "serial pinned",
    ]
    (serial,) = run.to_pandas().query("strategy == 'pinned'").median_seconds
    assert axes.lines[1].get_ydata()[0] == pytest.approx(1e3 * serial)


def test_a_curve_over_chunks_has_the_serial_times_and_the_ideal():
    (axes,) = loaded(simulated("run overlap --chunks=1..8 --kernel=3ms")).plot().axes
    assert axes.get_xlabel() == "chunks"
    assert [len(line.get_xdata()) for line in axes.lines] == [4] * 5
    labels = {text.get_text() for text in axes.get_legend().get_texts()}
    assert {"serial pinned", "serial pageable", "ideal"} < labels


def test_a_check_and_a_fleet_fit_a_screen_and_name_the_bad_one():
    bad = Client("--simulate=h100,gpus=8,slow=3").json("check", status=1)
    figure = loaded(bad).plot()
    assert labels_of(figure)[2:4] == ["GPU 2: pass", "GPU 3: fail, slower-than-siblings"]
    good = simulated("check")
    runs = [loaded(good | {"target": f"node{i}"}) for i in range(60)]
    fleet = gpuferry.Runs([*runs, loaded(bad | {"target": "odd"})]).plot()
    assert labels_of(fleet)[0].startswith("odd: fail") and labels_of(fleet)[-1] == "37 more: pass"
    assert max(figure.get_figheight(), fleet.get_figheight()) < 9
