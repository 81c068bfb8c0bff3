"""Finds the programs and libraries that the Linux wheel installs beside this package."""

import shutil
from functools import cache
from importlib import metadata
from pathlib import Path

from ._errors import InputError


@cache
def _prefix() -> Path | None:
    """Of this package's own programs. Their folder is not on the PATH in many a notebook."""
    site = Path(__file__).parent.parent
    for package in metadata.distributions(name="gpuferry", path=[str(site)]):
        for file in package.files or []:
            if file.name == "gpuferryd" and (path := Path(str(file.locate()))).exists():
                return path.resolve().parent.parent
    return None


def find_program(name: str) -> str | None:
    """This package's own, or else the one on the PATH."""
    prefix = _prefix()
    return str(prefix / "bin" / name) if prefix else shutil.which(name)


def need_command(purpose: str) -> str:
    if program := find_program("gpuferry"):
        return program
    raise InputError(
        f"{purpose} needs the gpuferry command, which is not in the pure wheel or on the PATH",
        "on Linux x86-64, install the wheel whose name has manylinux; elsewhere, build the client. "
        "Without it you can connect, check, run, load, plot, and setup with a wheel",
    )
