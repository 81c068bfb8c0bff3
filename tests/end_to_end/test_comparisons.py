"""A comparison says "no regression" only when it has seen that, and counts each machine once."""

import json
from itertools import takewhile
from pathlib import Path

import pytest
from programs import Client

client = Client()


def save(folder, *machines):
    Path(folder).mkdir()
    for number, machine in enumerate(machines):
        run = Client(f"--simulate={machine},seed={number + 1}").json("check", status=None)
        Path(f"{folder}/{number}.json").write_text(json.dumps(run | {"target": f"n{number}"}))


def answer(words, status):
    """What comes before the first table or list."""
    paragraphs = client(words, status=status).stdout.split("\n\n")
    return " ".join(" ".join(takewhile(lambda text: "\n  " not in text, paragraphs)).split())


def test_a_repaired_gpu_does_not_hide_a_loss_that_all_hosts_share():
    machine = "h100,gpus=8"
    save("before", f"{machine},slow=1,slow-scale=0.5", *[machine] * 5)
    save("after", *[f"{machine},scale=0.94"] * 6)
    said = answer("compare before after", status=1)
    assert "Regression: " in said and "6 hosts lost" in said and "1 GPU got repaired" in said
    (repaired,) = client.json("compare before after", status=1)["repaired"]
    assert (repaired["node"], repaired["gpus"]) == ("n0", "1")


@pytest.mark.parametrize("sides", ["before after", "before/0.json after/0.json"])
def test_the_largest_drop_is_in_the_answer(sides):
    save("before", "v100", "v100")
    save("after", "v100,pageable=0.3", "v100,pageable=0.3")
    said = answer(f"compare {sides}", status=4)
    assert "pageable" in said and "No regression" not in said


@pytest.mark.parametrize(
    ("sides", "scale"), [("before after", 0.95), ("before/0.json after/0.json", 0.935)]
)
def test_a_loss_that_is_not_proven_has_its_own_status_and_a_next_step(sides, scale):
    save("before", "h100", "h100")
    save("after", *[f"h100,scale={scale}"] * 2)
    said = answer(f"compare {sides}", status=4)
    assert "Not enough to tell" in said and "To settle it, measure again" in said
    assert "largest drop" not in said


@pytest.mark.parametrize("sides", ["before after", "before/0.json after/0.json"])
def test_a_drop_within_a_noisy_cases_noise_is_named_and_is_no_regression(sides):
    save("before", "v100", "v100")
    save("after", "v100,pageable=0.5", "v100,pageable=0.5")
    said = answer(f"compare {sides}", status=0)
    assert "No regression" in said and "largest drop" in said and "pageable" in said


@pytest.mark.parametrize("ending", ["", "/0.json"])
@pytest.mark.parametrize("command", ["compare", "report -o page.html"])
def test_a_loss_is_not_read_backwards_as_a_gain(command, ending):
    save("before", "v100")
    save("after", "v100,scale=0.8")
    backwards = f"{command} after{ending} before{ending}"
    assert "is older than the first" in client(backwards, status=2).stderr
    client(backwards, "--any-order")


def test_a_machine_in_two_folders_is_one_node_with_its_worse_run():
    save("before", "v100,width=4", "v100")
    save("after", "v100", "v100")
    for folders in ("before after", "after before"):
        nodes = client.json(f"fleet compare {folders}", status=1)["nodes"]
        assert [(node["name"], node["state"]) for node in nodes] == [
            ("n0", "NODE_STATE_NEEDS_ACTION"),
            ("n1", "NODE_STATE_FINE"),
        ]
    said = client("fleet compare before after", status=1).stdout
    assert "gpuferry compare BEFORE AFTER" in " ".join(said.split())


@pytest.mark.parametrize("command", ["check", "devices", "history", "baseline"])
def test_a_machine_under_two_addresses_is_one_node(daemon, command):
    server, other = daemon(listen="unix:daemon.sock"), daemon()
    Path("alias.sock").symlink_to("daemon.sock")
    for each in (server, other):
        each.client("check")
    hosts = "\n".join([server.address, "unix:alias.sock", other.address])
    assert len(client.json(f"fleet {command} --hosts -", input=hosts)["rows"]) == 2


def test_each_host_may_have_a_group_and_a_model_of_its_own():
    check = Client("--simulate=v100")("check --label rack=@ --format=json").stdout
    Path("saved").mkdir()
    for number in range(2000):
        text = check.replace("@", str(number)).replace("V100", f"V{number}")
        Path(f"saved/{number}.json").write_text(text.replace("GPU-", f"GPU-{number}"))
    for flags in ("", "--group-by rack"):
        (ranking,) = client.json(f"fleet compare saved {flags}")["rankings"]
        assert len(ranking["standings"]) == 2000
        assert "A fleet of 2000 nodes" in client(f"report saved -o - {flags}").stdout
