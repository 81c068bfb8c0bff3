"""The unit's sandbox takes nothing from a run, and still confines the daemon."""

import re
from pathlib import Path

import pytest
from programs import ROOT, wait_for
from service import CONFIG, exists, gpuferry, override, restart, root_for

DATA = "/srv/gpuferry"
SETTINGS = f'simulate = "v100,gpus=2,numa=2,noise=0,drift=0"\ndata-dir = "{DATA}"\n'
UNCONFINED = "unix:/run/unconfined/socket"
TRACE = "/srv/blur.json.gz"
JOB = "--in 200MB --out 50MB --kernel 8ms"
REQUIRED_OPTIONS = {"advise": JOB, "replay": f"--trace {TRACE} --what-if"}


@pytest.fixture(scope="module")
def host(boot_for_module, packages):
    host = boot_for_module(root_for(packages))
    host.install(*packages.debs)
    host(f"install -d -o gpuferry {DATA}")
    host.write(CONFIG, SETTINGS)
    host.copy(ROOT / "tests/end_to_end/traces/blur.json.gz", TRACE)
    probe = host.copy(Path(__file__).with_name("sandbox_probe.py"))
    override(host, f"ExecReload=/usr/bin/python3 {probe}")
    restart(host)
    return host


def in_sandbox(host, command, **options):
    """As the daemon's user, with the daemon's own view of the file system."""
    enter = f"nsenter --mount --target={host.unit('gpuferryd', 'MainPID')}"
    return host(
        f"{enter} setpriv --reuid=gpuferry --regid=gpuferry --init-groups {command}", **options
    )


def every_command(host):
    usage = host("gpuferry run --help").stdout
    experiments = re.findall(r"^  (\S+)", usage.split("Experiments:")[1].split("\n\n")[0], re.M)
    recipes = [line.split()[0] for line in host("gpuferry recipes").stdout.splitlines()]
    assert "file" in experiments and "big-file" in recipes
    commands = [f"run {name} {REQUIRED_OPTIONS.get(name, '')}" for name in experiments + recipes]
    return [*commands, "check", f"advise {JOB}", f"diagnose {TRACE}"]


def findings(host, words):
    """Each one's code, what it is about, and which values it has."""
    found = gpuferry(host, words)["findings"]
    return [(each["code"], each.get("subject"), sorted(each.get("values", {}))) for each in found]


def test_every_experiment_and_recipe_finds_what_it_does_outside(host):
    host(
        "systemd-run --uid=gpuferry -p RuntimeDirectory=unconfined gpuferryd",
        f"--config={CONFIG}",
        "--state-dir=/run/unconfined/state",
        f"--listen={UNCONFINED}",
        "--metrics-listen=off",
    )
    wait_for(lambda: host(f"gpuferry --server={UNCONFINED} devices", status=None).returncode == 0)
    commands = every_command(host)
    outside = {words: findings(host, f"--server={UNCONFINED} {words}") for words in commands}
    assert all(outside.values())
    assert {words: findings(host, words) for words in commands} == outside


def test_no_run_makes_a_call_that_the_filter_refuses(boot, packages):
    """A refusal can pass unseen, as a slower path. Here it kills the process."""
    host = boot(root_for(packages))
    host.install(*packages.debs)
    host.write(CONFIG, 'simulate = "v100,gpus=2"\n')
    host.copy(ROOT / "tests/end_to_end/traces/blur.json.gz", TRACE)
    override(host, "SystemCallErrorNumber=\nRestart=no\nLimitCORE=0")
    restart(host)
    for words in every_command(host):
        assert gpuferry(host, words)["state"] == "RUN_STATE_SUCCEEDED"
    host("systemctl stop gpuferryd")
    assert host.unit("gpuferryd", "Result") == "success"


def test_a_real_gpus_needs_are_allowed_and_the_lock_is_shared_with_other_users(host):
    lock = "/dev/shm/gpuferry.lock"
    host(f"install -o nobody -m 666 /dev/null {lock} && touch --date=@0 {lock}")
    host("systemctl reload gpuferryd")
    assert int(host("stat -c %Y", lock).stdout) > 0


def test_a_run_reads_and_writes_the_suggested_data_dir(host):
    host(f"head -c 4M /dev/urandom >{DATA}/in && chown gpuferry {DATA}/in")
    gpuferry(host, "run file --file in --output out")
    assert int(host(f"stat -c %s {DATA}/out").stdout) == 4 * 2**20


def test_mps_is_in_reach_though_it_starts_later_and_restarts(host):
    for start in ("first", "second"):
        host("rm -rf /tmp/nvidia-mps && install -d -m 777 /tmp/nvidia-mps")
        host.write("/tmp/nvidia-mps/control_lock", "", mode="666")
        in_sandbox(host, "tee /tmp/nvidia-mps/control_lock", input=start)
        assert host("cat /tmp/nvidia-mps/control_lock").stdout == start


@pytest.mark.parametrize("folder", ["/opt/open", "/home/open", "/var/tmp"])
def test_the_daemon_cannot_write_elsewhere_even_where_its_user_can(host, folder):
    host("install -d -m 1777", folder)
    in_sandbox(host, f"touch {folder}/file", status=1)
    assert not exists(host, f"{folder}/file")
