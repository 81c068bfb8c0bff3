"""deploy/slurm/epilog.sh, with real daemons and a fake Slurm."""

import os
import shutil
import signal

import pytest
from programs import BIN, ROOT, run, wait_for

SCRIPT = ROOT / "deploy/slurm/epilog.sh"
GOOD, BAD = "v100,gpus=2", "v100,gpus=2,slow=1,slow-scale=0.3"
UTILITIES = "awk cat cksum cut find head rm sleep timeout touch uname"
NO_STEPS = "No job steps exist on this node.\n"

SINFO = """
    [ ! -e frozen ] || exec sleep 1000
    case $* in
      *--Node*) cat others; first='node7|gpu:2|' ;;
      *) echo sinfo >>calls ;;
    esac
    for partition in main debug; do printf '%s%s|' "$first" "$(cat state)"; cat reason; done
"""
SCONTROL = """
    [ "$1" != listpids ] || { echo "PID      JOBID    STEPID"; exec cat steps; }
    echo "$1 $2 $3" >>calls
    [ ! -e refusing ] || exit 1
    case $3 in
      State=DRAIN)
        echo idle+drain >state
        printf '%s\\n' "${4#Reason=}" >reason
        [ ! -e rivals ] || cat rivals >>others ;;
      State=UNDRAIN) echo idle >state; echo none >reason ;;
    esac
"""
DRAIN, UNDRAIN = (f"update NodeName=node7 State={state}" for state in ("DRAIN", "UNDRAIN"))


class Node:
    """Slurm's record of a node, in files. Only the fakes are on the script's PATH."""

    def __init__(self, home):
        self.home, self.server = home, None
        (home / "bin").mkdir()
        for name in UTILITIES.split():
            (home / "bin" / name).symlink_to(shutil.which(name))
        (home / "bin/gpuferry").symlink_to(BIN / "gpuferry")
        self.fake("sinfo", SINFO)
        self.fake("scontrol", SCONTROL)
        self.fake("logger", 'echo "$*" >>syslog')
        self.set("idle", "none")
        (home / "others").touch()
        (home / "steps").write_text(NO_STEPS)
        self.settings = f"PATH={home}/bin\nSETTLED_FILE={home}/settled\n"

    def fake(self, name, script):
        path = self.home / "bin" / name
        path.unlink(missing_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)

    def set(self, state, reason):
        (self.home / "state").write_text(f"{state}\n")
        (self.home / "reason").write_text(f"{reason}\n")

    @property
    def reason(self):
        return (self.home / "reason").read_text().rstrip("\n")

    def health_check(self, status=0, command=(SCRIPT,), **variables):
        """Returns its calls to slurmctld about this node."""
        settings, calls = self.home / "slurm.env", self.home / "calls"
        settings.write_text(f"GPUFERRY_SERVER={self.server.address}\n{self.settings}")
        calls.write_text("")
        variables |= {"SLURMD_NODENAME": "node7", "GPUFERRY_SLURM_SETTINGS": str(settings)}
        self.output = run(*command, env=variables, status=status).stdout
        return calls.read_text().splitlines()

    def epilog(self, **options):
        # No GPU has this number: it is a position in gres.conf.
        return self.health_check(SLURM_JOB_ID="17", SLURM_JOB_GPUS="5", **options)


@pytest.fixture
def node(home):
    return Node(home)


@pytest.fixture
def drained(node, daemon):
    node.server = daemon(BAD)
    assert node.epilog() == ["sinfo", DRAIN]
    return node


@pytest.fixture
def repaired(drained, daemon):
    drained.server.stop()
    drained.server = daemon(GOOD, folder=drained.server.folder)
    drained.server.client("check")
    return drained


def checks(server):
    return server.client.json("runs list --label after-job=17").get("runs", [])


def test_a_bad_gpu_drains_the_node_once_with_the_daemons_line(drained):
    line = drained.server.client("health", status=1).stdout.strip()
    assert "GPU 1" in line and drained.reason.startswith(f"gpuferry: {line} [")
    assert drained.health_check() == ["sinfo"]


def test_a_good_node_is_checked_keeps_no_worker_and_seldom_calls_slurmctld(node, daemon, home):
    node.server = daemon(GOOD, "--keep-warm=1h")
    assert node.epilog() == ["sinfo"]
    assert node.epilog() == node.health_check() == []
    assert len(checks(node.server)) == 2
    wait_for(lambda: not node.server.workers())
    os.utime(home / "settled", (0, 0))
    assert node.health_check() == ["sinfo"]


