"""A comparison says "no regression" only when it has seen that, and counts each machine once."""

import json
from itertools import takewhile
from pathlib import Path

import pytest
from golden import assert_golden
from programs import Client, unwrapped

client = Client()


def save(folder, *machines):
    Path(folder).mkdir()
    for number, machine in enumerate(machines):
        run = Client(f"--simulate={machine},seed={number + 1}").json("check", status=None)
        Path(f"{folder}/{number}.json").write_text(json.dumps(run | {"target": f"n{number}"}))


def answer(words, status):
    """What comes before the first table or list."""
    paragraphs = client(words, status=status).stdout.split("\n\n")
    return "\n\n".join(takewhile(lambda text: "\n  " not in text, paragraphs)) + "\n"


def test_a_repaired_gpu_does_not_hide_a_loss_that_all_hosts_share():
    machine = "h100,gpus=8"
    save("before", f"{machine},slow=1,slow-scale=0.5", *[machine] * 5)
    save("after", *[f"{machine},scale=0.94"] * 6)
    change = client.json("compare before after", status=1)
    assert {row["hosts"] for row in change["groups"] if row["regression"]} == {6}
    (repaired,) = change["repaired"]
    assert (repaired["node"], repaired["gpus"]) == ("n0", "1")
    assert_golden("answer-repaired", answer("compare before after", status=1))


@pytest.mark.parametrize(
    ("name", "model", "fleet_loss", "host_loss", "outcome", "status"),
    [
        ("large-drop", "v100", "pageable=0.3", "pageable=0.3", "INCONCLUSIVE", 4),
        ("unproven-loss", "h100", "scale=0.95", "scale=0.935", "INCONCLUSIVE", 4),
        ("drop-within-noise", "v100", "pageable=0.5", "pageable=0.5", "SAME", 0),
    ],
)
def test_a_loss_that_is_not_proven_is_named_and_is_no_regression(
    name, model, fleet_loss, host_loss, outcome, status
):
    save("before", model, model)
    save("after", *[f"{model},{fleet_loss}"] * 2)
    save("host", f"{model},{host_loss}")
    answers = []
    for sides, rows in (("before after", "groups"), ("before/0.json host/0.json", "cases")):
        compared = client.json(f"compare {sides}", status=status)
        outcomes = {row["outcome"].removeprefix("OUTCOME_") for row in compared[rows]}
        assert not compared["regression"] and outcomes == {outcome, "SAME"}
        assert ("hosts_to_settle" in compared) == (outcome == "INCONCLUSIVE")
        answers.append(answer(f"compare {sides}", status))
    assert_golden(f"answer-{name}", "\n".join(answers))


@pytest.mark.parametrize("ending", ["", "/0.json"])
@pytest.mark.parametrize("command", ["compare", "report -o page.html"])
def test_a_loss_is_not_read_backwards_as_a_gain(command, ending):
    save("before", "v100")
    save("after", "v100,scale=0.8")
    backwards = f"{command} after{ending} before{ending}"
    assert "--any-order" in client(backwards, status=2).stderr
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
    assert "gpuferry compare" in unwrapped(client("fleet compare before after", status=1).stdout)


@pytest.mark.parametrize("command", ["check", "devices", "history", "baseline"])
def test_a_machine_under_two_addresses_is_one_node(daemon, command):
    server, other = daemon(listen="unix:daemon.sock"), daemon()
    Path("alias.sock").symlink_to("daemon.sock")
    for each in (server, other):
        each.client("check")
    hosts = "\n".join([server.address, "unix:alias.sock", other.address])
    assert len(client.json(f"fleet {command} --hosts -", input=hosts)["rows"]) == 2


@pytest.mark.slow
def test_each_host_may_have_a_group_and_a_model_of_its_own():
    check = Client("--simulate=v100")("check --label rack=@ --format=json").stdout
    Path("saved").mkdir()
    for number in range(2000):
        text = check.replace("@", str(number)).replace("V100", f"V{number}")
        Path(f"saved/{number}.json").write_text(text.replace("GPU-", f"GPU-{number}"))
    for flags in ("", "--group-by rack"):
        (ranking,) = client.json(f"fleet compare saved {flags}")["rankings"]
        assert len(ranking["standings"]) == 2000
        assert "2000 nodes" in client(f"report saved -o - {flags}").stdout
