"""A real kube-apiserver and etcd on loopback, with RBAC and no controllers."""

import json
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from programs import PATIENCE, Client, free_port, run, stop, tool, wait_for

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class ApiServer:
    def __init__(self, folder):
        self.keys = keys = Path(folder) / "keys"
        Client()("credentials", keys)
        self.token = (keys / "token").read_text().strip()
        (keys / "users.csv").write_text(f"{self.token},admin,1,system:masters\n")
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        etcd = f"""--data-dir={folder}/etcd --listen-client-urls={store} --unsafe-no-fsync
            --advertise-client-urls={store} --listen-peer-urls={peers}
            --initial-advertise-peer-urls={peers} --initial-cluster=default={peers}"""
        options = f"""--etcd-servers={store} --bind-address=127.0.0.1 --secure-port={self.port}
            --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
            --authorization-mode=RBAC --token-auth-file={keys}/users.csv
            --tls-cert-file={keys}/server.pem --tls-private-key-file={keys}/server.key
            --service-account-key-file={keys}/client.pem --service-account-issuer=tests
            --service-account-signing-key-file={keys}/client.key
            --service-cluster-ip-range=10.0.0.0/24"""
        commands = [[tool("etcd"), *etcd.split()], [tool("kube-apiserver"), *options.split()]]
        self.etcd, self.process = (subprocess.Popen(each, **QUIET) for each in commands)
        self.tls = ssl.create_default_context(cafile=keys / "ca.pem")

    def wait_until_ready(self):
        wait_for(lambda: self.call("GET", "/api/v1/namespaces/default")[0] == 200)
        wait_for(lambda: self.call("GET", "/readyz")[0] == 200)

    def stop(self):
        # A graceful stop takes seconds, and nothing is kept.
        self.process.kill()
        self.process.wait()
        stop(self.etcd)

    def call(self, method, path, body=None, token=None, kind=None):
        """The HTTP status, which is 0 if there was no answer, and the answer's text."""
        kind = kind or ("application/merge-patch+json" if method == "PATCH" else "application/json")
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            with urllib.request.urlopen(request, context=self.tls, timeout=PATIENCE) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError as error:
            return 0, str(error)

    def __call__(self, method, path, body=None):
        status, text = self.call(method, path, body)
        assert status in (200, 201), text
        return json.loads(text)

    def helm(self, *words, **options):
        access = [f"--kube-apiserver={self.url}", f"--kube-ca-file={self.keys}/ca.pem"]
        return run(tool("helm"), *words, *access, f"--kube-token={self.token}", **options)
