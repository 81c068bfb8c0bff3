"""The wheels of scripts/release.sh, installed outside the checkout. See scripts/test_wheel.sh."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import pytest
from programs import ROOT, clean_environment, run, stop, unwrapped
from ssh_server import sshd  # noqa: F401

TOOLS = ROOT / ".tools"
PYTHONS = {age: TOOLS / f"python-{age}/bin/python" for age in ("oldest", "newest")}
(LINUX,) = ROOT.glob("build-release/gpuferry-*-py3-none-manylinux_2_28_x86_64.whl")
(PURE,) = ROOT.glob("build-release/gpuferry-*-py3-none-any.whl")
TRACE = ROOT / "tests/end_to_end/traces/blur.json.gz"
PIP = ["-m", "pip", "install"]

FROM_PYTHON = """
import sys, gpuferry
from gpuferry import _staged_library
assert "/python/gpuferry" not in gpuferry.__file__
with gpuferry.connect(simulate="h100") as host:
    before, after = host.check(), host.check()
    assert host.top().rows()[0]["state"] != "no-answer"
assert "Findings" in str(after) and not gpuferry.compare(before, after).message.regression
assert "Copies take 86%" in gpuferry.diagnose(sys.argv[1], simulate="h100").answer
assert gpuferry.report(after).startswith("<!DOCTYPE") and gpuferry.recipes()
assert _staged_library._path().endswith("/lib/libgpuferry_staged.so.1")
"""


@pytest.fixture(autouse=True)
def home():
    """With nothing of gpuferry's on the PATH, and no package index."""
    with tempfile.TemporaryDirectory(prefix="wheel-", dir="/tmp") as folder:
        variables = clean_environment(folder) | {"PATH": "/usr/bin:/bin", "PIP_NO_INDEX": "1"}
        variables.pop("PYTHONPATH", None)
        with mock.patch.dict(os.environ, variables, clear=True), contextlib.chdir(folder):
            yield Path(folder)


@pytest.fixture
def background():
    with contextlib.ExitStack() as ends:

        def start(*command):
            ends.callback(stop, subprocess.Popen(list(map(str, command))))

        yield start


def venv(folder, wheel, age="newest"):
    """grpcio and protobuf are the base environment's, since there may be no index."""
    run(PYTHONS[age], "-m", "venv", "--system-site-packages", "--without-pip", folder)
    run(f"{folder}/bin/python", *PIP, wheel)
    return Path(folder, "bin").absolute()


def use_command(command):
    def simulated(*words):
        return json.loads(run(command, "--simulate=h100", "--format=json", *words).stdout)

    assert simulated("check")["verdict"] == "VERDICT_PASS"
    assert simulated("top")["gpus"][0]["state"] == "TRAFFIC_STATE_IDLE"
    assert simulated("diagnose", TRACE)["measurements"]
    maps = run(command, "accelerate", "--", "cat", "/proc/self/maps").stdout
    assert "libgpuferry-accelerator.so" in maps and "libgfyc++" not in maps
    assert "never started CUDA" in run(command, "diagnose", "--", "true", status=2).stderr


def test_auditwheel_agrees_with_the_tag():
    said = unwrapped(run(TOOLS / "installers/bin/auditwheel", "show", LINUX).stdout)
    (glibc,) = re.findall(r'following platform tag: "manylinux_2_(\d+)_x86_64"', said)
    assert int(glibc) <= 28


def test_it_is_small_and_has_the_licences_of_what_it_bundles():
    assert LINUX.stat().st_size < 35e6
    with zipfile.ZipFile(LINUX) as wheel:
        assert any("/licenses/libgrpc" in name for name in wheel.namelist())


