"""The chart's condition, events, cordon and cap, against a real API server."""

import os
import re
import signal
from unittest import mock

import pytest
import yaml
from api_server import ApiServer
from chart_cluster import BAD, CHART, GOOD, Cluster
from programs import ROOT, clean_environment, fetch, run, stop, tool, wait_for

# The tests check when they choose to.
UNSCHEDULED = "schedules=null"
CORDONING = (UNSCHEDULED, "taint.enabled=true")
PROBES = ("startupProbe", "livenessProbe", "readinessProbe")
# These tests share one API server, so one worker runs them.
pytestmark = pytest.mark.xdist_group("kubernetes")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    for program in ("etcd", "helm", "kube-apiserver"):
        tool(program)
    with mock.patch.dict(os.environ, clean_environment(folder), clear=True):
        server = ApiServer(folder)
    try:
        server.wait_until_ready()
        yield server
    finally:
        server.stop()


@pytest.fixture
def install(api, home, daemon, background):
    return lambda *values, **named: Cluster(api, home, daemon, background, *values, **named)


def rendered(*options, status=0):
    done = run(tool("helm"), "template", "gpuferry", CHART, *options, status=status)
    return done.stderr if status else list(filter(None, yaml.safe_load_all(done.stdout)))


def passes(node, probe):
    action = node.cluster.container("gpuferryd")[probe]
    if "exec" in action:
        words = " ".join(action["exec"]["command"][1:])
        return node.server.client(words, status=None).returncode == 0
    assert action["httpGet"]["port"] == "metrics"
    return bool(fetch(f"http://{node.server.metrics_address}{action['httpGet']['path']}"))


def test_the_daemons_arguments_work_and_its_probes_pass(install):
    cluster = install("labels.pool=a", "dashboards.enabled=true")
    (node,) = cluster.add_nodes(GOOD)
    container = cluster.container("gpuferryd")
    assert "nvidia.com/gpu" not in str(container["resources"])
    assert "serviceaccount" not in str(container["volumeMounts"])
    assert all(passes(node, probe) for probe in PROBES)
    host = node.server.client.json("check")["environment"]
    assert (host["host"], host["labels"]) == (node.name, {"pool": "a"})
    maps = f"/api/v1/namespaces/{cluster.name}/configmaps/{cluster.name}-dashboards"
    assert len(cluster.api("GET", maps)["data"]) == 2


@pytest.mark.slow
def test_an_expired_certificate_makes_the_pod_unready_and_restarts_nothing(install, home):
    (node,) = install(UNSCHEDULED).add_nodes(GOOD)
    for words in (
        "x509 -x509toreq -in server.pem -key server.key -copy_extensions copy -out request",
        "x509 -req -in request -CA ca.pem -CAkey ca.key -copy_extensions copy -days -1 -out old",
    ):
        run(tool("openssl"), *words.split(), cwd=home / "secret")
    (home / "secret/old").replace(home / "secret/server.pem")
    node.restart_daemon(GOOD)
    assert [passes(node, probe) for probe in PROBES] == [True, True, False]


def test_a_pod_without_metrics_is_probed_on_its_other_port():
    objects = rendered("--set=extraArgs={--metrics-listen=off}")
    (pod,) = [x["spec"]["template"]["spec"] for x in objects if x["kind"] == "DaemonSet"]
    for probe in ("startupProbe", "livenessProbe"):
        assert pod["containers"][0][probe]["tcpSocket"] == {"port": "grpc"}


@pytest.mark.slow
def test_by_default_an_unfit_node_gets_a_condition_and_an_event_and_no_cordon(install):
    (node,) = install(UNSCHEDULED).add_nodes(BAD)
    node.start_agent()
    assert node.wait_for_condition("Unknown")["reason"] == "NoVerdict"
    node.check()
    condition = node.wait_for_condition("True")
    assert condition["reason"] == "LinkTrainedDown"
    assert condition["message"] == node.server.client("health", status=1).stdout.strip()
    assert node.wait_for_event("GPUUnfit") == ("Warning", "GPUUnfit", condition["message"])
    assert "Ready" in node.conditions()

    wait_for(
        lambda: node.conditions()["GPUUnfit"]["lastHeartbeatTime"] > condition["lastHeartbeatTime"]
    )
    assert node.conditions()["GPUUnfit"]["lastTransitionTime"] == condition["lastTransitionTime"]
    assert len(node.events()) == 1 and not node.is_cordoned()

    assert stop(node.agent) == 0
    assert node.conditions()["GPUUnfit"]["status"] == "Unknown"


