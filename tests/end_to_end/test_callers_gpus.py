"""A run through the host's daemon uses the GPUs that its caller's CUDA would."""

import os
from pathlib import Path

import pytest
from programs import QUICK, Client
from relay import Relay

import gpuferry
from gpuferry._own_gpus import describe_own_gpus


@pytest.fixture
def server(daemon):
    server = daemon("v100,gpus=4")
    os.environ["CUDA_VISIBLE_DEVICES"] = "3,1"
    return server


def gpus(result):
    return result["spec"]["gpus"]


def test_the_variable_chooses_unless_a_gpu_is_named(server):
    assert gpus(server.client.json(QUICK)) == ["3"]
    assert gpus(server.client.json("check")) == ["3", "1"]
    assert gpus(server.client.json(QUICK, "--gpu=0")) == ["0"]
    with gpuferry.connect(server.address) as host:
        assert host.check().message.spec.gpus == ["3", "1"]
        assert host.dry_run("transfer").gpus == ["3"]
        assert host.dry_run("transfer", gpu=0).gpus == ["0"]
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    assert "CUDA_VISIBLE_DEVICES" in server.client(QUICK, status=4).stderr


def test_bandwidth_test_numbers_them_as_cuda_does(server):
    for device, expected in (("0", ["3"]), ("1", ["1"]), ("all", ["3", "1"])):
        server.client("compat bandwidthTest --htod", f"--device={device}")
        assert gpus(server.show("last")) == expected


def test_health_and_fleets_ignore_it(server):
    everything = ["0", "1", "2", "3"]
    server.client("health --refresh")
    assert gpus(server.show("last")) == everything
    Client()("fleet check --hosts -", input=server.address)
    assert gpus(server.show("last")) == everything
    gpuferry.fleet([server.address]).check()
    assert gpus(server.show("last")) == everything


def test_a_daemon_behind_a_tunnel_ignores_it(server):
    with Relay(server) as tunnel, gpuferry.connect(tunnel.address) as host:
        assert gpus(Client("--server", tunnel.address).json(QUICK)) == ["0"]
        assert host.dry_run("transfer").gpus == ["0"]


def test_python_lists_the_gpus_that_it_can_open(home):
    for minor, bus in enumerate(["0000:3b:00.0", "0000:1a:00.0"]):
        Path("proc/driver/nvidia/gpus", bus).mkdir(parents=True)
        Path("proc/driver/nvidia/gpus", bus, "information").write_text(
            f"Device Minor: \t {minor}\n"
        )
    Path("dev").mkdir()
    Path("dev/nvidia1").touch()
    assert describe_own_gpus(2, str(home)) == ["open:0000:1a:00.0"]
    assert describe_own_gpus(1, str(home)) == []
