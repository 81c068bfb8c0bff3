"""What releases offer keeps working. The files in released/ are as they made them, for good."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import grpc
import interface
import pytest
from programs import BIN, ENDLESS, ROOT, Client, api, build_cuda_project, run, stop, tool

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("image", sorted(RELEASED.glob("protos-*.binpb")), ids=lambda p: p.name)
def test_the_protos_break_nothing(image, home):
    run(tool("buf"), "breaking", ROOT / "proto", "--against", image)
    # A renamed field would be noticed.
    shutil.copytree(ROOT / "proto", home / "proto")
    changed = home / "proto/gpuferry/v1/run.proto"
    changed.write_text(changed.read_text().replace("bool scheduled", "bool timed"))
    assert "timed" in run(tool("buf"), "breaking", "proto", "--against", image, status=100).stdout


@pytest.mark.parametrize("kinds", interface.PARTS, ids=lambda kinds: kinds[0])
def test_every_name_is_still_there(kinds):
    lines = [x for path in RELEASED.glob("interface-*.txt") for x in path.read_text().splitlines()]
    released = {line for line in lines if line.split()[0] in kinds}
    assert released
    assert sorted(released - set(interface.PARTS[kinds]())) == []


def as_variables(prefix, path):
    def text(value):
        return ",".join(value) if isinstance(value, list) else json.dumps(value).strip('"')

    settings = tomllib.loads(path.read_text())
    return {prefix + key.upper().replace("-", "_"): text(x) for key, x in settings.items()}


@pytest.mark.parametrize("source", ["file", "environment"])
def test_every_setting_is_still_read(source, background):
    Client()("credentials secrets")
    files = {"GPUFERRYD_": RELEASED / "gpuferryd-1.toml", "GPUFERRY_": RELEASED / "client-1.toml"}
    for prefix, path in files.items():
        os.environ.update(
            {prefix + "CONFIG": str(path)} if source == "file" else as_variables(prefix, path)
        )
    daemon = background(BIN / "gpuferryd", stdout=subprocess.PIPE, text=True)
    with daemon.stdout:
        ready = re.fullmatch(r"ready grpc=(\S+) metrics=\S+\n", daemon.stdout.readline())

    result = json.loads(Client("--server", ready[1])("check").stdout)
    host = result["environment"]
    assert (host["host"], host["labels"], host["simulation"]) == ("node", {"zone": "a"}, "t4")
    assert result["spec"]["check"]["min_h2d_bytes_per_second"] == 1e9
    assert "limit of 100" in Client("--server", ready[1])(ENDLESS, status=2).stderr
    assert stop(daemon) == 0


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (0, "--simulate v100 check"),
        (0, "--simulate v100,generation=2,uplink=hidden check"),
        (1, "--simulate v100,generation=2,uplink=hidden check --strict"),
        (1, "--simulate v100,scale=0.4 check"),
        (2, "--simulate v100 check --gpu 7"),
        (2, "--simulate v100 runs show nosuch"),
        (2, "--simulate nosuch check"),
        (2, "--nosuch"),
        (3, "--server unix:nosuch devices"),
        (4, "--simulate v100,fault=corrupt check"),
        (4, "--simulate v100,fault=crash check"),
        (5, "--simulate v100,busy=0 check --when-busy skip"),
        (0, "--simulate v100 compat bandwidthTest"),
        (1, "--simulate v100,fault=corrupt compat bandwidthTest"),
    ],
)
def test_exit_statuses_keep_their_meanings(status, words):
    Client()(words, status=status)


def test_the_daemons_exit_statuses_keep_their_meanings(home):
    run(BIN / "gpuferryd", "--nosuch", status=2)
    (home / "file").touch()
    run(BIN / "gpuferryd", "--simulate=v100", "--state-dir=file/state", status=1)


def test_an_rpc_error_still_ends_in_its_hint(daemon):
    with pytest.raises(grpc.RpcError) as refusal:
        daemon().stub().GetRun(api.GetRunRequest(id="nosuch"))
    assert refusal.value.code() == grpc.StatusCode.NOT_FOUND
    assert re.fullmatch(r"there is no run 'nosuch'\nhint: .+", refusal.value.details())


def test_the_staged_copier_builds_into_a_users_project(home):
    build_cuda_project(RELEASED / "staged-1", "app", f"-DGPUFERRY={ROOT}")
    assert (home / "app/app").exists()