def test_a_cordon_outlasts_the_pod_and_goes_after_a_pass(install):
    (node,) = install(*CORDONING).add_nodes(BAD)
    others = node.taints()
    node.start_agent()
    node.check()
    node.wait_for_event("Tainted")
    assert node.is_cordoned() and node.is_labelled() and node.taints() == others

    assert stop(node.agent) == 0
    node.server.stop()
    node.start_agent()
    wait_for(lambda: "cannot reach" in node.conditions()["GPUUnfit"]["message"])
    assert node.is_cordoned()
    node.restart_daemon(GOOD)
    node.wait_for_condition("True")
    assert node.is_cordoned()

    node.check()
    node.wait_for_event("Untainted")
    assert node.wait_for_condition("False")["reason"] == "GPUFit"
    assert node.wait_for_event("GPUFit")[0] == "Normal"
    assert [event[1] for event in node.events()][-2:] == ["GPUFit", "Untainted"]
    assert others and node.taints() == others
    assert not node.is_cordoned() and not node.is_labelled()


@pytest.mark.slow
def test_an_unfit_node_is_cordoned_again_before_the_next_heartbeat(install):
    (node,) = install(*CORDONING).add_nodes(BAD)
    node.check()
    node.start_agent()
    node.wait_for_event("Tainted")

    def cordoned_between_heartbeats():
        before = node.conditions()["GPUUnfit"]
        node.cordon(False)
        wait_for(node.is_cordoned)
        return node.conditions()["GPUUnfit"] == before

    wait_for(cordoned_between_heartbeats)
    node.repair()
    wait_for(lambda: not node.is_cordoned())


@pytest.mark.slow
def test_a_fit_node_is_read_only_for_its_heartbeat(install, api):
    def calls(verb):
        series = rf'^apiserver_request_total.*"nodes".*subresource="status",verb="{verb}".* (\d+)$'
        return sum(map(int, re.findall(series, api.call("GET", "/metrics")[1], re.M)))

    (node,) = install(*CORDONING).add_nodes(GOOD)
    node.check()
    reads, writes = calls("GET"), calls("PATCH")
    node.start_agent()
    first = node.wait_for_condition("False")
    wait_for(lambda: node.conditions()["GPUUnfit"] != first)
    stop(node.agent)
    assert 0 < calls("GET") - reads <= calls("PATCH") - writes + 1


def cordon_afresh(node):
    stop(node.agent)
    node.cordon(False)
    node.cordon(True)
    node.start_agent()


def cordon_by_apply(node):
    """As the manual advises."""
    body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name}}
    body["spec"] = {"unschedulable": True}
    path, kind = f"{node.path}?fieldManager=kubectl", "application/apply-patch+yaml"
    assert node.api.call("PATCH", path, body, kind=kind)[0] == 200


@pytest.mark.slow
@pytest.mark.parametrize("meanwhile", [None, cordon_afresh, cordon_by_apply])
def test_an_operators_cordon_stays_after_a_repair(install, meanwhile):
    (node,) = install(*CORDONING).add_nodes(BAD)
    node.cordon(meanwhile is None)
    node.check()
    node.start_agent()
    wait_for(lambda: node.is_labelled() and node.is_cordoned())
    if meanwhile:
        meanwhile(node)
    node.repair()
    wait_for(lambda: not node.is_labelled())
    assert stop(node.agent) == 0
    assert node.is_cordoned() and "Untainted" not in [event[1] for event in node.events()]


@pytest.mark.slow
def test_the_default_cap_cordons_one_of_four_nodes(install):
    first, second, *_ = install(*CORDONING).add_nodes(BAD, BAD, GOOD, GOOD)
    for node, event in ((first, "Tainted"), (second, "TaintCapReached")):
        node.check()
        node.start_agent()
        node.wait_for_event(event)
    assert first.is_cordoned() and not second.is_cordoned() and not second.is_labelled()


