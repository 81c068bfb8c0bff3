"""The Python package installs as users install it, and its examples run."""

import email
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from programs import BIN, ROOT, Client, run, slow, tool
from ssh_server import script

import gpuferry

CHECK = """
import sys, gpuferry
from gpuferry.v1 import service_pb2_grpc
assert gpuferry.__file__.startswith(sys.prefix), gpuferry.__file__
for server in sys.argv[1:]:
    with gpuferry.connect(server) as host:
        print(host.check().verdict)
assert not {"pandas", "matplotlib", "numpy"} & sys.modules.keys()
"""


def build(kind):
    run(sys.executable, "-m", "build", "--no-isolation", f"--{kind}", "-o", "dist", "clone/python")
    return next(Path("dist").iterdir())


@pytest.fixture
def clone():
    shutil.copytree(ROOT / "python", "clone/python", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.mark.parametrize("source", ["wheel", *slow(["sdist", "git", "git-folder"])])
def test_it_installs_into_a_new_environment_and_checks_a_host(source, clone, home, daemon, sshd):
    if source.startswith("git"):
        for name in ("pyproject.toml", "scripts/pip_backend.py"):
            Path("clone", name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, Path("clone", name))
        git = [tool("git"), "-C", "clone", "-c", "user.name=test", "-c", "user.email=test@test"]
        for words in ("init", "add .", "commit -m Start"):
            run(*git, *words.split())
        package = f"git+file://{home}/clone" + "#subdirectory=python" * (source == "git-folder")
    else:
        package = build(source)
    # With no index to fetch from, grpcio, protobuf, pip and setuptools are this interpreter's.
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    run("venv/bin/python", "-m", "pip", "install", "--no-index", "--no-build-isolation", package)
    shutil.rmtree("clone")

    sshd("gpubox", "")
    server = daemon()
    far = script("far", f'GPUFERRY_SERVER={server.address} exec "{BIN}/gpuferry" "$@"')
    os.environ["GPUFERRY_SSH_COMMAND"] = f"ssh -F {home}/ssh_config"
    os.environ["GPUFERRY_REMOTE_PROGRAM"] = str(far)
    done = run("venv/bin/python", "-I", "-c", CHECK, server.address, "ssh://gpubox")
    assert (done.stdout, done.stderr) == ("pass\npass\n", "")


def test_the_wheel_is_pure_and_typed_and_has_the_programs_version(clone):
    wheel = build("wheel")
    version = Client()("--version").stdout.split()[-1]
    assert wheel.name == f"gpuferry-{version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel) as files:
        assert {"gpuferry/py.typed", "gpuferry/v1/run_pb2.pyi"} <= set(files.namelist())
        assert any(name.endswith("/LICENSE") for name in files.namelist())
        metadata = email.message_from_bytes(files.read(f"gpuferry-{version}.dist-info/METADATA"))
    needs = [need for need in metadata.get_all("Requires-Dist") if ";" not in need]
    assert [need.partition(">")[0].strip(" (") for need in needs] == ["grpcio", "protobuf"]


def test_the_fleet_example_names_the_nodes_that_need_action(daemon, dead_address):
    fast, slow = daemon().address, daemon("v100,scale=0.3").address
    os.environ["PYTHONPATH"] = str(ROOT / "python")
    os.environ["PATH"] += f":{BIN}"
    example = [sys.executable, ROOT / "examples/fleet.py"]
    assert run(*example, fast, daemon("v100,busy=0").address).stdout.startswith("SIMULATED")
    said = run(*example, fast, slow, dead_address, status=1).stdout
    assert "1 of 3 nodes needs action" in said and said.index(slow) < said.index(dead_address)


def test_the_notebook_compares_instance_types(daemon):
    pytest.importorskip("nbclient", reason="scripts/test.sh --all runs it in another Python")
    import nbclient
    import nbformat

    types = {"p3.2xlarge": "v100", "g4dn.xlarge": "t4", "p5.4xlarge": "h100"}
    hosts = [daemon(model, f"--label=instance={name}").address for name, model in types.items()]
    Path("hosts.txt").write_text("\n".join(hosts))
    os.environ["PYTHONPATH"] = str(Path(gpuferry.__file__).parent.parent)
    os.environ["PATH"] += f":{BIN}"
    notebook = nbformat.read(ROOT / "examples/instances.ipynb", as_version=4)
    nbclient.NotebookClient(notebook).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert "3 runs: 3 pass" in json.dumps(outputs) and "hosts" not in outputs[0].data["text/plain"]
    ranking = outputs[-1].data["text/html"].partition("<td")[2]
    assert ranking.index("p5.4xlarge") < ranking.index("p3.2xlarge") < ranking.index("g4dn.xlarge")
