"""A Kubernetes cluster of one real node inside a container, with IPv6 alone and no route out."""

import json

import roots
from programs import ROOT, wait_for

NODE = "gpu1"
PACKAGES = """buildah containerd containernetworking-plugins curl iproute2 iptables
    kubernetes-client openssl runc""".split()
PROGRAMS = "etcd helm kube-apiserver kube-controller-manager kube-scheduler kubelet".split()
# The bridge's address, and the first of the Services' range. There is no kube-proxy, so the API
# server itself listens on the second.
NODE_ADDRESS, API_ADDRESS = "fd00:1::1", "fd00:2::1"
KUBECONFIG, CERTIFICATE = "/root/.kube/config", "/srv/keys/apiserver.crt"

CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/srv/cni"}}
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.nvidia.runtime_type = "io.containerd.runc.v2"
"""
BRIDGE = {
    "type": "bridge",
    "bridge": "pods",
    "ipam": {
        "type": "host-local",
        "ranges": [[{"subnet": "fd00:1::/64"}]],
        "routes": [{"dst": "::/0", "gw": NODE_ADDRESS}],
    },
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "oomScoreAdj": 0,
    "address": "::",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    # The host's disk may be nearly full, and a deleted image cannot be fetched again.
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
}
ADMIN = {
    "apiVersion": "v1",
    "kind": "Config",
    "clusters": [
        {
            "name": "test",
            "cluster": {"server": f"https://[{API_ADDRESS}]", "certificate-authority": CERTIFICATE},
        }
    ],
    "users": [{"name": "admin", "user": {"token": "admin"}}],
    "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
    "current-context": "test",
}
FILES = {
    KUBECONFIG: json.dumps(ADMIN),
    "/srv/cni/pods.conflist": json.dumps(
        {"cniVersion": "1.0.0", "name": "pods", "plugins": [BRIDGE]}
    ),
    "/srv/kubelet.json": json.dumps(KUBELET),
    "/srv/keys/users.csv": "admin,admin,1,system:masters\n",
}
# The kubelet insists on setting these, which belong to the host's kernel. It gets plain files.
SYSCTLS = """vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes""".split()
PREPARE = f"""
    for name in {" ".join(SYSCTLS)}; do
        file=$(mktemp -p /run)
        echo 0 >$file
        mount --bind $file /proc/sys/$name
    done
    for folder in $(findmnt -nl -t cgroup -o TARGET); do mount -o remount,bind,rw $folder; done
    ln -s null /dev/kmsg
    ip link add pods address 02:00:00:00:00:01 type bridge
    ip address add {NODE_ADDRESS}/64 dev pods nodad
    ip address add {API_ADDRESS}/128 dev lo
    ip link set pods up
    openssl genrsa -out /srv/keys/accounts.key
"""
ETCD = "etcd --data-dir=/srv/etcd --unsafe-no-fsync"
API_SERVER = f"""kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=::
    --secure-port=443 --advertise-address={NODE_ADDRESS} --service-cluster-ip-range=fd00:2::/112
    --cert-dir=/srv/keys --token-auth-file=/srv/keys/users.csv --authorization-mode=RBAC
    --service-account-issuer=tests --service-account-key-file=/srv/keys/accounts.key
    --service-account-signing-key-file=/srv/keys/accounts.key --allow-privileged
    --kubelet-preferred-address-types=InternalIP"""
CLIENTS = (
    f"""kube-controller-manager --leader-elect=false --secure-port=0
        --root-ca-file={CERTIFICATE}""",
    "kube-scheduler --leader-elect=false --secure-port=0",
    f"kubelet --config=/srv/kubelet.json --hostname-override={NODE} --node-ip={NODE_ADDRESS}",
)


def boot_node(boot, folder, pause, *options):
    """A container in which containerd runs, and will use the image `pause` for each pod."""
    options = [*options, "--system-call-filter=@keyring bpf"]
    for name in PROGRAMS:
        options.append(f"--bind-ro={ROOT}/.tools/checkers/bin/{name}:/usr/local/bin/{name}")
    # Their overlays cannot be written on the container's own.
    for name in ("containerd", "containers"):
        (folder / name).mkdir()
        options.append(f"--bind={folder / name}:/var/lib/{name}")
    files = FILES | {"/etc/containerd/config.toml": CONTAINERD.format(pause=pause)}
    host = boot(roots.debian(packages=PACKAGES), files=files, options=options)
    host(PREPARE)
    return host


class Cluster:
    def __init__(self, host):
        self.host = host
        self._start(ETCD)
        self._start(API_SERVER)
        wait_for(lambda: self.kubectl("get --raw /readyz", status=None) == "ok")
        for command in CLIENTS:
            self._start(f"{command} --kubeconfig={KUBECONFIG}")
        wait_for(lambda: self.get("nodes")["items"] and self.get("serviceaccounts")["items"])
        wait_for(lambda: self.condition("Ready").get("status") == "True")

    def _start(self, command):
        words = command.split()
        self.host(f"systemd-run --unit={words[0]} --property=TimeoutStopSec=1", *words)

    def kubectl(self, words, *more, **options):
        return self.host(f"kubectl {words}", *more, **options).stdout

    def get(self, words):
        return json.loads(self.kubectl(f"get --output=json {words}"))

    def create(self, api_version, kind, name, **fields):
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
        self.kubectl("create --validate=false --filename=-", input=json.dumps(body))

    def condition(self, kind):
        conditions = self.get(f"node {NODE}")["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == kind), {})