@pytest.mark.slow
def test_a_verdict_on_every_node_at_once_cordons_only_the_stated_share(install):
    cluster = install(UNSCHEDULED, "taint.enabled=true", "taint.maxPercent=30")
    nodes = cluster.add_nodes(*[BAD] * 8)
    for node in nodes:
        node.check()
    # Held at the start, so that all eight race for the two places.
    cluster.api.process.send_signal(signal.SIGSTOP)
    for node in nodes:
        node.start_agent()
    wait_for(lambda: all("unfit" in node.log.read_text() for node in nodes))
    cluster.api.process.send_signal(signal.SIGCONT)

    def decided(node):
        return {"Tainted", "TaintCapReached"} & {reason for _, reason, _ in node.events()}

    wait_for(lambda: all(map(decided, nodes)))
    cordoned = [node for node in nodes if node.is_cordoned()]
    assert len(cordoned) == 2
    held_back = next(node for node in nodes if node not in cordoned)
    assert "30%" in held_back.wait_for_event("TaintCapReached")[2]

    # A repair frees one place, and a node that is deleted frees the other.
    cordoned[0].repair()
    cordoned[0].wait_for_event("Untainted")
    cluster.api("DELETE", cordoned[1].path)
    rest = [node for node in nodes if node not in cordoned]
    wait_for(lambda: sum(node.is_cordoned() for node in rest) >= 2)
    assert sum(node.is_cordoned() for node in rest) == 2


@pytest.mark.slow
def test_an_api_server_that_is_down_holds_up_no_check_and_hears_of_it_later(install):
    cluster = install(UNSCHEDULED)
    (node,) = cluster.add_nodes(BAD)
    node.start_agent()
    node.wait_for_condition("Unknown")
    cluster.api.process.send_signal(signal.SIGSTOP)
    try:
        node.server.client("health --refresh --timeout 2m", status=1)
        wait_for(lambda: "cannot reach the API server" in node.log.read_text())
    finally:
        cluster.api.process.send_signal(signal.SIGCONT)
    node.wait_for_condition("True")
    node.wait_for_event("GPUUnfit")


def test_an_api_server_with_another_certificate_is_not_trusted(install, home):
    (node,) = install(UNSCHEDULED).add_nodes(GOOD)
    (node.account / "ca.crt").write_bytes((home / "secret/ca.pem").read_bytes())
    node.start_agent()
    wait_for(lambda: "verification" in node.log.read_text().lower())
    assert "GPUUnfit" not in node.conditions()


@pytest.mark.slow
@pytest.mark.parametrize("cordoning", [False, True])
def test_the_service_account_can_do_no_more_than_it_needs(install, cordoning):
    cluster = install(f"taint.enabled={str(cordoning).lower()}")
    own, other = cluster.add_nodes(GOOD, GOOD)
    change = {"metadata": {"annotations": {"changed": "yes"}}}

    def allowed(method, path, body=None):
        return cluster.api.call(method, path, body, own.token)[0] in (200, 201)

    wait_for(lambda: allowed("PATCH", f"{own.path}/status", change))
    # A policy takes a moment to come into force.
    wait_for(lambda: not allowed("PATCH", f"{other.path}/status", change))
    assert not allowed("PATCH", other.path, change)
    assert allowed("PATCH", own.path, change) == allowed("GET", "/api/v1/nodes") == cordoning
    for path in ("/api/v1/pods", f"/api/v1/namespaces/{cluster.name}/secrets", "/api/v1/events"):
        assert not allowed("GET", path)
    assert not allowed("DELETE", own.path) and not allowed("PATCH", cluster.daemon_set, change)


def test_the_chart_is_whole_without_the_agent_and_refuses_a_bad_cap():
    run(tool("helm"), "lint", CHART)
    objects = {
        x["kind"]: x for x in rendered("--set=nodeCondition.enabled=false,rules.enabled=true")
    }
    assert set(objects) == {"DaemonSet", "Service", "PrometheusRule"}
    assert len(objects["DaemonSet"]["spec"]["template"]["spec"]["containers"]) == 1
    rules = yaml.safe_load((ROOT / "deploy/prometheus/rules.yml").read_text())
    assert objects["PrometheusRule"]["spec"] == rules
    for percent in ("0", "100", "0.2", "half"):
        refusal = rendered(f"--set=taint.enabled=true,taint.maxPercent={percent}", status=1)
        assert "from 1 to 99" in refusal
    both = "--set=taint.enabled=true,nodeCondition.enabled=false"
    assert "needs nodeCondition.enabled" in rendered(both, status=1)


def test_the_chart_renders_with_only_the_values_that_release_1_had():
    added = """nodeCondition taint affinity priorityClassName podAnnotations podSecurityContext
        securityContext extraEnv extraVolumes extraVolumeMounts agentResources""".split()
    objects = rendered(*[f"--set={name}=null" for name in added])
    (pod,) = [x["spec"]["template"]["spec"] for x in objects if x["kind"] == "DaemonSet"]
    assert pod["securityContext"]["runAsUser"] == 746
    assert [each["securityContext"]["runAsNonRoot"] for each in pod["containers"]] == [True, True]
