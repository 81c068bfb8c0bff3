"""What a daemon without credentials lets each user of its host do."""

import fcntl
import os
import signal
import socket
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL
from pathlib import Path

import grpc
import pytest
from programs import (
    BIN,
    ENDLESS,
    QUICK,
    ROOT,
    Client,
    api,
    events_until,
    run,
    socket_name,
    tool,
    wait_for,
)

import gpuferry

# They need no accounts.
ALICE, BOB, SERVICE, OPERATORS = 61001, 61002, 61003, 61004
DEFAULT = "127.0.0.1:7461"
LONG = {"sizes": range(64 << 20, 65 << 20, 256), "memories": ["MEMORY_PINNED"]}
HOLD_SOCKET = f"""
import signal, socket
held = socket.create_server("\\0{socket_name(DEFAULT)}", family=socket.AF_UNIX)
open("holding", "w")
signal.pause()
"""
FORWARD_PORT = """
import socket, threading
def copy(source, sink):
    while block := source.recv(65536):
        sink.sendall(block)
port = socket.create_server(("127.0.0.1", 7461))
open("forwarding", "w")
while True:
    ends = port.accept()[0], socket.socket(socket.AF_UNIX)
    ends[1].connect("socket")
    for pair in (ends, ends[::-1]):
        threading.Thread(target=copy, args=pair).start()
"""


def as_user(uid, groups=()):
    listed = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
    return [tool("setpriv"), f"--reuid={uid}", f"--regid={uid}", listed]


class User(Client):
    def __init__(self, uid, address, groups=()):
        super().__init__("--server", address)
        self.prefix = as_user(uid, groups)

    def command(self, words, *more):
        return [*self.prefix, *super().command(words, *more)]


@pytest.fixture
def others(home):
    """Lets the test act as other users."""
    if os.geteuid() != 0:
        pytest.skip("only root can act as other users")
    if run(*as_user(ALICE), "env", BIN / "gpuferry", "--version", status=None).returncode != 0:
        pytest.skip("other users cannot run this build")
    home.chmod(0o1777)


@pytest.fixture
def accounts(others):
    """A prefix for commands that see the user and the group gpuferry."""
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("this host allows no mount namespace")
    Path("passwd").write_text(f"gpuferry:x:{SERVICE}:{OPERATORS}::/:\nalice:x:{ALICE}:0::/:\n")
    Path("group").write_text(f"gpuferry:x:{OPERATORS}:\n")
    script = 'mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


@pytest.fixture
def own_network(others):
    """Moves this thread to a network of its own, where the default address is the test's."""
    new_network, set_flags, up = 0x40000000, 0x8914, 1
    with open("/proc/thread-self/ns/net") as before:
        if CDLL(None).unshare(new_network) != 0:
            pytest.skip("this host allows no network namespace")
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))
        yield
        assert CDLL(None).setns(before.fileno(), new_network) == 0


def refusal(call, request):
    with pytest.raises(grpc.RpcError) as error:
        call(request)
    return error.value.code()


def python_health():
    """In another process, since gRPC's threads are not in the test's network."""
    code = "import gpuferry; gpuferry.connect().health()"
    return run(sys.executable, "-c", code, cwd=ROOT / "python", status=None)


@pytest.mark.parametrize("listen", ["127.0.0.1:0", "0.0.0.0:0", "unix:socket"])
def test_the_daemons_own_user_needs_no_set_up(daemon, listen):
    server = daemon("v100", "--insecure", listen=listen)
    address = server.address.replace("0.0.0.0", "localhost")
    assert Client("--server", address).json(QUICK)["user"] != "anonymous"
    Client("--server", address)("runs baseline last")
    with gpuferry.connect(address) as host:
        host.delete("last")


def test_tls_alone_does_not_hide_the_caller(daemon):
    Client()("credentials keys")
    server = daemon("v100", "--tls-cert=keys/server.pem", "--tls-key=keys/server.key")
    server.client(QUICK, "--tls-ca=keys/ca.pem")
    server.client("runs baseline last --tls-ca=keys/ca.pem")
    with gpuferry.connect(server.address, tls_ca="keys/ca.pem") as host:
        host.delete("last")


def test_a_tcp_caller_reads_and_runs_and_touches_only_anonymous_runs(daemon):
    server = daemon("v100,pace=1")
    stub, denied = server.stub(anonymous=True), grpc.StatusCode.PERMISSION_DENIED
    theirs = server.client.json(QUICK)["id"]
    assert stub.GetRun(api.GetRunRequest(id=theirs)).run.measurements
    assert refusal(stub.DeleteRun, api.DeleteRunRequest(id=theirs)) == denied
    assert refusal(stub.CancelRun, api.CancelRunRequest(id=theirs)) == denied
    ours = stub.CreateRun(api.CreateRunRequest(spec={"transfer": LONG})).run.id
    assert refusal(stub.SetBaseline, api.SetBaselineRequest(id=ours)) == denied
    stub.CancelRun(api.CancelRunRequest(id=ours))
    assert server.ended(ours)["state"] == "RUN_STATE_CANCELLED"
    stub.DeleteRun(api.DeleteRunRequest(id=ours))


