"""Wrong data keeps a node out of real Slurm and Kubernetes until an operator clears it."""

import pytest
from chart_cluster import GOOD
from programs import Client, run, stop, wait_for
from slurm_cluster import SlurmCluster, job_state
from test_kubernetes import CORDONING, api, install  # noqa: F401
from test_local_callers import User, others  # noqa: F401

# Only in the daemon's first run, so every later check passes.
CORRUPT = "v100,fault=corrupt"
# Slurm runs no job for a user without an account.
NOBODY = 65534
REFUSED = 3
pytestmark = [pytest.mark.xdist_group("kubernetes"), pytest.mark.slow]


def assert_cannot_change_health(user, operator):
    bad_run = operator.json("health", status=1)["gpus"][0]["run_id"]
    good_run = operator.json("check", status=None)["id"]
    for words in (
        "health --clear",
        "health --clear --gpu 0",
        f"runs delete {bad_run}",
        f"runs baseline {bad_run}",
        f"runs baseline {good_run}",
    ):
        user(words, status=REFUSED)
    for words in ("check", "check", "check --min-h2d 1MB/s --min-d2h 1MB/s", "health --refresh"):
        user(words, status=None)
        (gpu,) = operator.json("health", status=1)["gpus"]
        assert (gpu["cause"], gpu["verdict"]) == ("CAUSE_WRONG_DATA", "VERDICT_PASS")
    return bad_run


def test_slurm(home, daemon, background, others):  # noqa: F811
    (node,) = SlurmCluster(home, daemon, background, CORRUPT, interval=1).nodes
    operator, user = node.server.client, User(NOBODY, node.server.address)
    later = node.submit(f"until [ -e {home}/go ]; do sleep 0.1; done", user.prefix)
    wait_for(lambda: job_state(later) == "RUNNING")
    node.submit("true", user.prefix)
    wait_for(node.is_drained)
    assert operator("health", status=1).stdout.strip() in node.field("Reason")
    waiting = node.submit("true", user.prefix)

    def assert_still_out():
        node.health_check()
        assert node.is_drained() and job_state(waiting) == "PENDING"

    (home / "go").touch()
    wait_for(lambda: not job_state(later))
    (passed,) = operator.json(f"runs list --label after-job={later}")["runs"]
    assert passed["state"] == "RUN_STATE_SUCCEEDED"
    assert_still_out()

    bad_run = assert_cannot_change_health(user, operator)
    assert len(operator.json("runs list")["runs"]) > 5, "the user's checks did run"
    run(*user.prefix, "scontrol", "update", f"NodeName={node.name}", "State=RESUME", status=1)
    assert_still_out()

    operator("runs delete", bad_run)
    node.server.stop()
    assert_still_out()
    node.use(daemon(GOOD, folder=node.server.folder))
    operator = node.server.client
    operator("health --refresh --timeout 2m", status=1)
    assert_still_out()

    operator("health --clear")
    operator("health", status=3)
    assert_still_out()
    operator("check")
    wait_for(lambda: not job_state(waiting))
    assert node.field("Reason") == "none" and not node.is_drained()


def test_kubernetes(install, home):  # noqa: F811
    (node,) = install(*CORDONING).add_nodes(CORRUPT)
    # As under kubectl exec, with the container's own variables.
    operator = node.server.client
    node.start_agent()
    operator("check", status=4)
    wait_for(node.is_cordoned)
    assert node.conditions()["GPUUnfit"]["reason"] == "WrongData"

    def assert_still_out():
        """Once a new agent has read the health."""
        stop(node.agent)
        node.start_agent()
        node.wait_for_condition("True")
        assert node.is_cordoned() and "Untainted" not in [event[1] for event in node.events()]

    (home / "guess").write_text("not-the-token-of-this-daemon\n")
    for token in ("guess", "secret/read-only-token"):
        user = Client("--server", node.server.address, "--token-file", home / token)
        bad_run = assert_cannot_change_health(user, operator)
    assert_still_out()

    operator("runs delete", bad_run)
    node.repair()
    assert_still_out()
    node.cordon(False)
    wait_for(node.is_cordoned)

    operator("health --clear")
    wait_for(lambda: node.conditions()["GPUUnfit"]["status"] == "Unknown")
    assert node.is_cordoned()
    operator("check")
    node.wait_for_event("Untainted")
    assert not node.is_cordoned() and not node.is_labelled()
