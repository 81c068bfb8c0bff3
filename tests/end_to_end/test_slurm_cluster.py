"""deploy/slurm/epilog.sh under real Slurm."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from programs import tool, wait_for
from slurm_cluster import SlurmCluster, SlurmNode, job_state

GOOD, BAD = "v100", "v100,width=4"
# No node's first drain goes through until all four have found room for theirs.
RACE = """#!/bin/sh
touch {home}/arrived-$SLURMD_NODENAME
until [ $(ls {home}/arrived-* | wc -l) = 4 ]; do sleep 0.05; done
exec {scontrol} "$@"
"""
pytestmark = pytest.mark.slow


@pytest.fixture
def start(home, daemon, background):
    return lambda *machines, **named: SlurmCluster(home, daemon, background, *machines, **named)


def test_a_verdict_on_every_node_at_once_drains_one_of_four(start, daemon, home):
    cluster = start(*[BAD] * 4)
    cluster.write_script("bin/scontrol", RACE.format(home=home, scontrol=tool("scontrol")))
    nodes = cluster.nodes
    for node in nodes:
        node.server.client("health --refresh --timeout 2m", status=1)

    def drained_by_a_race():
        with ThreadPoolExecutor() as pool:
            list(pool.map(SlurmNode.health_check, nodes))
        return [node for node in nodes if node.is_drained()]

    (first,) = wait_for(drained_by_a_race)
    held_back = next(node for node in nodes if node is not first)
    assert held_back.name in (home / "syslog").read_text()
    job = held_back.submit()
    wait_for(lambda: not job_state(job))
    assert not held_back.is_drained()

    first.use(daemon(GOOD))
    first.server.client("check")
    first.health_check()
    held_back.health_check()
    assert [node for node in nodes if node.is_drained()] == [held_back]
