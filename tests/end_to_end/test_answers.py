"""Each command's answer comes first, and its default output is short."""

import json

import pytest
from golden import assert_golden, opening
from programs import Client, finding, unwrapped, values

RECIPES = (
    "pinned-vs-pageable matmul-overlap vector-add heat elementwise big-file small-copies".split()
)
EIGHT = "v100,gpus=8,switch=2"
OUTPUTS = {
    "check": ("h100", "check"),
    "check-slow-gpu": (f"{EIGHT},slow=3,slow-scale=0.5", "check"),
    "topology": (EIGHT, "run topology"),
    "devices": (EIGHT, "devices"),
    "advise": ("v100", "advise --in 200MB --out 50MB --kernel 8ms --repeats 100"),
}


def widest(text):
    return max(map(len, text.splitlines()))


def test_every_recipe_is_covered():
    assert {each["name"] for each in Client().json("recipes")["recipes"]} == set(RECIPES)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_opens_with_its_stored_answer_and_fits_sixty_lines(daemon, monkeypatch, recipe):
    client = daemon("h100", "--host-name=node").client
    text = client("run", recipe).stdout
    assert_golden(recipe, text)
    stored = client.json("runs show last")
    assert stored["measurements"] and all(m["verified"] for m in stored["measurements"])
    assert finding(stored, "answer")["message"] in unwrapped("\n".join(text.splitlines()[:3]))
    assert ". " not in finding(stored, "answer")["message"]
    for width in (100, 80):
        monkeypatch.setenv("COLUMNS", str(width))
        for flags in ("", "--plot"):
            shown = client(f"runs show last {flags}").stdout
            assert len(shown.splitlines()) <= 60 and widest(shown) <= width, shown
        whole = client("runs show last --details --plot").stdout
        assert widest(whole) <= width and "--details" not in whole


@pytest.mark.parametrize("name", OUTPUTS)
def test_the_main_outputs_are_as_they_were(daemon, name):
    machine, words = OUTPUTS[name]
    assert_golden(name, daemon(machine, "--host-name=node").client(words, status=None).stdout)


def test_a_history_is_as_it_was(daemon, home):
    for keys in ("", "", ",width=4"):
        server = daemon(f"v100{keys}", "--host-name=node", folder=home / "state")
        server.client("check", status=None)
        text = server.client("history").stdout
        server.stop()
    assert_golden("history", text)


def test_a_repeated_finding_is_said_once_and_json_keeps_one_for_each_gpu(daemon):
    client = daemon(f"{EIGHT},width=4").client
    for words in ("check", "run topology", "run transfer --gpu all --sizes 1MiB,64MiB"):
        findings = client.json(words, status=None)["findings"]
        first = findings[0]["code"]
        assert {each["gpu"] for each in findings if each["code"] == first} == set(range(8))
        for shown in (client("runs show last", status=None), client("report last -o -")):
            assert "GPUs 0-7" in shown.stdout and ": GPU 5" not in shown.stdout.split("<h2>Id")[0]
        assert len(client("runs show last", status=None).stdout.splitlines()) <= 60


def test_slow_pairs_are_one_warning_and_a_gpu_that_loses_is_not_said_to_win(daemon):
    client = daemon("h100,gpus=8,switch=8,peer-scale=0.1").client
    assert client("run topology").stdout.count("warning:") == 1
    client = daemon("h100,gpus=2,scale=0.79,slow=1,slow-scale=0.93").client
    run = client.json("run offload --gpu all --elements 16M")
    assert {"gpu_worth_it", "gpu_not_worth_it"} <= {each["code"] for each in run["findings"]}
    assert "GPUs 0-1" not in finding(run, "answer")["message"]


def test_lost_gpus_share_a_line_that_has_each_address(daemon, home):
    run = daemon("h100,gpus=4,lost=2").client.json("check", status=1)
    lost = json.dumps(finding(run, "gpu_lost")).replace("GPU 2", "GPU 3")
    address = finding(run, "gpu_lost")["subject"]["pci_bus_id"]
    run["findings"].append(json.loads(lost.replace(address, "0000:ff:00.0")) | {"gpu": 3})
    (home / "run.json").write_text(json.dumps(run))
    findings = Client()("report run.json -o -").stdout.split("<h2>")[1]
    assert "GPUs 2-3: " in findings and address in findings and "0000:ff:00.0" in findings


@pytest.mark.parametrize("fault", ["corrupt", "crash"])
def test_a_run_that_failed_does_not_open_with_good_news(daemon, fault):
    text = daemon(f"v100,fault={fault}").client("check", status=4).stdout
    assert_golden(f"answer-{fault}", opening(text))
    assert "pass" not in text


def test_copies_that_never_pay_have_no_break_even():
    run = Client("--simulate=v100").json(
        "run offload --workload heat --elements 64 --iterations 1,4"
    )
    assert finding(run, "no_break_even_iterations")
    assert not {"pinned_iterations", "pageable_iterations"} & set(values(run, "answer"))
    assert_golden("answer-never-paid", finding(run, "answer")["message"] + "\n")


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        # A win at the first point may have begun before it.
        (
            "first-point",
            [
                "pinned-vs-pageable --sizes 3MB,12MB",
                "offload --workload heat --iterations 32,64",
            ],
        ),
        # Each names the kind of copy that it quotes.
        ("one-rate", ["topology", "transfer --memory pinned --sizes 64MiB"]),
    ],
)
def test_an_answer_says_how_far_it_holds(daemon, name, commands):
    client = daemon().client
    answers = [finding(client.json(f"run {words}"), "answer")["message"] for words in commands]
    assert_golden(f"answer-{name}", "\n".join(answers) + "\n")
