"""How the scripts choose what to do on machines with various cards, drivers and compilers."""

import os

import pytest
from programs import ROOT, run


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