def test_a_repeated_request_id_does_not_cancel_anothers_run(daemon):
    server = daemon("v100,pace=1")
    asked = {"spec": {"transfer": LONG}, "request_id": "shared"}
    theirs = server.stub().CreateRun(api.CreateRunRequest(**asked)).run.id
    stub = server.stub(anonymous=True)
    stream = stub.ExecuteRun(api.ExecuteRunRequest(**asked, cancel_on_disconnect=True))
    assert next(stream).event.run_id == theirs
    stream.cancel()
    wait_for(lambda: server.series("gpuferry_rpcs_total", method="ExecuteRun"))
    # Writes go in order, so any cancelling is done before this is queued.
    stub.CreateRun(api.CreateRunRequest(spec={"check": {}}))
    count = int(server.show(theirs).get("measurement_count", 0))
    wait_for(lambda: int(server.show(theirs).get("measurement_count", 0)) > count + 1)


def test_a_user_touches_only_their_own_runs(others, daemon):
    server = daemon("v100,pace=1", "--schedule=1h")
    alice, bob = User(ALICE, server.address), User(BOB, server.address)
    scheduled = wait_for(lambda: server.client.json("runs list").get("runs"))[0]["id"]
    assert "scheduled" in alice("runs delete", scheduled, status=3).stderr
    with alice.start(ENDLESS) as process:
        events_until(process, "measurement")
        assert "group gpuferry" in bob("runs cancel last", status=3).stderr
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert bob.json("runs show last")["state"] == "RUN_STATE_CANCELLED"
    bob("runs delete last", status=3)
    alice("runs delete last")

    assert alice.json(QUICK)["user"] == str(ALICE)
    alice("runs baseline last", status=3)
    server.client("runs baseline last")
    alice("runs baseline last --clear", status=3)
    assert "baseline" in alice("runs delete last", status=3).stderr


def test_operators_are_root_the_daemons_user_and_the_group(accounts, daemon):
    server = daemon(prefix=accounts + as_user(BOB))
    assert User(ALICE, server.address).json(QUICK)["user"] == "alice"
    User(ALICE, server.address, groups=[1, 2])("runs baseline last", status=3)
    User(ALICE, server.address, groups=[*range(1, 300), OPERATORS])("runs baseline last")
    User(OPERATORS, server.address)("runs baseline last")
    User(BOB, server.address)("runs baseline last")
    server.client("runs baseline last")
    with gpuferry.connect(server.address) as host:
        host.delete("last")


def test_callers_that_come_and_go_keep_their_own_rights(others, daemon):
    server = daemon()
    server.client(QUICK)
    turns = [(server.client, 0), (User(ALICE, server.address), 3)] * 15
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda turn: turn[0]("runs baseline last", status=turn[1]), turns))


def test_only_an_operator_loads_a_gpu_that_another_holds(daemon, home):
    server = daemon(f"v100,pace=1,busy-file={home}/job")
    stub = server.stub(anonymous=True)
    request = api.CreateRunRequest(spec={"check": {}, "when_busy": "WHEN_BUSY_RUN"})
    assert server.ended(stub.CreateRun(request).run.id)["state"] == "RUN_STATE_SUCCEEDED"

    # The GPU is idle when these are queued, and a restart does not change whose they are.
    ahead = server.client.detach(ENDLESS)
    wait_for(lambda: server.show(ahead)["state"] == "RUN_STATE_RUNNING")
    anonymous = stub.CreateRun(request).run.id
    operators = server.client.detach(QUICK, "--when-busy=run")
    Path("job").touch()
    server.stop()
    server.start()
    refused = server.ended(anonymous)
    assert refused["error"]["reason"] == "ERROR_REASON_PERMISSION_DENIED"
    assert not refused.get("measurements")
    server.client("runs watch", anonymous, status=3)
    with gpuferry.connect(server.address) as host, pytest.raises(gpuferry.AccessError):
        host.watch(anonymous).wait()
    assert server.ended(operators)["measurements"][0]["disturbed"]


def test_bandwidth_test_works_for_an_ordinary_user(others, daemon, home):
    alice = User(ALICE, daemon().address)
    assert "Result = PASS" in alice("compat bandwidthTest").stdout
    alone = [BIN / "gpuferry", "--simulate=v100,busy=0", "compat", "bandwidthTest"]
    assert "Result = PASS" in run(*alice.prefix, *alone).stdout


def test_a_daemon_whose_socket_is_taken_does_not_start(daemon):
    server = daemon()
    server.stop()
    with socket.socket(socket.AF_UNIX) as holder:
        holder.bind("\0" + socket_name(server.address))
        done = run(*server.command, f"--listen={server.address}", status=1)
    assert socket_name(server.address) in done.stderr


def test_the_installed_services_address_is_not_an_ordinary_users(own_network, accounts, daemon):
    impostor = daemon(listen=DEFAULT, prefix=as_user(ALICE))
    User(ALICE, DEFAULT)("check")
    Client()("health")
    Path("gpuferryd.service").touch()
    assert str(ALICE) in Client()("health", status=3).stdout
    assert "not the installed service" in python_health().stderr
    User(ALICE, DEFAULT)("health")
    impostor.stop()
    assert "refused" in Client()("health", status=3).stdout

    daemon(listen=DEFAULT, prefix=as_user(SERVICE))
    for words in ("check", "health"):
        run(*accounts, *Client().command(words))


def test_a_port_that_root_forwards_is_used_whoever_holds_its_socket(
    own_network, daemon, background
):
    """As with Docker's published port."""
    daemon(listen="unix:socket").client("check")
    background(*as_user(ALICE), "/usr/bin/python3", "-c", HOLD_SOCKET)
    background(sys.executable, "-c", FORWARD_PORT)
    wait_for(lambda: Path("holding").exists() and Path("forwarding").exists())
    for _ in ("without the service", "with it"):
        Client()("health")
        assert python_health().returncode == 0
        Path("gpuferryd.service").touch()
