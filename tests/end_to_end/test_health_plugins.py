"""The configs for NHC and node-problem-detector, each called as its program would call it."""

import json
import os
import shutil

import pytest
from programs import BIN, ROOT, run, tool
from test_slurm_epilog import Node, others

NHC = ROOT / "deploy/nhc"
MONITOR = json.loads((ROOT / "deploy/node-problem-detector/gpuferry-monitor.json").read_text())
# As in NHC, the check and the commands that mark the node go through eval.
FAKE_NHC = """
    offline() { printf 'offline with %s words: %s\\n' $# "$1"; }
    die() { eval offline "'$2'"; exit "$1"; }
    log() { echo "$*" >&2; }
    ONLINE_NODE='echo online'
    source "$1"
    eval "$2" && eval "$ONLINE_NODE"
"""


def nhc(status):
    (line,) = [x for x in (NHC / "nhc.conf").read_text().splitlines() if not x.startswith("#")]
    check = line.partition("||")[2]
    return run(tool("bash"), "-c", FAKE_NHC, "nhc", NHC / "gpuferry.nhc", check, status=status)


@pytest.fixture
def checked(daemon):
    """Starts a daemon that has confirmed its verdict, and makes it the client's default."""

    def start(machine):
        server = daemon(machine)
        server.client("health --refresh", status=None)
        os.environ.update(GPUFERRY_SERVER=server.address, GPUFERRY_FORMAT="json")
        os.environ["PATH"] = f"{BIN}:{os.environ['PATH']}"
        return server

    return start


def test_nhc_fails_with_the_line_and_passes_a_fit_node(checked):
    line = checked("v100,scale=0.3").client("health --format=table", status=1).stdout
    assert nhc(1).stdout == "offline with 1 words: gpuferry: " + line.replace("'", "")
    checked("v100")
    assert nhc(0).stdout == "online\n"


def test_nhc_keeps_to_slurms_cap(home):
    node = Node(home)
    node.fake("gpuferry", "echo unfit; exit 1")
    shutil.copytree(ROOT / "deploy/slurm", home / "share/gpuferry/slurm")
    (home / "slurm.env").write_text(node.settings)
    os.environ.update(NHC_RM="slurm", SLURMD_NODENAME="node7", PATH=f"{home}/bin:/usr/bin:/bin")
    os.environ["GPUFERRY_SLURM_SETTINGS"] = f"{home}/slurm.env"
    assert nhc(1).stdout.startswith("offline")
    (home / "others").write_text(others(ours=1))
    done = nhc(0)
    assert done.stdout == "" and "MAX_DRAINED_PERCENT" in done.stderr


def test_nhc_neither_fails_nor_resumes_a_node_whose_daemon_is_stopped(checked):
    checked("v100,scale=0.3").stop()
    done = nhc(0)
    assert done.stdout == "" and "gpuferry: unknown" in done.stderr


@pytest.mark.parametrize(
    ("script", "status", "said"),
    [
        ("""echo "unfit: see 'a; b'"; exit 1""", 1, "gpuferry: unfit: see a; b\n"),
        ("echo 'version GLIBC_2.34 not found' >&2; exit 1", 0, ""),
    ],
)
def test_nhc_takes_only_our_line_for_a_verdict_and_keeps_it_text(home, script, status, said):
    (home / "gpuferry").write_text(f"#!/bin/sh\n{script}\n")
    (home / "gpuferry").chmod(0o755)
    os.environ["PATH"] = f"{home}:{os.environ['PATH']}"
    assert nhc(status).stdout.removeprefix("offline with 1 words: ") == said


def test_the_monitors_rule_gives_each_status_with_a_whole_message(checked):
    (rule,) = MONITOR["rules"]

    def message(status):
        said = run(BIN / os.path.basename(rule["path"]), *rule["args"], status=status).stdout
        assert len(said.strip().encode()) <= MONITOR["pluginConfig"]["max_output_length"]
        return said

    # node-problem-detector reads 0 as False, 1 as True, and any other status as Unknown.
    checked("v100")
    assert message(0).startswith("fit")
    server = checked("v100,gpus=8,scale=0.3")
    assert message(1).startswith("unfit")
    server.stop()
    assert message(3).startswith("unknown")


def test_the_monitor_names_its_condition_as_the_charts_agent_does():
    (condition,), (rule,) = MONITOR["conditions"], MONITOR["rules"]
    agent = "".join(path.read_text() for path in ROOT.glob("client/kubernetes/agent.*"))
    assert f'"{condition["type"]}"' in agent and f'"{condition["reason"]}"' in agent
    assert (rule["type"], rule["condition"]) == ("permanent", condition["type"])
