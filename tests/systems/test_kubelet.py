"""The Dockerfile's image and the chart's pod, under a real kubelet, containerd and scheduler."""

import json
import re

import cgroups
import images
import pytest
from chart_release import Release
from kubernetes_node import NODE, Cluster, boot_node
from programs import ROOT, run, wait_for
from service import root_for

GOOD, BAD = "v100", "v100,width=4"
PREVIOUS_COMMIT = "b6d5f50"
SERVICE = "gpuferry.default.svc"
pytestmark = pytest.mark.xdist_group("kubelet")


@pytest.fixture(scope="module", autouse=True)
def nested_cgroups():
    """Automatic, so that it starts before the container and ends after it."""
    with cgroups.nested():
        yield


@pytest.fixture(scope="module")
def cluster(boot_for_module, tmp_path_factory, packages, previous_packages):
    debian = root_for(packages, previous_packages)
    folders = [f"--bind-ro={debian}:/srv/debian", f"--bind-ro={ROOT}/deploy:/srv/deploy"]
    host = boot_node(boot_for_module, tmp_path_factory.mktemp("node"), images.PAUSE, *folders)
    images.make_base(host, "/srv/debian")
    current, previous = (images.make_gpuferry(host, each) for each in (packages, previous_packages))
    for image in (images.PAUSE, current, previous):
        images.give_to_containerd(host, image)

    cluster = Cluster(host)
    cluster.create("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia")
    cluster.kubectl(f"label node {NODE} nvidia.com/gpu.present=true")
    credentials = ["gpuferry", "credentials", "/srv/secrets", f"--name={SERVICE}"]
    images.run_in(host, current, *credentials, options="--user=0")
    cluster.kubectl("create secret generic gpuferry-credentials --from-file=/srv/secrets")
    return cluster


@pytest.fixture
def release(cluster):
    release = Release(cluster)
    yield release
    release.remove()


def privileges(release, container="gpuferryd"):
    status = release.exec("cat", "/proc/1/status", container=container)
    return dict(re.findall(r"^(Uid|CapEff|CapBnd|NoNewPrivs|Seccomp):\t(\w+)", status, re.M))


def test_the_image_works_with_no_arguments_but_the_simulator(cluster, packages):
    container = {"name": "plain", "image": f"{images.REPOSITORY}:{packages.version}"}
    container |= {"imagePullPolicy": "Never", "args": [f"--simulate={GOOD}"]}
    cluster.create("v1", "Pod", "plain", spec={"containers": [container]})
    health = "exec plain -- /opt/gpuferry/bin/gpuferry health"
    wait_for(lambda: cluster.kubectl(health, status=None).startswith("fit"))
    assert cluster.kubectl("exec plain -- id -u") == "746\n"
    health_check = re.search(r"^HEALTHCHECK .* CMD (.*)", (ROOT / "Dockerfile").read_text(), re.M)
    cluster.kubectl("exec plain --", *json.loads(health_check[1]))
    cluster.kubectl("delete pod plain")


def test_the_pod_runs_confined_and_serves_on_its_ipv6_address(cluster, release):
    release.install(GOOD)
    pod = release.ready_pod()
    release.wait_for_condition("False")
    none = "0" * 16
    confined = {"Uid": "746", "CapEff": none, "CapBnd": none, "NoNewPrivs": "1", "Seccomp": "2"}
    assert privileges(release) == privileges(release, "agent") == confined
    assert release.exec("ls", "/etc/gpuferry", container="agent").split() == [
        "ca.pem",
        "read-only-token",
    ]
    release.exec("test", "!", "-e", "/var/run/secrets")

    (address,) = (each["ip"] for each in pod["status"]["podIPs"])
    page = cluster.host("curl --fail --silent", f"http://[{address}]:7462/metrics").stdout
    assert "gpuferry_build_info" in page

    # There is no cluster DNS, so the Service's name goes into the pod's /etc/hosts.
    hosts = f"/var/lib/kubelet/pods/{pod['metadata']['uid']}/etc-hosts"
    cluster.host(f"echo {address} {SERVICE} >>{hosts}")
    (advice,) = re.findall(
        r"kubectl (.* fleet check .*)", cluster.host("helm get notes gpuferry").stdout
    )
    assert "The node needs no action" in cluster.kubectl(advice)
    assert [each["restartCount"] for each in release.containers().values()] == [0, 0]


