"""The daemon goes on serving when descriptors run out or a disk stalls, and says when it cannot."""

import os
import resource
import socket
import sqlite3
from contextlib import ExitStack, closing

import grpc
from programs import BIN, PATIENCE, QUICK, Client, api, need_ipv6, run, service_pb2_grpc, wait_for


def test_more_connections_than_descriptors_hold_up_only_new_clients_and_only_meanwhile(daemon):
    server = daemon("v100", "--keep-warm=0")
    channel = grpc.insecure_channel(server.address)
    connected = service_pb2_grpc.BenchmarkServiceStub(channel)
    health = channel.unary_unary("/grpc.health.v1.Health/Check")
    serving = health(b"")
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    host, port = server.address.split(":")
    with ExitStack() as crowd:
        for _ in range(150):
            crowd.enter_context(socket.create_connection((host, int(port))))
        wait_for(lambda: server.series("gpuferry_accepting_connections") == [0])
        wait_for(lambda: health(b"") != serving)
        events = list(connected.ExecuteRun(api.ExecuteRunRequest(spec={"check": {}})))
        assert not events[-1].event.ended.HasField("error")
    wait_for(lambda: server.series("gpuferry_accepting_connections") == [1])
    wait_for(lambda: health(b"") == serving)
    wait_for(lambda: server.client("devices", status=None).returncode == 0)


def test_a_daemon_that_had_no_descriptor_at_all_recovers(daemon):
    server = daemon()
    limit = resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (5, limit[1]))
    server.client("devices --connect-timeout 200ms", status=3)
    wait_for(lambda: "refusing connections" in server.log.read_text())
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, limit)
    server.client(QUICK)


def test_a_token_file_that_never_answers_stalls_no_call(daemon, home):
    (home / "token").write_text("0123456789abcdef")
    (home / "copy").write_text("0123456789abcdef")
    server = daemon("v100", f"--token-file={home}/token")
    os.mkfifo(home / "stalled")
    (home / "stalled").rename(home / "token")
    server.client("check --token-file copy")
    assert "--token-file" in server.client("devices", status=3).stderr


def test_writes_that_wait_for_the_history_stall_no_read(daemon):
    server = daemon()
    stored = server.client.json(QUICK)
    stub = server.stub()
    with closing(sqlite3.connect(server.folder / "history.db", isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        # More than gRPC has threads. Each waits two seconds for its lock.
        request = api.SetBaselineRequest(id=stored["id"])
        writes = [stub.SetBaseline.future(request) for _ in range(200)]
        stub.ListDevices(api.ListDevicesRequest(), timeout=PATIENCE)
        assert list(stub.WatchRun(api.WatchRunRequest(id=stored["id"]), timeout=PATIENCE))
        assert server.show("last") == stored
        assert sum(write.done() for write in writes) < 100
    assert writes[-1].result().run.baseline


def test_a_wildcard_serves_both_families_and_a_taken_port_is_refused(daemon, home):
    server = daemon("v100", "--insecure", listen="0.0.0.0:0")
    port = server.address.rpartition(":")[2]
    Client("--server", f"127.0.0.1:{port}")("devices")
    second = [BIN / "gpuferryd", f"--state-dir={home}/other", f"--listen=127.0.0.1:{port}"]
    assert f"127.0.0.1:{port}" in run(*second, "--simulate=v100", status=1).stderr
    need_ipv6()
    Client("--server", f"[::1]:{port}")("devices")
