"""The HTTP server behind /metrics."""

import resource
import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
from programs import PATIENCE, fetch, need_ipv6, wait_for

# Prometheus's, in seconds. A slower scrape counts as a daemon that is down.
DEFAULT_SCRAPE_TIMEOUT = 10


def connect(server):
    host, _, port = server.metrics_address.rpartition(":")
    return socket.create_connection((host.strip("[]"), int(port)), timeout=PATIENCE)


def is_open(connection):
    """For one on which the daemon has nothing to say."""
    connection.setblocking(False)
    try:
        return bool(connection.recv(1))
    except BlockingIOError:
        return True
    except ConnectionError:
        return False


def exchange(server, request):
    """Every byte of the answer, until the daemon closes the connection."""
    with connect(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(request)
        return answer.read()


def test_an_ipv6_address_is_served(daemon):
    need_ipv6()
    server = daemon("v100", "--metrics-listen=[::1]:0")
    assert server.metrics_address.startswith("[::1]:")
    assert server.series("gpuferry_devices") == [1]


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "[::]"])
def test_either_wildcard_serves_both_families(daemon, wildcard):
    need_ipv6()
    port = daemon("v100", f"--metrics-listen={wildcard}:0").metrics_address.rpartition(":")[2]
    for host in ("127.0.0.1", "[::1]"):
        assert "\ngpuferry_devices 1\n" in fetch(f"http://{host}:{port}/metrics")


def test_head_gives_the_headers_alone(daemon):
    request = b"HEAD /metrics HTTP/1.1\r\nHost: node\r\nConnection: close\r\n\r\n"
    headers, _, body = exchange(daemon(), request).partition(b"\r\n\r\n")
    assert headers.startswith(b"HTTP/1.1 200 ") and b"text/plain; version=0.0.4" in headers
    assert body == b""


@pytest.mark.parametrize(
    ("line", "statuses"),
    [
        ("GET /metrics?name=value", {200}),
        ("GET /", {404}),
        ("GET /metrics/more", {404}),
        ("POST /metrics", {405, 501}),
        ("nonsense", {400}),
    ],
)
def test_each_request_gets_its_status_and_the_next_scrape_works(daemon, line, statuses):
    server = daemon()
    answer = exchange(server, f"{line} HTTP/1.0\r\nContent-Length: 0\r\n\r\n".encode())
    assert int(answer.split()[1]) in statuses
    assert (b"gpuferry_devices" in answer) == (statuses == {200})
    assert server.series("gpuferry_devices") == [1]


def test_a_client_that_shuts_down_its_sending_side_gets_the_whole_page(daemon):
    server = daemon("v100,gpus=8")
    server.client("check")
    with connect(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        connection.shutdown(socket.SHUT_WR)
        page = answer.read()
    assert len(page) > 16384 and page.splitlines()[-1].startswith(b"gpuferry_health_info")


def test_one_connection_serves_several_scrapes(daemon):
    with closing(HTTPConnection(daemon().metrics_address, timeout=PATIENCE)) as connection:
        for method in ("GET", "HEAD", "GET"):
            connection.request(method, "/metrics")
            answer = connection.getresponse()
            assert (b"gpuferry_devices" in answer.read()) == (method == "GET")
            assert not answer.will_close


@pytest.mark.parametrize("sent", [b"", b"GET /metrics HTTP/1.1\r\nHo"])
def test_a_silent_client_holds_up_no_scrape_and_is_dropped(daemon, sent):
    server = daemon()

    def scraped_meanwhile():
        with connect(server) as silent:
            silent.sendall(sent)
            assert server.series("gpuferry_devices") == [1]
            meanwhile = is_open(silent)
            wait_for(lambda: not is_open(silent))
            return meanwhile

    # On a loaded machine, the client may be dropped before the scrape has ended.
    wait_for(scraped_meanwhile)


def test_a_crowd_of_idle_connections_does_not_make_prometheus_give_up(daemon):
    server = daemon()
    with ExitStack() as crowd:
        for _ in range(200):
            crowd.enter_context(connect(server))
        scraper = HTTPConnection(server.metrics_address, timeout=DEFAULT_SCRAPE_TIMEOUT)
        crowd.callback(scraper.close)
        scraper.request("GET", "/metrics")
        assert b"gpuferry_devices" in scraper.getresponse().read()


def test_a_crowd_takes_no_descriptors_that_a_run_needs(daemon):
    server = daemon("v100", "--keep-warm=0")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    with ExitStack() as crowd:
        for _ in range(200):
            crowd.enter_context(connect(server))
        assert server.client.json("check")["state"] == "RUN_STATE_SUCCEEDED"
    assert server.series("gpuferry_check_verdict") == [0]
    assert "refusing connections" not in server.log.read_text()


def test_a_scrape_that_finds_no_descriptor_is_served_later_and_floods_no_log(daemon):
    server = daemon()
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (5, limit[1]))
    with closing(HTTPConnection(server.metrics_address, timeout=PATIENCE)) as scraper:
        scraper.request("GET", "/metrics")
        server.client("devices --connect-timeout 200ms", status=3)
        wait_for(lambda: "refusing connections" in server.log.read_text())
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limit)
        assert b"gpuferry_devices" in scraper.getresponse().read()
    assert server.log.read_text().count("\n") < 100


def test_a_stop_waits_for_no_client(daemon):
    server = daemon()
    with connect(server) as talker, ExitStack() as crowd:
        talker.sendall(b"GET /metrics HTTP/1.1\r\nNever-Ending: ")
        server.scrape()
        for _ in range(200):
            crowd.enter_context(connect(server))
        server.process.terminate()

        def has_stopped():
            with suppress(OSError):
                talker.send(b"x")
            return server.process.poll() is not None

        # A byte at each look keeps it from timing out, and never reaches the limit on a request.
        wait_for(has_stopped)
    assert server.process.returncode == 0
