"""The agent outlives an API server whose answers have no bound."""

import os
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from programs import BIN, Client, wait_for


@pytest.mark.parametrize(
    "body",
    [lambda: '{"a":' * 200_000 + "1" + "}" * 200_000, lambda: " " * (65 << 20)],
    ids=["deep", "large"],
)
def test_the_answer_is_refused(daemon, background, body):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):
                self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{body()}".encode())

    Client()("credentials account")
    Path("account/ca.pem").rename("account/ca.crt")
    Path("account/namespace").write_text("ours")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("account/server.pem", "account/server.key")
    with HTTPServer(("127.0.0.1", 0), Handler) as api, Path("log").open("w") as log:
        api.socket = tls.wrap_socket(api.socket, server_side=True)
        threading.Thread(target=api.serve_forever, daemon=True).start()
        os.environ["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
        os.environ["KUBERNETES_SERVICE_PORT"] = str(api.server_port)
        options = ["--node=n", "--name=n", "--service-account-dir=account"]
        options.append(f"--server={daemon().address}")
        agent = background(BIN / "gpuferry-kubernetes", *options, stderr=log)
        wait_for(lambda: "limit" in Path("log").read_text() or agent.poll() is not None)
        api.shutdown()
    assert agent.poll() is None
