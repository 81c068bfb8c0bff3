"""Upgrades of the chart and of the driver, and an uninstall, against a real API server."""

import json
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from api_server import QUIET
from chart_cluster import BAD, GOOD, KEY
from programs import BIN, PATIENCE, run, stop, tool, wait_for
from stored import RELEASED
from test_kubernetes import CORDONING, UNSCHEDULED, api, install  # noqa: F401

pytestmark = [pytest.mark.xdist_group("kubernetes"), pytest.mark.slow]


def taint_as_release_2_did(node):
    taint = {"key": KEY, "value": "link-trained-down", "effect": "NoSchedule"}
    patch = {"metadata": {"labels": {KEY: node.cluster.name}}}
    patch["spec"] = {"taints": [*node.taints().values(), taint]}
    path = f"{node.path}?fieldManager=gpuferry"
    wait_for(lambda: node.api.call("PATCH", path, patch, node.token)[0] == 200)


def versions_until_untainted(node, since):
    """The node's spec after each change."""
    watch = f"watch=1&resourceVersion={since}&fieldSelector=metadata.name={node.name}"
    headers = {"Authorization": f"Bearer {node.api.token}"}
    request = urllib.request.Request(f"{node.api.url}/api/v1/nodes?{watch}", headers=headers)
    with urllib.request.urlopen(request, context=node.api.tls, timeout=PATIENCE) as changes:
        for change in changes:
            yield (spec := json.loads(change)["object"]["spec"])
            if KEY not in str(spec["taints"]):
                return


def test_an_upgrade_from_release_2_turns_each_taint_into_a_cordon(install):  # noqa: F811
    cluster = install(UNSCHEDULED, "taint.enabled=true", chart=RELEASED / "0.2.0/chart")
    nodes = unfit, unknown, fit, theirs = cluster.add_nodes(BAD, BAD, GOOD, GOOD)
    others = unfit.taints()
    for node in nodes:
        taint_as_release_2_did(node)
    theirs.cordon(True)
    since = cluster.api("GET", "/api/v1/nodes?limit=1")["metadata"]["resourceVersion"]

    cluster.upgrade()
    assert {"key": KEY, "operator": "Exists"} in cluster.pod["tolerations"]
    assert "gpu.deploy.operator-validator" in str(cluster.pod["affinity"])
    for node in nodes:
        if node is not unknown:
            node.check()
        node.start_agent()
    # Both were out already, so the cap of one does not put either back.
    for node in (unfit, unknown):
        *_, untainted = versions_until_untainted(node, since)
        assert untainted["unschedulable"] and node.is_labelled()
    wait_for(lambda: all(node.taints() == others for node in nodes))
    assert not (fit.is_cordoned() or fit.is_labelled() or theirs.is_labelled())
    assert theirs.is_cordoned()

    unfit.repair()
    wait_for(lambda: not unfit.is_cordoned())
    assert not unfit.is_labelled()


