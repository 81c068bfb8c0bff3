"""deploy/helm/examples, against a real API server that has no runtime class."""

import json
import uuid

import pytest
from chart_cluster import CHART
from test_kubernetes import api, rendered  # noqa: F401

EXAMPLES = CHART.parent / "examples"
OPERATOR = {"nvidia.com/gpu.present": "true"}
PAUSED = {"nvidia.com/gpu.deploy.client": "paused-for-driver-upgrade"}
# The labels of each kind of GPU node that an example is for.
GPU_NODES = {
    "aks": [{"kubernetes.azure.com/accelerator": "nvidia"}],
    "bottlerocket": [
        {"karpenter.k8s.aws/instance-gpu-manufacturer": "nvidia"},
        {"eks.amazonaws.com/instance-gpu-manufacturer": "nvidia"},
        OPERATOR,
    ],
    "gke": [{"cloud.google.com/gke-accelerator": "nvidia-l4"}],
    "gpu-operator-nri": [OPERATOR],
}
pytestmark = pytest.mark.xdist_group("kubernetes")


def selects(pod, labels):
    def holds(rule):
        if rule["operator"] == "Exists":
            return rule["key"] in labels
        return (labels.get(rule["key"]) in rule["values"]) == (rule["operator"] == "In")

    if not pod.get("nodeSelector", {}).items() <= labels.items():
        return False
    required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    return any(all(map(holds, term["matchExpressions"])) for term in required["nodeSelectorTerms"])


def template_of(*options):
    return next(x["spec"]["template"] for x in rendered(*options) if x["kind"] == "DaemonSet")


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(file.stem for file in EXAMPLES.glob("*.yaml")))
def test_an_examples_pod_is_admitted_and_selects_only_gpu_nodes(api, example):  # noqa: F811
    name = f"t{uuid.uuid4().hex[:8]}"
    release = [name, CHART, f"--namespace={name}"]
    # This API server allows no privileged pod. tests/systems/test_kubelet.py runs one.
    values = [f"--values={EXAMPLES / example}.yaml", "--set=securityContext.privileged=false"]
    # An upgrade must not bring back the defaults that the example removed.
    for command in (["install", "--create-namespace", *values], ["upgrade", "--reuse-values"]):
        api.helm(*command, *release)
        daemon_set = api("GET", f"/apis/apps/v1/namespaces/{name}/daemonsets/{name}")
        pod = daemon_set["spec"]["template"]["spec"]
        create = f"/api/v1/namespaces/{name}/pods?dryRun=All"
        api("POST", create, {"metadata": {"name": name}, "spec": pod})
        assert "runtimeClassName" not in pod
        assert all(selects(pod, labels) for labels in GPU_NODES[example])
        assert not any(selects(pod, labels | PAUSED) for labels in GPU_NODES[example])
        assert not selects(pod, {"kubernetes.io/os": "linux"})
        assert "nvidia.com/gpu" not in str([each["resources"] for each in pod["containers"]])


@pytest.mark.parametrize("example", GPU_NODES)
def test_an_example_gives_nothing_to_the_other_containers_and_keeps_the_user(example):
    default = template_of()["spec"]
    pod = template_of(f"--values={EXAMPLES / example}.yaml")["spec"]
    daemon, *others = pod["containers"]
    assert (others, pod["initContainers"]) == (default["containers"][1:], default["initContainers"])
    assert pod["securityContext"] == default["securityContext"]
    context = daemon["securityContext"]
    assert context["runAsNonRoot"] and context["readOnlyRootFilesystem"]
    assert context["capabilities"]["drop"] == ["ALL"]


def test_the_users_other_affinities_are_kept():
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}
    given = {"nodeAffinity": preferred, "podAntiAffinity": preferred}
    pod = template_of(f"--set-json=affinity={json.dumps(given)}")["spec"]
    assert selects(pod, OPERATOR) and not selects(pod, OPERATOR | PAUSED)
    del pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert pod["affinity"] == given


def test_the_nri_annotation_names_the_daemons_container():
    template = template_of(f"--values={EXAMPLES}/gpu-operator-nri.yaml")
    daemon = template["spec"]["containers"][0]["name"]
    assert f"nvidia.cdi.k8s.io/container.{daemon}" in template["metadata"]["annotations"]


def test_the_security_context_can_turn_a_default_off():
    pod = template_of("--set=securityContext.readOnlyRootFilesystem=false")["spec"]
    read_only = [each["securityContext"]["readOnlyRootFilesystem"] for each in pod["containers"]]
    assert read_only == [False, True]
