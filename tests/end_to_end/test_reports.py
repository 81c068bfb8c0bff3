"""Every kind of report, opened in Chromium."""

import json
from contextlib import closing

import pytest
from browser import Browser
from programs import QUICK, Client

HTML = '<img src=x onerror="alert(1)"></table>&amp;'
DRAWN = """[...document.querySelectorAll('[data-series]')]
    .filter(shape => shape.getBoundingClientRect().width > 0).map(shape => shape.dataset.series)"""
# A command, the series that it draws, and something that its page says.
RUNS = [
    ("run transfer --sizes 4KiB..64MiB", {"pinned", "pageable"}, "PCIe 3 x16 limit"),
    (
        "run overlap --sizes 64KiB --strategy pinned,lanes,mapped",
        {"pinned", "lanes", "mapped"},
        "Timeline",
    ),
    (
        "run offload --elements 1k..16k --strategy cpu-all,pinned",
        {"cpu-all", "pinned"},
        "Break-even",
    ),
    ("run file --size 8MB --passes 1,4", {"mapped", "registered", "chunked"}, "Time by passes"),
    ("run topology", set(), "from GPU to GPU"),
    ("advise --in 8MB --out 2MB --kernel 1ms", set(), "cuda"),
    ("check", set(), "should give"),
]


@pytest.fixture
def browser(tmp_path):
    with closing(Browser(tmp_path)) as opened:
        yield opened


def text_of(browser, path):
    assert browser.open(path) == ([], [])
    assert browser.evaluate("document.querySelector('h2').innerText") == "Findings"
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
    text = browser.evaluate("document.body.textContent")
    assert HTML in text and "SIMULATED" in text
    return text


def test_each_kind_of_run_is_drawn_offline_in_light_and_dark(browser, daemon, home):
    client = daemon("v100,gpus=2,switch=2", f"--label=note={HTML}").client
    for number, (words, series, phrase) in enumerate(RUNS):
        client(words)
        client("report last -o", f"{number}.html")
        assert phrase in text_of(browser, home / f"{number}.html")
        assert set(browser.evaluate(DRAWN)) == series, words
    colours = set()
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        colours.add(browser.evaluate("getComputedStyle(document.body).color"))
    assert len(colours) == 2


def test_a_comparison_and_a_fleet_are_drawn(browser, daemon, home):
    (home / "saved").mkdir()
    for i, scale in enumerate([1, 1, 1, 1, 0.5]):
        client = daemon(f"v100,seed={i},scale={scale}", f"--host-name={i}{HTML}").client
        (home / f"saved/{i}.json").write_text(
            client(QUICK, "--sizes=16MiB..64MiB", "--format=json").stdout
        )
    Client()("report saved/0.json saved/4.json -o change.html")
    assert "Regression" in text_of(browser, home / "change.html")
    assert set(browser.evaluate(DRAWN)) == {"pinned before", "pinned after"}
    Client()("report saved -o fleet.html")
    assert f"4{HTML} is an outlier" in text_of(browser, home / "fleet.html")
    hovers = browser.evaluate(
        "[...document.querySelectorAll('.mark title')].map(t => t.textContent)"
    )
    assert sum(hover.endswith("GB/s") for hover in hovers) == 5
    assert "overwritten" in Client()("report saved/0.json -o saved/0.json", status=2).stderr


def test_the_browser_would_notice_a_request_and_an_error(browser, home):
    (home / "bad.html").write_text("<img src=absent.png><script>absent()</script>")
    asked, said = browser.open(home / "bad.html")
    assert asked and said


def test_a_timeline_exports_as_a_chrome_trace():
    client = Client("--simulate", "v100")
    client("run overlap --sizes 64KiB --jobs 5 --strategy lanes")
    events = json.loads(client("report last --trace -").stdout)["traceEvents"]
    spans = [(e["cat"], e["name"]) for e in events if e["ph"] == "X" and e["dur"] > 0]
    assert len(set(spans)) == 15
