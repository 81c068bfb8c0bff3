"""What commands do when no daemon is named. The private one is told to simulate."""

import os
import socket
from pathlib import Path

import pytest
from programs import BIN, Client
from relay import Relay

import gpuferry

client = Client()


@pytest.fixture(autouse=True)
def no_daemon_here(home):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", 7461))
        except OSError:
            pytest.skip("something on this machine uses the default port")
    os.environ["GPUFERRYD_SIMULATE"] = "v100"
    os.environ["PATH"] += f":{BIN}"


def test_a_private_daemon_answers_and_then_has_a_history():
    # A probe of a daemon that has died must not pass.
    assert "--local" in client("runs list", status=3).stderr
    checked = client.json("check")
    assert client.json("runs show last")["id"] == checked["id"]
    assert client.json("top")["gpus"]
    with gpuferry.connect() as host:
        assert host.get().id == checked["id"]


def test_health_never_answers_from_a_private_history_unasked():
    client("check")
    assert "cannot reach" in client("health", status=3).stdout
    client("health --clear", status=3)
    client("health --local")


def test_a_service_that_is_down_is_named_and_not_replaced():
    Path("gpuferryd.service").touch()
    for words in ("check", "top --once"):
        assert "service is down" in client(words, status=3).stderr
    with pytest.raises(gpuferry.ConnectError):
        gpuferry.connect()


def test_credentials_mean_that_a_shared_daemon_is_wanted():
    os.environ["GPUFERRY_TOKEN"] = "s" * 32
    client("check", status=3)
    with pytest.raises(gpuferry.ConnectError):
        gpuferry.connect()


def test_a_token_in_a_pipe_is_not_used_up_by_the_choice_of_daemon(daemon):
    Path("token").write_text("s" * 32)
    server = daemon("v100", "--token-file=token")
    client("--token-file /dev/stdin devices --server", server.address, input="s" * 32)


def test_clearing_health_warns_of_the_history_as_other_commands_do(daemon):
    def warn(response):
        if "history" in response.DESCRIPTOR.fields_by_name:
            response.history.message = "the history is incomplete"

    with Relay(daemon(), change=warn) as relay:
        said = client("health --clear --server", relay.address, status=None).stderr
    assert "the history is incomplete" in said
