"""The chart, installed on a Cluster with simulated GPUs."""

import json
import uuid

import images
from kubernetes_node import NODE
from programs import wait_for

CHART = "/srv/deploy/helm/gpuferry"
NAME = "gpuferry"


class Release:
    def __init__(self, cluster):
        self.cluster, self.host = cluster, cluster.host
        self.state = f"/var/lib/gpuferry-{uuid.uuid4().hex[:8]}"

    def install(self, simulate, *options, chart=CHART, arguments=()):
        values = f"image.repository={images.REPOSITORY},image.pullPolicy=Never"
        extra = json.dumps([f"--simulate={simulate}", *arguments])
        options = [f"--set={values},statePath={self.state}", *options]
        self.host("helm install", NAME, chart, f"--set-json=extraArgs={extra}", *options)

    def upgrade(self, *options):
        """Returns the pod that replaces the present one, once it is ready."""
        old = self.pod()["metadata"]["name"]
        self.host("helm upgrade --reuse-values", NAME, CHART, *options)
        wait_for(lambda: self.pod()["metadata"]["name"] != old)
        return self.ready_pod()

    def remove(self):
        """Also checks that the uninstall leaves nothing on the node."""
        kubectl = self.cluster.kubectl
        # pytest shows these only for a test that failed.
        print(kubectl("describe pods"), kubectl(f"describe node {NODE}"))
        print(
            kubectl(
                f"logs --all-containers --tail=30 -l app.kubernetes.io/name={NAME}", status=None
            )
        )
        self.host("helm uninstall --ignore-not-found", NAME)
        kubectl("delete pods --all --grace-period=10")
        wait_for(lambda: not self.cluster.get("pods")["items"])
        kubectl("delete events --all --wait=false")
        assert not self.cluster.condition("GPUUnfit") and not self.is_cordoned()
        assert "gpuferry/unfit" not in self.cluster.get(f"node {NODE}")["metadata"]["labels"]

    def pod(self):
        selectors = (
            f"--selector=app.kubernetes.io/name={NAME} --field-selector=spec.nodeName={NODE}"
        )
        return wait_for(lambda: self.cluster.get(f"pods {selectors}")["items"])[0]

    def ready_pod(self):
        def if_ready():
            pod = self.pod()
            conditions = {each["type"]: each["status"] for each in pod["status"]["conditions"]}
            return conditions.get("Ready") == "True" and pod

        return wait_for(if_ready)

    def containers(self):
        return {each["name"]: each for each in self.pod()["status"].get("containerStatuses", [])}

    def exec(self, *command, container="gpuferryd", **options):
        words = f"exec {self.pod()['metadata']['name']} --container={container} --"
        return self.cluster.kubectl(words, *command, **options)

    def check(self, status=0):
        """The schedule's first check can be a minute away."""
        self.ready_pod()
        return json.loads(self.exec("gpuferry", "check", "--format=json", status=status))

    def wait_for_condition(self, status):
        wait_for(lambda: self.cluster.condition("GPUUnfit").get("status") == status)
        return self.cluster.condition("GPUUnfit")

    def wait_for_event(self, reason):
        """Its line in `kubectl describe node`."""

        def lines():
            events = self.cluster.kubectl(f"describe node {NODE}").partition("\nEvents:")[2]
            return [line for line in events.splitlines() if line.split()[1:2] == [reason]]

        return wait_for(lines)[-1]

    def is_cordoned(self):
        return self.cluster.get(f"node {NODE}")["spec"].get("unschedulable", False)