def test_only_a_gpu_jobs_epilog_measures(node, daemon):
    node.server = daemon(BAD)
    assert node.health_check() == node.health_check(SLURM_JOB_ID="17") == []
    assert not node.server.client.json("runs list").get("runs")


def test_a_node_that_was_fit_is_drained_and_then_resumed(node, daemon):
    for machine, calls in ((GOOD, []), (BAD, [DRAIN]), (GOOD, [UNDRAIN])):
        node.server = daemon(machine)
        assert node.epilog() == ["sinfo", *calls]


def test_a_repaired_node_is_resumed_after_scontrol_reboot_too(repaired):
    repaired.set("idle+drain", f"{repaired.reason} : reboot issued")
    assert repaired.health_check() == ["sinfo", UNDRAIN]
    assert repaired.health_check() == []


def test_only_our_own_untouched_drain_is_resumed(repaired, home):
    ours = repaired.reason
    edits = ("new fans", "none", "NHC: disk", f"{ours} keep", ours.replace("GPU 1", "see me"))
    states = ("down+drain", "idle+drain+fail", "mixed+drain+reboot_requested")
    for record in [("idle+drain", edit) for edit in edits] + [(state, ours) for state in states]:
        (home / "settled").unlink(missing_ok=True)
        repaired.set(*record)
        assert repaired.health_check() == ["sinfo"], record


def test_a_refused_resume_is_tried_again(repaired, home):
    (home / "refusing").touch()
    assert repaired.health_check() == repaired.health_check() == ["sinfo", UNDRAIN]


def test_anothers_reason_is_never_lost(drained):
    ours = drained.reason
    for record in (("idle+drain", "new fans"), ("down", "Not responding"), ("idle+fail", "psu")):
        drained.set(*record)
        assert drained.health_check() == ["sinfo"], record
    drained.set("mixed+reboot_requested", "new kernel")
    assert drained.health_check() == ["sinfo", DRAIN]
    assert drained.reason == f"new kernel : {ours}"


def others(**counts):
    """sinfo's rows for other nodes, each in two partitions."""
    kinds = {
        "idle": "gpu:a100:8(S:0-1)|idle|none",
        "cpu": "(null)|idle|none",
        "ours": "nic:1,gpu:8|mixed+drain|gpuferry: unfit [0000]",
        "nhc": "gpu:8|idle+drain|NHC: gpuferry: unfit",
        "theirs": "gpu:8|idle+drain|new fans",
    }
    return 2 * "".join(f"{k}{n}|{kinds[k]}\n" for k, count in counts.items() for n in range(count))


@pytest.mark.parametrize(
    ("percent", "cluster", "drains"),
    [
        ("", others(idle=3), True),
        ("", others(idle=2, ours=1), False),
        ("", others(idle=2, theirs=1), True),
        ("", others(idle=8, ours=1), True),
        ("", others(idle=7, ours=1, cpu=50), False),
        ("", others(idle=7, ours=1, nhc=1), False),
        ("50%", others(idle=2, ours=1), True),
        ("100", others(ours=3), True),
        ("half", others(idle=2, ours=1), False),
    ],
    ids=range(9),
)
def test_the_cap_is_a_share_of_the_gpu_nodes_and_at_least_one(
    drained, home, percent, cluster, drains
):
    drained.set("idle", "none")
    (home / "others").write_text(cluster)
    drained.settings += f"MAX_DRAINED_PERCENT={percent}\n"
    assert drained.epilog() == ["sinfo", DRAIN][: 1 + drains]
    assert (home / "syslog").exists() != drains


def test_a_node_that_loses_the_race_for_the_last_place_steps_back(drained, home):
    drained.set("idle", "none")
    (home / "rivals").write_text(others(ours=1))
    assert drained.epilog() == ["sinfo", DRAIN, "sinfo", UNDRAIN]


def test_a_drained_node_stays_out_over_the_cap(drained, home):
    (home / "others").write_text(others(ours=3))
    drained.fake("gpuferry", "echo unfit: another cause; exit 1")
    assert drained.health_check() == ["sinfo", DRAIN]