@pytest.mark.parametrize("age", PYTHONS)
def test_in_a_venv_that_is_not_activated_and_has_a_space_in_its_path(age):
    programs = venv("my env", LINUX, age)
    assert (programs / "gpuferry").read_bytes().startswith(b"\x7fELF")
    use_command(programs / "gpuferry")
    run(programs / "python", "-c", FROM_PYTHON, TRACE)
    assert run(programs / "python", "-m", "gpuferry", "--version").stdout.startswith("gpuferry ")


def test_in_a_conda_environment_which_it_then_leaves_as_it_was():
    python = PYTHONS["oldest"]
    prefix = python.parent.parent
    try:
        run(python, *PIP, LINUX)
        # The environment's own gRPC and C++ runtime come first for every other program.
        os.environ["LD_LIBRARY_PATH"] = str(prefix / "lib")
        use_command(prefix / "bin/gpuferry")
        run(python, "-c", FROM_PYTHON, TRACE)
    finally:
        run(python, "-m", "pip", "uninstall", "--yes", "gpuferry")
    assert not [path for path in prefix.rglob("*gpuferry*") if path.is_file()]


def test_for_one_user_and_beside_an_older_preloaded_runtime(home):
    run(PYTHONS["newest"], *PIP, "--user", LINUX)
    os.environ["LD_PRELOAD"] = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"
    use_command(home / ".local/bin/gpuferry")
    del os.environ["LD_PRELOAD"]
    run(PYTHONS["newest"], "-c", FROM_PYTHON, TRACE)


def test_with_pipx(home):
    # pipx would fetch a pip of its own into this folder.
    run(TOOLS / "installers/bin/python", "-m", "venv", home / ".local/share/pipx/shared")
    options = ["--system-site-packages", f"--python={PYTHONS['newest']}"]
    run(TOOLS / "installers/bin/pipx", "install", *options, LINUX)
    use_command(home / ".local/bin/gpuferry")


def test_with_uv(home):
    Path("none.txt").write_text("grpcio; os_name == 'none'\nprotobuf; os_name == 'none'\n")
    offline = ["--offline", "--overrides=none.txt", f"--python={PYTHONS['newest']}"]
    run(TOOLS / "installers/bin/uv", "tool", "install", *offline, LINUX)
    use_command(home / ".local/bin/gpuferry")


def test_with_no_flag_a_private_daemon_answers():
    if shutil.which("nvidia-smi"):
        pytest.skip("this would use the real GPU")
    said = run(venv("env", LINUX) / "gpuferry", "check", status=4).stderr
    assert "NVIDIA driver" in said


@pytest.mark.parametrize("package", [[], [LINUX]], ids=["its own installation", "a wheel"])
def test_setup_sends_it_to_another_host(home, sshd, package):  # noqa: F811
    sshd("gpubox", "")
    command = [venv("env", LINUX) / "gpuferry", "--simulate=h100"]
    command.append(f"--ssh-command=ssh -F {home}/ssh_config")
    run(*command, "setup", "gpubox", *package)
    assert "passes" in run(*command, "--server=ssh://gpubox", "check").stdout
    shutil.rmtree("env")
    use_command(home / ".local/bin/gpuferry")
    assert Path(".local/lib/gpuferry/current/lib/libgpuferry_staged.so.1").exists()


def test_the_pure_wheel_says_what_it_lacks_and_can_set_up_a_host(home, sshd):  # noqa: F811
    sshd("gpubox", "")
    python = venv("env", PURE) / "python"
    assert "manylinux" in run(python, "-m", "gpuferry", "check", status=2).stderr
    os.environ["GPUFERRY_SSH_COMMAND"] = f"ssh -F {home}/ssh_config"
    setup = "import gpuferry, sys; host = gpuferry.setup('gpubox', *sys.argv[1:], simulate='h100')"
    setup += "; print(host.check())"
    assert "needs the gpuferry command" in run(python, "-c", setup, status=1).stderr
    assert "holds no programs" in run(python, "-c", setup, PURE, status=1).stderr
    assert "GPU 0 passes" in run(python, "-c", setup, LINUX).stdout
