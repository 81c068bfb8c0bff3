"""Finds and calls libgpuferry_staged, whose interface is kernels/staged/gpuferry_staged.h."""

from __future__ import annotations

import ctypes
import functools
import os
import shutil
from pathlib import Path

from ._errors import CopyError, InputError

_NAME = "libgpuferry_staged.so.1"
_VARIABLE = "GPUFERRY_STAGED_LIBRARY"
_BAD_INPUT, _FORKED = 1, 2


def _path() -> str:
    if given := os.environ.get(_VARIABLE):
        return os.path.abspath(given)
    if daemon := shutil.which("gpuferryd"):
        installed = Path(daemon).resolve().parent.parent / "lib" / _NAME
        if installed.exists():
            return str(installed)
    return _NAME


class Library:
    """ctypes releases the GIL for each call."""

    def __init__(self) -> None:
        try:
            self._c = ctypes.CDLL(_path())
            self._c.gpuferry_staged_error.restype = ctypes.c_char_p
            self._c.gpuferry_staged_wait.argtypes = (ctypes.c_void_p, ctypes.c_void_p)
        except (OSError, AttributeError) as error:
            raise CopyError(
                f"cannot load the staged copier: {error}",
                "it comes with gpuferryd 0.3 or later, for Linux. Install that package, put a "
                f"build's or the tarball's bin folder on the PATH, or set {_VARIABLE} to the path "
                f"of {_NAME}",
            ) from None
        for copy in (self._c.gpuferry_staged_to_device, self._c.gpuferry_staged_to_host):
            copy.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
        self._check(self._c.gpuferry_staged_init())

    def to_device(self, device: int, host: int, size: int, stream: int) -> None:
        self._check(self._c.gpuferry_staged_to_device(device, host, size, stream))

    def to_host(self, host: int, device: int, size: int, stream: int) -> None:
        self._check(self._c.gpuferry_staged_to_host(host, device, size, stream))

    def wait(self, memory: int, stream: int) -> None:
        self._check(self._c.gpuferry_staged_wait(memory, stream))

    def release(self) -> None:
        self._check(self._c.gpuferry_staged_release())

    def _check(self, status: int) -> None:
        if status == 0:
            return
        message = os.fsdecode(self._c.gpuferry_staged_error())
        if status == _BAD_INPUT:
            raise InputError(message)
        if status == _FORKED:
            raise CopyError(
                message,
                "copy in the parent, or start children with multiprocessing's 'spawn' method",
            )
        raise CopyError(message)


@functools.cache
def _library_of(process: int) -> Library:
    return Library()


def load() -> Library:
    return _library_of(os.getpid())
