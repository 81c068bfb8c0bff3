"""A wrong clock, a small disk and another host name, for one program and never for the machine.

Each has a `prefix`, to put before that program's command.
"""

import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from programs import BUILD, run, stop, tool

YEAR = 365 * 86400


def unshare(*options):
    prefix = [tool("unshare"), "--map-root-user", *options]
    if run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("this user may not make namespaces")
    return prefix


def on_host(name):
    return [*unshare("--uts"), "sh", "-c", 'hostname "$0" && exec "$@"', name]


def preloading(library, *settings):
    sanitizer = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
    return ["env", f"LD_PRELOAD={BUILD}/tests/lib{library}.so", *settings, sanitizer]


class ShiftedClock:
    def __init__(self, folder):
        self.file = folder / "clock"
        self.file.write_bytes(bytes(8))
        self.prefix = preloading("shifted_clock", f"SHIFTED_CLOCK={self.file}")

    def set(self, seconds_ahead):
        with self.file.open("r+b") as file:
            file.write(struct.pack("q", seconds_ahead))


class SmallDisk:
    """A file system of its own at `folder`. The test itself finds it at `seen`."""

    def __init__(self, folder, size):
        folder.mkdir()
        script = f'mount -t tmpfs -o size={size} disk "$0" && echo mounted && exec sleep infinity'
        command = [*unshare("--mount"), "sh", "-c", script, folder]
        self.holder = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self.holder.stdout:
            assert self.holder.stdout.readline()
        self.seen = Path(f"/proc/{self.holder.pid}/root{folder}")
        self.prefix = [tool("nsenter"), f"--target={self.holder.pid}", "--user", "--mount"]
        self.prefix.append("--preserve-credentials")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stop(self.holder)

    def fill(self):
        with suppress(OSError), (self.seen / "filler").open("ab", buffering=0) as filler:
            while filler.write(bytes(1 << 20)):
                pass

    def free(self):
        (self.seen / "filler").unlink(missing_ok=True)
