"""How the scripts choose what to do on machines with various cards, drivers and compilers."""

import os
import re
from pathlib import Path

import pytest
from libraries import compile_library
from programs import BUILD, QUICK, ROOT, Client, run, tool


@pytest.fixture
def machine(home):
    """Fakes a card, and the programs that the scripts ask about it."""
    (home / "pci/0").mkdir(parents=True)
    (home / "pci/0/vendor").write_text("0x10de\n")
    (home / "pci/0/class").write_text("0x030200\n")
    os.environ.update(GPUFERRY_PCI_DEVICES=f"{home}/pci", PATH=f"{home}:{os.environ['PATH']}")

    def program(name, body):
        (home / name).write_text(f"#!/bin/sh\n{body}\n")
        (home / name).chmod(0o755)

    return program


def test_a_card_without_a_driver_stops_the_script_with_what_to_install(machine):
    machine("nvidia-smi", "exit 9")
    stopped = run(ROOT / "scripts/run.sh", status=1)
    assert "no working driver" in stopped.stderr and "470" in stopped.stderr
    assert not stopped.stdout


@pytest.mark.parametrize(
    ("capability", "driver", "compiler", "oldest", "fits"),
    [
        ("9.0", "13.0", "13.0", 75, True),
        ("7.0", "13.0", "13.0", 75, False),
        ("9.0", "12.2", "13.0", 75, False),
        ("3.7", "11.4", "11.8", 35, True),
    ],
)
def test_an_installed_compiler_is_used_only_if_it_fits_card_and_driver(
    machine, capability, driver, compiler, oldest, fits
):
    machine("nvidia-smi", f"test $# = 0 && echo CUDA Version: {driver} || echo {capability}")
    machine("nvcc", f"test $1 = --version && echo release {compiler}, || echo sm_{oldest}")
    ask = 'set -euo pipefail; source "$0"; can_target nvcc $(gpu_capabilities)'
    run("bash", "-c", ask, ROOT / "scripts/lib/cuda.sh", status=0 if fits else 1)


CUDA_11_5 = "35 37 50 52 53 60 61 62 70 72 75 80 86 87"
CUDA_12_8 = "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 101 120"


def choose_architectures(machine, known, wanted, status=0):
    machine("nvcc", f"printf 'sm_%s\\n' {known}")
    Path("choose.cmake").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        f"include({ROOT}/cmake/CudaArchitectures.cmake)\n"
        'message("${CMAKE_CUDA_ARCHITECTURES}")\n'
    )
    settings = ["-DCMAKE_CUDA_COMPILER=nvcc", f"-DGPUFERRY_ARCHITECTURES={wanted}"]
    said = run(tool("cmake"), *settings, "-P", "choose.cmake", status=status).stderr
    return " ".join(said.split())


@pytest.mark.parametrize(
    ("known", "wanted", "chosen"),
    [
        (CUDA_12_8, "70;90", "70-real;90-real;90-virtual"),
        (CUDA_12_8, "103", "100-real;100-virtual"),
        (CUDA_12_8, "103;121", "100-real;120-real;120-virtual"),
        (CUDA_12_8, "110", "100-real;100-virtual"),
        (CUDA_11_5, "89", "80-real;80-virtual"),
        ("75 80 86 89 90", "", "75-real;80-real;86-real;89-real;90-real;90-virtual"),
    ],
)
def test_a_gpu_that_nvcc_does_not_know_gets_code_that_it_can_run(machine, known, wanted, chosen):
    assert choose_architectures(machine, known, wanted) == chosen


@pytest.mark.parametrize(
    ("wanted", "status", "words"),
    [("37", 1, "a K80 needs CUDA 11"), ("9.0", 1, "such as 90"), ("110;120", 0, "sm_110 will")],
)
def test_an_architecture_that_gets_no_code_is_named(machine, wanted, status, words):
    assert words in choose_architectures(machine, CUDA_12_8, wanted, status)


# Over the fake NVML, a driver and a GPU that suit every build.
NEW_DRIVER = """
int nvmlSystemGetCudaDriverVersion(int* version) { *version = 99000; return 0; }
int nvmlDeviceGetCudaComputeCapability(void* gpu, int* major, int* minor) {
  *major = 99, *minor = 0;
  return 0;
}
int nvmlDeviceGetMemoryInfo(void* gpu, long long* total) { *total = 1 << 30; return 0; }
"""


@pytest.mark.parametrize("with_nvml", [False, True])
def test_the_toolkits_stub_is_not_taken_for_the_driver_or_for_its_absence(home, with_nvml):
    if "without CUDA" in Client("--local")("devices", status=None).stderr:
        pytest.skip("this build has no CUDA")
    # Each function of the real stub returns CUDA_ERROR_STUB_LIBRARY.
    functions = ["cuInit", "cuDriverGetVersion", "cuGetProcAddress", "cuGetProcAddress_v2"]
    source = "".join(f"int {name}(void) {{ return 34; }}" for name in functions)
    Path("stubs").mkdir()
    compile_library("stubs/libcuda.so.1", source)
    if with_nvml:
        compile_library("stubs/libnvidia-ml.so.1", NEW_DRIVER, BUILD / "tests/libfake_nvml.so")
    elif Path("/proc/driver/nvidia").exists():
        pytest.skip("this machine has an NVIDIA driver")
    os.environ["LD_LIBRARY_PATH"] = f"{home}/stubs"
    said = Client("--local")(QUICK, "--when-busy=run", status=4).stderr
    assert f"{home}/stubs/libcuda.so.1" in said and re.search(r"\bstub\b", said)
