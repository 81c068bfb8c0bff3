"""Every kind of report, opened in Chromium."""

import json
from contextlib import closing

import pytest
from browser import Browser
from made_traces import RECORDED
from programs import Client, finding, unwrapped

HTML = '<img src=x onerror="alert(1)"></table>&amp;'
SWEEP = "run transfer --sizes 16MiB..64MiB --memory pinned --direction h2d"
DRAWN = """[...document.querySelectorAll('[data-series]')]
    .filter(shape => shape.getBoundingClientRect().width > 0).map(shape => shape.dataset.series)"""
# A command, the series that it draws, and a word from a part that only its page has.
RUNS = [
    ("run transfer --sizes 4KiB..64MiB", {"pinned", "pageable"}, "x16 limit"),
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
    ("run file --size 8MB --passes 1,4", {"mapped", "registered", "chunked"}, "by passes"),
    ("run topology", set(), "GPU to GPU"),
    ("advise --in 8MB --out 2MB --kernel 1ms", set(), "cuda"),
    (
        f"run replay --what-if --trace {RECORDED}/blur.json.gz",
        {"unchanged", "gpuferry accelerate", "pin and reuse"},
        "Timeline",
    ),
    ("check", set(), "7.48"),
]


@pytest.fixture
def browser(tmp_path):
    with closing(Browser(tmp_path)) as opened:
        yield opened


def text_of(browser, path):
    assert browser.open(path) == ([], [])
    assert "answer" in browser.evaluate("document.querySelector('.answer, h2, table').className")
    assert browser.overprinted() == []
    assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
    text = browser.evaluate("document.body.textContent")
    assert HTML in text and "SIMULATED" in text
    return text


def test_each_kind_of_run_is_drawn_offline_in_light_and_dark(browser, daemon, home):
    client = daemon("v100,gpus=2,switch=2", f"--label=note={HTML}").client
    for number, (words, series, part) in enumerate(RUNS):
        answer = finding(client.json(words), "answer")["message"]
        client("report last -o", f"{number}.html")
        text = text_of(browser, home / f"{number}.html")
        assert answer in text and part in text
        assert set(browser.evaluate(DRAWN)) == series, words
    colours = set()
    for scheme in ("light", "dark"):
        browser.prefer(scheme)
        colours.add(browser.evaluate("getComputedStyle(document.body).color"))
    assert len(colours) == 2


def save_fleet(daemon, folder, scales):
    """Returns the last host's client."""
    folder.mkdir()
    for i, scale in enumerate(scales):
        names = [f"--host-name={i}{HTML}", f"--label=zone={i % 2}{HTML}"]
        client = daemon(f"v100,seed={i},scale={scale}", *names).client
        (folder / f"{i}.json").write_text(client(SWEEP, "--format=json").stdout)
    return client


def answer_of(words):
    """The first sentence that the command prints, which its report has too."""
    text = unwrapped(Client()(words, status=1).stdout)
    return text.removeprefix("SIMULATED: ").partition(". ")[0]


def test_a_comparison_a_fleet_and_a_fleets_change_are_drawn(browser, daemon, home):
    save_fleet(daemon, home / "before", [1] * 8)
    save_fleet(daemon, home / "saved", [1] * 5 + [0.5] * 3)
    Client()("report saved/0.json saved/7.json -o change.html")
    assert answer_of("compare saved/0.json saved/7.json") in text_of(browser, home / "change.html")
    assert set(browser.evaluate(DRAWN)) == {"pinned before", "pinned after"}

    Client()("report saved -o fleet.html")
    assert answer_of("fleet compare saved") in text_of(browser, home / "fleet.html")
    labels = browser.evaluate("[...document.querySelectorAll('text')].map(t => t.textContent)")
    assert {f"{i}{HTML}" for i in (5, 6, 7)} <= set(labels)
    Client()("report saved --group-by zone -o zones.html")
    text_of(browser, home / "zones.html")
    assert set(browser.evaluate(DRAWN)) == {f"0{HTML}", f"1{HTML}"}

    Client()("report before saved -o fleets.html")
    assert answer_of("compare before saved") in text_of(browser, home / "fleets.html")
    Client()("report before saved --fleet -o both.html")
    assert answer_of("fleet compare before saved") in text_of(browser, home / "both.html")
    assert "overwritten" in Client()("report saved/0.json -o saved/0.json", status=2).stderr


def test_a_nodes_report_has_its_identity_path_history_and_nameless_peers(browser, daemon, home):
    (home / "peers").mkdir()
    for i in range(4):
        peer = daemon(f"h100,seed={i + 10}", f"--host-name=peer{i}").client
        (home / f"peers/{i}.json").write_text(peer("check --format json").stdout)
    for keys in ("", ",uplink=5x4,best-uplink=5x16"):
        node = daemon(f"h100,gpus=2{keys}", f"--host-name={HTML}", folder=home / "node")
        checked = node.client("check --format json", status=None).stdout
        if not keys:
            # Its own earlier run is no peer.
            (home / "peers/own.json").write_text(checked)
            earlier = json.loads(checked)["id"]
            node.stop()
    node.client("report last --peers peers -o node.html")
    text = text_of(browser, home / "node.html")
    for gpu in json.loads(checked)["environment"]["devices"]:
        assert gpu["uuid"] in text and gpu["pci_bus_id"] in text and gpu["path"][-1]["port"] in text
    assert "PCIe 5 x4" in text and earlier in text and "peer0" not in text
    assert "4 other nodes" in text
    assert set(browser.evaluate(DRAWN)) == {"GPU 0", "GPU 1"}

    (home / "run.json").write_text(checked)
    (home / "history.json").write_text(node.client("history --format json").stdout, "utf-16")
    assert earlier not in Client()("report run.json -o -").stdout
    assert earlier in Client()("report run.json --history history.json -o -").stdout
    for words, error in [
        ("peers/0.json --history history.json -o -", "--history"),
        ("run.json --history history.json -o history.json", "overwritten"),
        ("run.json --peers peers/own.json -o -", "--peers"),
        ("peers --peers peers -o -", "--peers"),
    ]:
        assert error in Client()(f"report {words}", status=2).stderr


def test_the_browser_would_notice_a_request_an_error_and_overprinting(browser, home):
    labels = "<svg><text y=20>one</text><text x=5 y=25>two</text></svg>"
    (home / "bad.html").write_text(f"<img src=absent.png><script>absent()</script>{labels}")
    asked, said = browser.open(home / "bad.html")
    assert asked and said and browser.overprinted() == [["one", "two"]]


def test_a_timeline_exports_as_a_chrome_trace():
    client = Client("--simulate", "v100")
    client("run overlap --sizes 64KiB --jobs 5 --strategy lanes")
    events = json.loads(client("report last --trace -").stdout)["traceEvents"]
    spans = [(e["cat"], e["name"]) for e in events if e["ph"] == "X" and e["dur"] > 0]
    assert len(set(spans)) == 15
