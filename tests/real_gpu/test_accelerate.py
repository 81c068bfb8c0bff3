"""gpuferry accelerate, on the real driver. Each test is skipped without what it runs."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from test_real_gpu import BIN, BUILD, HERE, UUID

pytestmark = pytest.mark.skipif(not UUID, reason="needs a GPU")

LIBRARY = BIN.parent / "lib/gpuferry/libgpuferry-accelerator.so"
# Each makes `back` from `data`, by way of the GPU.
FRAMEWORKS = {
    "torch": "back = (torch.from_numpy(data).cuda() + 1).cpu().numpy()",
    "cupy": "back = (cupy.asarray(data) + 1).get()",
    "jax": "back = numpy.asarray(jax.device_put(data) + 1)",
    "numba": "import numba.cuda; back = numba.cuda.to_device(data + 1).copy_to_host()",
}


def run(*command, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def accelerate(*command, **variables):
    done = run(BIN / "gpuferry", "accelerate", "--", *command, **variables)
    assert re.search(r"^gpuferry: sped up", done.stderr, re.M), done.stderr
    return done


def built(name):
    program = BUILD / "tests/accelerator/plain" / name
    if not program.exists():
        pytest.skip("needs a build with the tests")
    return program


def compiled(folder, name, *options):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    run("nvcc", "-std=c++17", "-arch=native", *options, HERE / f"{name}.cu", "-o", folder / name)
    return folder / name


@pytest.mark.parametrize("variables", [{}, {"TEST_ACCELERATOR": str(LIBRARY)}], ids=["off", "on"])
def test_the_real_driver_does_what_the_fake_one_does(variables):
    assert "[  PASSED  ]" in run(built("accelerator_test"), **variables).stdout


@pytest.mark.parametrize(
    ("arguments", "smallest"), [("1 100000 20000000", 4 << 20), ("2 100000 1000000", 1)]
)
def test_a_random_program_gives_the_same_bytes(arguments, smallest):
    command = [built("random_program"), *arguments.split()]
    done = accelerate(*command, GPUFERRY_ACCELERATE_MIN_BYTES=str(smallest))
    assert done.stdout == run(*command).stdout


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_gets_the_same_data(name):
    if not find_spec(name):
        pytest.skip(f"needs {name}")
    script = f"""
import numpy, {name}
data = numpy.arange(30_000_000, dtype="i4")
{FRAMEWORKS[name]}
assert (back == data + 1).all()"""
    accelerate(sys.executable, "-c", script, XLA_PYTHON_CLIENT_PREALLOCATE="false")


@pytest.mark.parametrize("runtime", ["static", "shared"])
@pytest.mark.parametrize("stream", ["legacy", "per-thread"])
def test_a_program_on_the_runtime_gets_the_same_data(tmp_path, runtime, stream):
    program = compiled(tmp_path, "round_trip", f"--cudart={runtime}", f"--default-stream={stream}")
    assert "2 copies" in accelerate(program).stderr


@pytest.mark.parametrize("name", ["copy_beside_kernel", "exit_during_copy"])
def test_a_program_ends_as_it_does_alone(tmp_path, name):
    program = compiled(tmp_path, name)
    run(program)
    accelerate(program)
