"""TLS, tokens and client certificates."""

import os
import ssl
from pathlib import Path

import grpc
import pytest
from grpc import StatusCode
from programs import BIN, QUICK, Client, api, run, wait_for

TLS = ["--tls-cert=keys/server.pem", "--tls-key=keys/server.key"]
TOKENS = ["--token-file=keys/token", "--read-only-token-file=keys/read-only-token"]
READS = {
    "GetHealth",
    "GetRun",
    "GetStoredChecks",
    "ListChecks",
    "ListDevices",
    "ListRuns",
    "WatchRun",
    "WatchTraffic",
}
METHODS = api.DESCRIPTOR.services_by_name["BenchmarkService"].methods


@pytest.fixture(autouse=True)
def keys(home):
    Client()("credentials keys --name gpus.test")


def outcome(stub, method, token):
    """Of an empty request, which a caller that is let in gets another answer to."""
    metadata = [("authorization", f"Bearer {token}")] if token else []
    try:
        answer = getattr(stub, method.name)(
            getattr(api, method.input_type.name)(), metadata=metadata
        )
        if isinstance(answer, grpc.Call):
            next(answer, None)
    except grpc.RpcError as error:
        if error.code() not in (StatusCode.NOT_FOUND, StatusCode.INVALID_ARGUMENT):
            return error.code()
    return StatusCode.OK


def test_every_rpc_heeds_missing_wrong_and_read_only_tokens(daemon):
    server = daemon("v100", *TLS, *TOKENS)
    stub = server.stub(grpc.ssl_channel_credentials(Path("keys/ca.pem").read_bytes()))
    full, reading = (
        Path("keys", name).read_text().strip() for name in ("token", "read-only-token")
    )
    assert {method.name for method in METHODS} > READS
    for method in METHODS:
        for wrong in (None, "x" * len(full), full[:-1], full + "0"):
            assert outcome(stub, method, wrong) == StatusCode.UNAUTHENTICATED, method.name
        allowed = StatusCode.OK if method.name in READS else StatusCode.PERMISSION_DENIED
        assert outcome(stub, method, reading) == allowed, method.name
        assert outcome(stub, method, full) == StatusCode.OK, method.name
    assert full[:-1] not in server.log.read_text() + server.scrape()


def test_the_client_uses_what_the_credentials_command_made(daemon):
    client = daemon("v100", *TLS, *TOKENS).client
    assert "--tls-ca" in client("devices", status=3).stderr
    os.environ["GPUFERRY_TLS_CA"] = "keys/ca.pem"
    assert "--token-file" in client("devices", status=3).stderr
    client(QUICK, "--token-file=keys/token", "--tls-name=gpus.test")
    client("devices --token-file=keys/token --tls-name=other.test", status=3)
    os.environ["GPUFERRY_TOKEN"] = Path("keys/read-only-token").read_text()
    client("runs watch last")
    assert "read-only" in client("runs delete last", status=3).stderr
    secrets = [*Path("keys").glob("*.key"), *Path("keys").glob("*token")]
    assert {path.stat().st_mode & 0o777 for path in secrets} == {0o600}


def test_only_a_certificate_from_the_right_authority_is_let_in(daemon):
    Client()("credentials strangers")
    server = daemon("v100", *TLS, "--tls-client-ca=keys/ca.pem")
    for folder, expected in (
        ("keys", StatusCode.OK),
        ("strangers", StatusCode.UNAVAILABLE),
        (None, StatusCode.UNAVAILABLE),
    ):
        identity = [Path(folder, f"client.{x}").read_bytes() for x in ("key", "pem") if folder]
        stub = server.stub(
            grpc.ssl_channel_credentials(Path("keys/ca.pem").read_bytes(), *identity)
        )
        assert {outcome(stub, method, None) for method in METHODS} == {expected}
    server.client(
        QUICK, "--tls-ca=keys/ca.pem", "--tls-cert=keys/client.pem", "--tls-key=keys/client.key"
    )


def test_renewed_certificates_and_tokens_need_no_restart(daemon):
    server = daemon("v100", *TLS, *TOKENS)
    old_token = Path("keys/token").rename("old-token")
    Client()("credentials keys --name renewed.test")
    served = tuple(server.address.split(":"))
    wait_for(lambda: ssl.get_server_certificate(served) == Path("keys/server.pem").read_text())
    server.client("devices --tls-ca=keys/ca.pem --tls-name=renewed.test --token-file=keys/token")
    server.client("devices --tls-ca=keys/ca.pem --token-file", old_token, status=3)


def test_renewing_keeps_the_certificates_names(daemon):
    client = Client()
    names = ["gpus.test", "*.rack.test", "10.0.0.5", "fd00::5", "localhost"]
    first = client("credentials keys --name", ",".join(names))
    renewed = client("credentials keys").stdout
    assert all(name in renewed for name in [*names, "127.0.0.1", "::1"]) and renewed == first.stdout
    server = daemon("v100", *TLS)
    for name in ("gpus.test", "a.rack.test", "10.0.0.5"):
        server.client("devices --tls-ca=keys/ca.pem --tls-name", name)


def test_new_names_replace_the_old_and_the_dropped_ones_are_listed():
    changed = Client()("credentials keys --name other.test").stdout
    renewed = Client()("credentials keys").stdout
    assert "gpus.test" in changed and "gpus.test" not in renewed
    assert "other.test" in renewed and "localhost" in renewed


def test_a_damaged_certificate_is_renewed_only_with_its_names():
    Path("keys/server.pem").write_text("damaged")
    assert "--name" in Client()("credentials keys", status=2).stderr
    assert "gpus.test" in Client()("credentials keys --name gpus.test").stdout


@pytest.mark.parametrize("half", [[], TLS, TOKENS])
def test_listening_beyond_loopback_takes_both_tls_and_authentication(half):
    command = [BIN / "gpuferryd", "--simulate=v100", "--listen=0.0.0.0:0", "--metrics-listen=off"]
    assert "--insecure" in run(*command, *half, status=2).stderr


def test_a_token_crosses_the_network_in_clear_only_on_request(daemon):
    client = daemon("v100", "--insecure", *TOKENS, listen="0.0.0.0:0").client
    assert "--insecure" in client("devices --token-file=keys/token", status=2).stderr
    client("devices --token-file=keys/token --insecure")
