"""The installed chart on a real API server, with the test in place of the kubelet.

Each node runs the chart's two containers as plain processes, with the chart's own arguments, and a
token of the chart's service account that is bound to a pod on that node.
"""

import os
import shutil
import uuid

from programs import BIN, ROOT, Client, wait_for

CHART = ROOT / "deploy/helm/gpuferry"
# Of the label, and of the taint that 0.2.0 set.
KEY = "gpuferry/unfit"
GOOD, BAD = "v100", "v100,width=4"


class Cluster:
    def __init__(self, api, home, daemon, background, *values, chart=CHART):
        self.api, self.home, self.daemon, self.background = api, home, daemon, background
        self.name = f"t{uuid.uuid4().hex[:8]}"
        self.nodes = []
        settings = [f"--set={value}" for value in values]
        api.helm("install", self.name, chart, "-n", self.name, "--create-namespace", *settings)
        self.daemon_set = f"/apis/apps/v1/namespaces/{self.name}/daemonsets/{self.name}"
        self.pod = api("GET", self.daemon_set)["spec"]["template"]["spec"]
        Client()("credentials", home / "secret")

    def upgrade(self):
        """As the manual does."""
        self.api.helm("upgrade", self.name, CHART, "-n", self.name, "--reuse-values")
        self.pod = self.api("GET", self.daemon_set)["spec"]["template"]["spec"]

    def container(self, name):
        return next(each for each in self.pod["containers"] if each["name"] == name)

    def account(self, name, spec):
        """Creates a pod, and returns the folder of its service account."""
        namespace = f"/api/v1/namespaces/{self.name}"
        # No controller has made the RuntimeClass that admission would look for.
        pod = {"metadata": {"name": name}, "spec": spec | {"runtimeClassName": None}}
        self.api("POST", f"{namespace}/pods", pod)
        request = {"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": name}}}
        path = f"{namespace}/serviceaccounts/{spec['serviceAccountName']}/token"
        folder = self.home / f"{name}-account"
        folder.mkdir()
        (folder / "token").write_text(self.api("POST", path, request)["status"]["token"])
        (folder / "namespace").write_text(self.name)
        shutil.copy(self.api.keys / "ca.pem", folder / "ca.crt")
        return folder

    def environment(self):
        port = str(self.api.port)
        return os.environ | {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": port,
        }

    def add_nodes(self, *simulations):
        added = [
            Node(self, f"{self.name}-{len(self.nodes) + number}", simulate)
            for number, simulate in enumerate(simulations)
        ]
        self.nodes += added
        status = {"status": {"desiredNumberScheduled": len(self.nodes)}}
        self.api("PATCH", f"{self.daemon_set}/status", status)
        return added


class Node:
    def __init__(self, cluster, name, simulate):
        self.cluster, self.api, self.name = cluster, cluster.api, name
        self.path = f"/api/v1/nodes/{name}"
        self.api("POST", "/api/v1/nodes", {"metadata": {"name": name}})
        ready = {"type": "Ready", "status": "True"}
        self.api("PATCH", f"{self.path}/status", {"status": {"conditions": [ready]}})
        self.server = self.agent = None
        self.port = 0
        self.restart_daemon(simulate)
        self.account = cluster.account(name, cluster.pod | {"nodeName": name})
        self.token = (self.account / "token").read_text()

    def local(self, text):
        """With this node's own folders and ports."""
        for in_pod, own in (
            ("/etc/gpuferry", f"{self.cluster.home}/secret"),
            ("/var/lib/gpuferry", f"{self.cluster.home}/{self.name}"),
            ("$(NODE_NAME)", self.name),
            ("127.0.0.1:7461", f"127.0.0.1:{self.port}"),
            ("0.0.0.0:7461", f"127.0.0.1:{self.port}"),
            ("0.0.0.0:7462", "127.0.0.1:0"),
        ):
            text = text.replace(in_pod, own)
        return text

    def restart_daemon(self, simulate):
        if self.server:
            self.server.stop()
        container = self.cluster.container("gpuferryd")
        os.environ.update({e["name"]: self.local(e.get("value", "")) for e in container["env"]})
        self.server = self.cluster.daemon(simulate, *map(self.local, container["args"]))
        self.port = int(self.server.address.rpartition(":")[2])

    def start_agent(self):
        container = self.cluster.container("agent")
        self.log = self.cluster.home / f"{self.name}-agent.log"
        with self.log.open("a") as log:
            self.agent = self.cluster.background(
                BIN / container["command"][0],
                *map(self.local, container["args"]),
                f"--service-account-dir={self.account}",
                "--interval=100ms",
                env=self.cluster.environment(),
                stderr=log,
            )

    def check(self):
        self.server.client("health --refresh --timeout 2m", status=None)

    def repair(self):
        self.restart_daemon(GOOD)
        self.check()

    def conditions(self):
        return {each["type"]: each for each in self.api("GET", self.path)["status"]["conditions"]}

    def wait_for_condition(self, status):
        wait_for(lambda: self.conditions().get("GPUUnfit", {}).get("status") == status)
        return self.conditions()["GPUUnfit"]

    def taints(self):
        taints = self.api("GET", self.path)["spec"].get("taints", [])
        return {each["key"]: each for each in taints}

    def is_cordoned(self):
        return self.api("GET", self.path)["spec"].get("unschedulable", False)

    def is_labelled(self):
        return KEY in self.api("GET", self.path)["metadata"].get("labels", {})

    def cordon(self, on):
        """As kubectl's cordon and uncordon do."""
        self.api("PATCH", self.path, {"spec": {"unschedulable": on or None}})

    def events(self):
        path = f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={self.name}"
        found = self.api("GET", path)["items"]
        found.sort(key=lambda event: int(event["metadata"]["resourceVersion"]))
        return [(event["type"], event["reason"], event["message"]) for event in found]

    def wait_for_event(self, reason):
        return wait_for(lambda: [event for event in self.events() if event[1] == reason])[-1]