def test_a_bad_gpu_keeps_new_pods_away_until_it_is_repaired(cluster, release):
    release.install(BAD, "--set=taint.enabled=true")
    release.check(status=1)
    assert release.wait_for_condition("True")["reason"] == "LinkTrainedDown"
    assert release.wait_for_event("GPUUnfit").split()[0] == "Warning"
    release.wait_for_event("Tainted")
    assert release.is_cordoned()

    container = {"name": "job", "image": images.PAUSE, "imagePullPolicy": "Never"}
    job = {"containers": [container], "terminationGracePeriodSeconds": 0}
    cluster.create("v1", "Pod", "job", spec=job)
    (refusal,) = wait_for(lambda: cluster.get("pod job")["status"].get("conditions"))
    assert refusal["reason"] == "Unschedulable" and "unschedulable" in refusal["message"]

    release.upgrade(f"--set=extraArgs={{--simulate={GOOD}}}")
    release.wait_for_event("Untainted")
    release.wait_for_condition("False")
    wait_for(lambda: cluster.get("pod job")["status"]["phase"] == "Running")


def test_a_container_without_gpus_restarts_and_its_node_is_not_called_unfit(release):
    release.install(
        f"{GOOD},hidden=0", arguments=["--exit-without-gpus=1s", "--probe-interval=100ms"]
    )
    wait_for(lambda: release.containers().get("gpuferryd", {}).get("restartCount"))
    containers = release.containers()
    assert containers["gpuferryd"]["lastState"]["terminated"]["exitCode"] == 1
    assert containers["agent"]["restartCount"] == 0
    release.wait_for_condition("Unknown")


def test_an_upgrade_from_the_previous_chart_keeps_its_values_and_history(release, tmp_path):
    archive = tmp_path / "previous.tar"
    run(
        "git", "-C", ROOT, "archive", "--prefix=previous/", "-o", archive, PREVIOUS_COMMIT, "deploy"
    )
    release.host("tar -C /srv -xf", release.host.copy(archive))
    release.install(GOOD, "--set=labels.pool=a", chart="/srv/previous/deploy/helm/gpuferry")
    before = release.check()

    release.upgrade()
    release.wait_for_condition("False")
    assert before["id"] in release.exec("gpuferry", "runs", "list")
    assert release.check()["environment"]["labels"] == {"pool": "a"}


@pytest.mark.parametrize("example", ["bottlerocket", "gke"])
def test_an_example_that_adds_privileges_gives_the_daemon_no_capability(cluster, release, example):
    cluster.kubectl(f"label --overwrite node {NODE} cloud.google.com/gke-accelerator=simulated")
    cluster.host("mkdir -p /home/kubernetes/bin/nvidia")
    release.install(GOOD, f"--values=/srv/deploy/helm/examples/{example}.yaml")
    release.check()
    release.wait_for_condition("False")
    held = privileges(release)
    sys_admin = 1 << 21
    assert int(held["CapBnd"], 16) & sys_admin
    assert (held["Uid"], int(held["CapEff"], 16)) == ("746", 0)


def test_the_default_seccomp_profile_allows_numa_binding_only_with_sys_nice(release):
    # set_mempolicy(MPOL_DEFAULT), which changes nothing.
    call = ["python3", "-c", "import ctypes; print(ctypes.CDLL(None).syscall(238, 0, None, 0))"]
    release.install(GOOD)
    release.ready_pod()
    assert release.exec(*call) == "-1\n"
    release.upgrade("--set=securityContext.capabilities.add={SYS_NICE}")
    assert release.exec(*call) == "0\n"
