"""Finds and calls libgpuferry_staged, whose interface is kernels/staged/gpuferry_staged.h."""

import ctypes
import functools
import os
from pathlib import Path

from ._errors import CopyError, InputError
from ._installed import find_program

_NAME = "libgpuferry_staged.so.1"
_VARIABLE = "GPUFERRY_STAGED_LIBRARY"
_BAD_INPUT, _FORKED = 1, 2


def _path() -> str:
    if given := os.environ.get(_VARIABLE):
        return os.path.abspath(given)
    if daemon := find_program("gpuferryd"):
        installed = Path(daemon).resolve().parent.parent / "lib" / _NAME
        if installed.exists():
            return str(installed)
    return _NAME


@functools.cache
def _library_of(process: int) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(_path())
        library.gpuferry_staged_error.restype = ctypes.c_char_p
        library.gpuferry_staged_wait.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
    except (OSError, AttributeError) as error:
        raise CopyError(
            f"cannot load the staged copier: {error}",
            "the pure wheel lacks it. On Linux x86-64, install the wheel whose name has manylinux, "
            f"or set {_VARIABLE} to the path of {_NAME}",
        ) from None
    for copy in (library.gpuferry_staged_to_device, library.gpuferry_staged_to_host):
        copy.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    call(library, "init")
    return library


def load() -> ctypes.CDLL:
    return _library_of(os.getpid())


def call(library: ctypes.CDLL, function: str, *arguments: int) -> None:
    """Calls gpuferry_staged_FUNCTION, and raises its error. ctypes releases the GIL meanwhile."""
    if not (status := getattr(library, f"gpuferry_staged_{function}")(*arguments)):
        return
    message = os.fsdecode(library.gpuferry_staged_error())
    if status == _BAD_INPUT:
        raise InputError(message)
    hint = "copy in the parent, or start children with multiprocessing's 'spawn' method"
    raise CopyError(message, hint if status == _FORKED else None)
