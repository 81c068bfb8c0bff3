"""Connections beside an HTTP proxy. 0.0.0.0 reaches this machine, and does not count as local."""

import os
import socketserver
import threading

import pytest
from programs import Client


@pytest.fixture
def proxy():
    """One that refuses every request, and keeps their first lines."""

    class Refuser(socketserver.StreamRequestHandler):
        def handle(self):
            server.requests.append(self.rfile.readline().decode())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Refuser) as server:
        server.requests = []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def address(daemon):
    return daemon().address.replace("127.0.0.1", "0.0.0.0")


@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY", "no_grpc_proxy"])
def test_a_host_in_an_exempt_block_is_reached_directly(proxy, address, variable):
    os.environ.update({"https_proxy": f"http://{proxy.address}", variable: "a.test, 0.0.0.0/8"})
    Client()("devices --server", address)
    assert not proxy.requests


@pytest.mark.parametrize("variable", ["grpc_proxy", "https_proxy", "http_proxy"])
def test_a_failure_through_a_proxy_names_its_variable(proxy, address, variable):
    os.environ.update({variable: f"http://me:secret@{proxy.address}", "no_proxy": "10.0.0.0/8"})
    one = Client()("devices --server", address, status=3).stderr
    many = Client()("fleet check --hosts - --format json", input=address, status=3).stdout
    assert proxy.requests[0].startswith(f"CONNECT {address} ")
    assert "no_proxy" in one and "403" in one
    for said in (one, many):
        assert variable in said and "secret" not in said


def test_a_password_that_breaks_the_url_is_not_printed(proxy, address):
    os.environ["https_proxy"] = f"http://127.0.0.1:secret/word@{proxy.address}"
    said = Client()("devices --server", address, status=3).stderr
    assert "https_proxy" in said and "percent-encode" in said and "secret" not in said


@pytest.mark.parametrize("url", ["", "socks5://{}", "http://me:a%40b@{}"])
def test_a_proxy_that_grpc_ignores_is_not_blamed(proxy, dead_address, url):
    os.environ["https_proxy"] = url.format(proxy.address)
    dead = dead_address.replace("127.0.0.1", "0.0.0.0")
    assert "proxy" not in Client()("devices --server", dead, status=3).stderr
    assert not proxy.requests