def test_a_stopped_daemon_neither_drains_nor_resumes(drained):
    drained.server.stop()
    assert drained.epilog() == drained.health_check() == []


def test_a_frozen_daemon_or_a_busy_gpu_drains_nothing(node, daemon):
    node.server = daemon("v100,scale=0.3,busy=0")
    assert node.epilog() == []
    node.server.process.send_signal(signal.SIGSTOP)
    assert node.epilog() == []


@pytest.mark.parametrize("fault", ["missing", "refusing", "frozen"])
def test_the_epilog_fails_if_it_cannot_drain_and_only_then(node, daemon, home, fault):
    (home / fault).touch()
    if fault == "missing":
        (home / "bin/scontrol").unlink()
        (home / "bin/sinfo").unlink()
    node.settings += "SLURM_SECONDS=1\n" if fault == "frozen" else ""
    node.server = daemon(GOOD)
    node.epilog()
    node.server = daemon(BAD)
    node.epilog(status=1)
    assert "GPU 1" in node.output and node.reason == "none"


def test_an_exclusive_gpu_is_checked_only_with_no_other_job_on_the_node(node, daemon, home):
    node.server = daemon("v100,exclusive=1")
    own, other = "40 17 extern 0 0\n", "41 170 batch 0 0\n"
    for steps, total in ((own + other, 0), ("error: no spool\n", 0), ("", 0), (own, 1)):
        (home / "steps").write_text(steps)
        node.epilog()
        assert len(checks(node.server)) == total, steps
    (home / "steps").write_text(NO_STEPS)
    node.epilog()
    assert len(checks(node.server)) == 2


def test_the_settings_give_a_token_and_survive_mistakes(node, daemon, home):
    (home / "token").write_text("a-long-enough-secret-token\n")
    node.server = daemon(BAD, f"--token-file={home}/token")
    assert node.epilog() == []
    node.settings += f"GPUFERRY_TOKEN_FILE={home}/token\nGPUFERRY_FORMAT=json\n"
    node.settings += "set -eu\nCHECK_SECONDS=1m\nSLURM_SECONDS=08\n"
    assert node.epilog() == ["sinfo", DRAIN]
    sound = node.settings
    for mistake, calls in (("set +e\nUNCLOSED='", ["sinfo", DRAIN]), ("exit 1", [])):
        node.set("idle", "none")
        node.settings = f"{sound}{mistake}\n"
        assert node.epilog() == calls


def test_the_programs_are_found_beside_slurmd_and_beside_the_script(node, daemon, home):
    script = home / "unpacked/share/gpuferry/slurm/epilog.sh"
    for folder in (script.parent, home / "unpacked/bin", home / "sbin"):
        folder.mkdir(parents=True)
    shutil.copy(SCRIPT, script)
    (home / "bin/gpuferry").rename(home / "unpacked/bin/gpuferry")
    # Any program that stays as the script's parent will do.
    slurmd = shutil.copy("/bin/sh", home / "sbin/slurmd")
    node.settings = f"SETTLED_FILE={home}/settled\n"
    node.server = daemon(GOOD)
    assert node.epilog(command=(slurmd, "-c", '"$0"; exit', script)) == ["sinfo"]


def test_the_reason_stays_text_and_follows_the_cause(drained, home):
    line = """unfit: $(touch ran) `touch ran` * %s \\n | [x] State=RESUME 'é' \""""
    (home / "line").write_text(f"{line}\n")
    drained.fake("gpuferry", "cat line; exit 1")
    assert drained.health_check() == ["sinfo", DRAIN]
    assert drained.reason.startswith(f"gpuferry: {line} [") and not (home / "ran").exists()
    drained.fake("gpuferry", "echo fit")
    assert drained.health_check() == ["sinfo", UNDRAIN]


def test_a_fault_that_comes_just_before_the_resume_keeps_the_drain(drained):
    drained.fake("gpuferry", "[ -e asked ] || { touch asked; echo fit; exit; }; echo unfit; exit 1")
    assert drained.health_check() == ["sinfo"]


def test_a_client_that_cannot_start_drains_nothing(node, daemon, home):
    node.server = daemon(BAD)
    node.fake("gpuferry", "echo 'version GLIBC_2.34 not found' >&2; exit 1")
    assert node.epilog() == []
    (home / "bin/gpuferry").unlink()
    assert node.epilog() == []
