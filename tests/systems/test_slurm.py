"""The installed epilog under Debian's Slurm. With -rP, it prints how long each epilog took."""

import pytest
import roots
from programs import ENDLESS, wait_for
from slurm_node import PACKAGES, SlurmNode

SLOW_GPU = "slow=1,slow-scale=0.3"
HOURLY = 'schedule = ["1h"]'


@pytest.fixture(scope="module")
def cluster(boot_for_module, packages):
    host = boot_for_module(roots.debian(packages=[*packages.depends, *PACKAGES]))
    host.install(*packages.debs)
    return SlurmNode(host)


@pytest.fixture
def node(cluster):
    cluster.reset()
    return cluster


def run_job(node):
    job = node.run_job()
    print(f"the epilog of job {job} took {node.epilog_seconds(job):.2f} s")
    return job


def test_a_good_node_is_checked_after_a_job_and_keeps_no_worker(node):
    node.simulate(settings='keep-warm = "1h"')
    assert node.checks_after(run_job(node)) == ["RUN_STATE_SUCCEEDED"]
    assert node.state() == "IDLE"
    wait_for(lambda: node.host("pgrep --exact gpuferry-worker", status=None).returncode == 1)


def test_a_bad_gpu_drains_the_node_before_the_next_job_and_a_repair_resumes_it(node):
    node.simulate(SLOW_GPU)
    node.host(
        "sbatch --gres=gpu:2 --output=/dev/null --wrap='until [ -e /run/go ]; do sleep .1; done'"
    )
    waiting = node.host("sbatch --parsable --gres=gpu:1 --output=/run/next --wrap=true").stdout
    node.host("touch /run/go")
    wait_for(lambda: node.state() == "IDLE+DRAIN")
    line = node.host("gpuferry health", status=1).stdout.strip()
    assert "GPU 1" in line and node.reason().startswith(f"gpuferry: {line} [")
    assert node.host("squeue --noheader --format=%T --jobs", waiting.strip()).stdout == "PENDING\n"

    node.simulate(settings=HOURLY)
    wait_for(lambda: node.host("test -e /run/next", status=None).returncode == 0)
    node.wait_until_idle()
    assert node.reason() == ""


def test_wrong_data_keeps_the_node_out_until_root_clears_it(node):
    node.simulate("fault=corrupt")
    run_job(node)
    node.simulate()
    node.host("runuser -u nobody -- gpuferry health --clear", status=3)
    node.host("runuser -u nobody -- gpuferry health --refresh", status=1)
    node.run_health_check()
    assert node.state() == "IDLE+DRAIN"
    node.host("gpuferry health --clear && gpuferry check")
    node.wait_until_idle()


def test_the_health_check_alone_drains_for_a_scheduled_check(node):
    node.simulate(SLOW_GPU, 'schedule = ["1s"]')
    wait_for(lambda: node.state() == "IDLE+DRAIN")
    assert node.reason().startswith("gpuferry: unfit")


@pytest.mark.parametrize(
    ("state", "reason"), [("DRAIN", "new fans"), ("DRAIN", "{}, keep it out"), ("DOWN", "{}")]
)
def test_an_operators_word_is_kept_through_the_fault_and_the_repair(node, state, reason):
    node.simulate(SLOW_GPU)
    run_job(node)
    node.update(f"State={state}", "Reason=" + reason.format(node.reason()))
    node.run_health_check()
    before = node.state(), node.reason()
    assert state in before[0] and before[1].endswith(reason.replace("{}", "]"))
    node.simulate()
    node.host("gpuferry health --refresh")
    node.run_health_check()
    assert (node.state(), node.reason()) == before


def test_without_scontrol_slurm_itself_drains_an_unfit_node(node):
    node.host("mkdir /opt/bare; ln -s /usr/bin/* /opt/bare; rm /opt/bare/scontrol /opt/bare/sinfo")
    node.host.write("/etc/gpuferry/slurm.env", "PATH=/opt/bare\n")
    node.simulate(SLOW_GPU)
    run_job(node)
    assert (node.state(), node.reason()) == ("IDLE+DRAIN", "Epilog error")
    assert "cannot drain gpu1, which is unfit" in node.host("cat /var/log/slurm/slurmd.log").stdout


def test_a_fault_found_while_slurmctld_is_down_drains_the_node_when_it_returns(node):
    node.simulate(SLOW_GPU)
    node.host("systemctl stop slurmctld")
    try:
        node.host("gpuferry health --refresh", status=1)
        node.run_health_check(status=1)
    finally:
        node.host("systemctl start slurmctld")
    wait_for(lambda: node.reason().startswith("gpuferry: unfit"))
    assert "DRAIN" in node.state()


def test_an_exclusive_gpu_is_checked_only_after_the_nodes_last_job(node):
    node.simulate("exclusive=1")
    other = node.host("sbatch --parsable --output=/run/other --wrap='echo; sleep 1d'").stdout
    wait_for(lambda: node.host("test -s /run/other", status=None).returncode == 0)
    assert node.checks_after(run_job(node)) == []
    node.host("scancel", other.strip())
    node.wait_until_idle()
    assert node.checks_after(run_job(node)) == ["RUN_STATE_SUCCEEDED"]


def fill_the_history_disk(node):
    node.host("systemctl stop gpuferryd; mount -t tmpfs -o size=4m disk /var/lib/gpuferry")
    node.simulate()
    node.host("cat /dev/zero >/var/lib/gpuferry/filler", status=1)
    wait_for(lambda: node.host("gpuferry check", status=None).returncode != 0)


def stop_the_daemon(node):
    node.host("systemctl stop gpuferryd")


def freeze_the_daemon(node):
    node.host("systemctl kill --signal=STOP gpuferryd")


def queue_long_runs(node):
    node.simulate("pace=1")
    node.host(f"for _ in $(seq 20); do gpuferry {ENDLESS} --detach; done")


@pytest.mark.parametrize(
    "trouble", [fill_the_history_disk, stop_the_daemon, freeze_the_daemon, queue_long_runs]
)
def test_the_daemons_own_trouble_drains_nothing_and_the_next_job_runs(node, trouble):
    node.simulate()
    trouble(node)
    for _ in range(2):
        run_job(node)
        node.run_health_check()
        assert (node.state(), node.reason()) == ("IDLE", "")
    print(node.host("gpuferry health", status=3).stdout)
