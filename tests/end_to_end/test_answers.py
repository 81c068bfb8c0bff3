"""Each command's answer comes first, and its default output is short."""

import pytest
from golden import assert_golden
from programs import Client, finding

# Each recipe, and what an answer to its question has to say.
RECIPES = {
    "pinned-vs-pageable": "pinned memory beats pageable from",
    "matmul-overlap": "zero-copy (mapped) is",
    "vector-add": "worth it",
    "heat": "paid for after",
    "elementwise": "too little data",
    "big-file": "chunked is fastest",
    "small-copies": "packing beats one by one up to",
}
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
    answer = finding(client.json("runs show last"), "answer")["message"]
    assert RECIPES[recipe] in answer
    assert " ".join(text.splitlines()[:3]).startswith(f"SIMULATED: {answer}")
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


def test_a_run_that_failed_does_not_open_with_good_news(daemon):
    for fault, opening in [("corrupt", "wrong data"), ("crash", "failed")]:
        text = daemon(f"v100,fault={fault}").client("check", status=4).stdout
        assert opening in text.splitlines()[0] and "pass" not in text


def test_copies_that_never_pay_are_said_not_to():
    words = "run offload --workload heat --elements 64 --iterations 1,4"
    assert "copies are not paid for within 4 steps" in Client("--simulate", "v100")(words).stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("run pinned-vs-pageable --sizes 3MB,12MB", "from 3 MB or less"),
        ("run offload --workload heat --iterations 1000,2000", "1000 steps or fewer"),
    ],
)
def test_a_win_at_the_first_point_may_have_begun_before_it(words, said):
    assert said in finding(Client("--simulate=v100").json(words), "answer")["message"]


@pytest.mark.parametrize(
    "words", ["check", "run topology", "run transfer --memory pinned --sizes 64MiB"]
)
def test_an_answer_names_the_kind_of_copy_that_it_quotes(words):
    assert "pinned" in finding(Client("--simulate=v100").json(words), "answer")["message"]