def run_hook(cluster):
    """As the Job's controller and a kubelet would."""
    jobs = f"/apis/batch/v1/namespaces/{cluster.name}/jobs"
    (job,) = wait_for(lambda: cluster.api("GET", jobs)["items"])
    name, pod = job["metadata"]["name"], job["spec"]["template"]["spec"]
    assert {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"} in pod["tolerations"]
    account = cluster.account(name, pod | {"nodeName": cluster.nodes[0].name})
    (container,) = pod["containers"]
    command = [BIN / container["command"][0], *container["args"]]
    command.append(f"--service-account-dir={account}")
    wait_for(lambda: run(*command, env=cluster.environment(), status=None).returncode == 0)
    ended = [{"type": kind, "status": "True"} for kind in ("SuccessCriteriaMet", "Complete")]
    now = job["metadata"]["creationTimestamp"]
    status = {"conditions": ended, "succeeded": 1, "startTime": now, "completionTime": now}
    cluster.api("PATCH", f"{jobs}/{name}/status", {"status": status})


def test_an_uninstall_leaves_nothing_of_ours_and_all_that_is_anothers(install):  # noqa: F811
    cluster = install(UNSCHEDULED, "taint.enabled=true", "taint.maxPercent=99")
    api = cluster.api  # noqa: F811
    *nodes, foreign = cluster.add_nodes(BAD, BAD, GOOD, GOOD, GOOD)
    unfit, theirs, fit, never_upgraded = nodes
    others = unfit.taints()
    theirs.cordon(True)
    taint_as_release_2_did(never_upgraded)
    api("PATCH", foreign.path, {"metadata": {"labels": {KEY: "another-release"}}})
    for node in (unfit, theirs, fit):
        node.check()
        node.start_agent()
    wait_for(lambda: unfit.is_cordoned() and theirs.is_labelled())
    fit.wait_for_condition("False")
    # These fill the first page of the list.
    for number in range(100):
        api("POST", "/api/v1/nodes", {"metadata": {"name": f"a{number}", "labels": {"filler": ""}}})

    with ThreadPoolExecutor() as pool:
        uninstall = pool.submit(api.helm, "uninstall", cluster.name, "-n", cluster.name)
        run_hook(cluster)
        uninstall.result()
    # An agent writes once more as it stops, which may be after the hook.
    for node in (unfit, theirs, fit):
        stop(node.agent)
    api("DELETE", "/api/v1/nodes?labelSelector=filler")
    for node in nodes:
        assert (set(node.conditions()), node.taints()) == ({"Ready"}, others)
        assert not node.is_labelled() and node.is_cordoned() == (node is theirs)
    assert foreign.is_labelled()
    selector = f"labelSelector=app.kubernetes.io/instance={cluster.name}"
    for kind in ("clusterroles", "clusterrolebindings"):
        assert not api("GET", f"/apis/rbac.authorization.k8s.io/v1/{kind}?{selector}")["items"]


def start_daemon_set_controller(api, background):  # noqa: F811
    server = {"server": api.url, "certificate-authority": f"{api.keys}/ca.pem"}
    config = {"apiVersion": "v1", "kind": "Config", "current-context": "test"}
    config["clusters"] = [{"name": "test", "cluster": server}]
    config["users"] = [{"name": "test", "user": {"token": api.token}}]
    config["contexts"] = [{"name": "test", "context": {"cluster": "test", "user": "test"}}]
    Path("kubeconfig").write_text(json.dumps(config))
    options = "--kubeconfig=kubeconfig --controllers=daemonset --leader-elect=false --secure-port=0"
    background(tool("kube-controller-manager"), *options.split(), **QUIET)


def test_the_pod_leaves_a_node_during_a_driver_upgrade_and_returns(install, background):  # noqa: F811
    cluster = install(*CORDONING, "runtimeClassName=")
    start_daemon_set_controller(cluster.api, background)
    node = {"metadata": {"name": cluster.name, "labels": {"nvidia.com/gpu.present": "true"}}}
    cluster.api("POST", "/api/v1/nodes", node)
    path = f"/api/v1/nodes/{cluster.name}"
    cluster.api("PATCH", path, {"spec": {"taints": None, "unschedulable": True}})

    pods = f"/api/v1/namespaces/{cluster.name}/pods"

    def schedule():
        name = wait_for(lambda: cluster.api("GET", pods)["items"])[0]["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"kind": "Node", "name": cluster.name}}
        cluster.api("POST", f"{pods}/{name}/binding", binding)
        return f"{pods}/{name}"

    pod = schedule()
    for label, during, after in (
        ("nvidia.com/gpu.deploy.operator-validator", "paused-for-driver-upgrade", "true"),
        ("nvidia.com/gpu.deploy.device-plugin", "paused-for-mig-change", "false"),
        ("nvidia.com/gpu-driver-upgrade-state", "pod-deletion-required", "upgrade-done"),
    ):
        cluster.api("PATCH", path, {"metadata": {"labels": {label: during}}})
        wait_for(lambda: "deletionTimestamp" in cluster.api("GET", pod)["metadata"])  # noqa: B023
        cluster.api("DELETE", f"{pod}?gracePeriodSeconds=0")
        cluster.api("PATCH", path, {"metadata": {"labels": {label: after}}})
        pod = schedule()
    cluster.api("DELETE", path)
