"""Runs `gpuferry bridge`, here or over ssh, and gives gRPC a socket that leads to its pipes."""

import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from io import BufferedReader
from typing import IO, cast

from ._entrance import Entrance, listen
from ._errors import ConnectError

# The bridge's first line, which may follow whatever the far shell's start-up files print.
_GREETING = re.compile(rb"gpuferry-bridge (shared|private|down)\n\Z")
_LONGEST_PREAMBLE = 1 << 20
_BLOCK = 1 << 16


def _start(command: Sequence[str], errors: IO[bytes] | None) -> "subprocess.Popen[bytes]":
    """Ctrl-C must cancel the run through the bridge, so the bridge has to outlive it."""
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        # It stays in our process group, where ssh can ask for a passphrase.
        command, flags = ["/bin/sh", "-c", 'trap "" INT; exec "$@"', "sh", *command], 0
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, creationflags=flags)


class Bridge:
    """One process, for one connection. An interactive one shares our standard error."""

    def __init__(self, command: Sequence[str], interactive: bool) -> None:
        self._errors = None if interactive else tempfile.TemporaryFile()  # noqa: SIM115
        self._process = _start(command, self._errors)
        self._input = cast(IO[bytes], self._process.stdin)
        self._output = cast(BufferedReader, self._process.stdout)
        self._outcome: Future[Entrance | None] = Future()
        self._closed = threading.Event()
        self._client: socket.socket | None = None
        self.is_private = False
        threading.Thread(target=self._serve, daemon=True).start()

    def wait_for_greeting(self, keep_waiting: Callable[[], object]) -> Entrance | None:
        """Where to connect, or None if the process ended first. `keep_waiting` raises."""
        while not wait([self._outcome], 0.05).done:
            keep_waiting()
        return self._outcome.result()

    def failure(self) -> tuple[int | None, str]:
        """The exit status, if it has ended, and the end of its standard error."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        if self._errors is None:
            return self._process.returncode, ""
        self._errors.seek(max(0, self._errors.seek(0, 2) - _BLOCK))
        return self._process.returncode, self._errors.read().decode(errors="replace")

    def close(self, patience: float) -> None:
        """At the end of its input the bridge stops its private daemon, and exits."""
        self._closed.set()
        self._hang_up()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        if self._errors:
            self._errors.close()

    def _hang_up(self) -> None:
        if self._client:
            with suppress(OSError):
                self._client.shutdown(socket.SHUT_RDWR)

    def _read_greeting(self) -> bool:
        left = _LONGEST_PREAMBLE
        while line := self._output.readline(left):
            left -= len(line)
            if greeting := _GREETING.search(line):
                if greeting[1] == b"down":
                    raise ConnectError(
                        "its gpuferryd service is down",
                        "see 'systemctl status gpuferryd' there",
                    )
                self.is_private = greeting[1] == b"private"
                return True
        if left == 0:
            raise ConnectError(
                "it printed more than the limit of 1 MiB before gpuferry answered",
                "check remote_program, and what the shell's start-up files print there",
            )
        return False

    def _accept(self) -> socket.socket | None:
        with listen() as entrance:
            self._outcome.set_result(entrance)
            while not self._closed.is_set():
                if client := entrance.accept():
                    return client
        return None

    def _serve(self) -> None:
        try:
            with self._output, self._input:
                if not self._read_greeting():
                    self._outcome.set_result(None)
                elif client := self._accept():
                    self._relay(client)
        except (OSError, ConnectError) as error:
            if not self._outcome.done():
                self._outcome.set_exception(error)

    def _relay(self, client: socket.socket) -> None:
        self._client = client
        client.settimeout(None)
        sender = threading.Thread(target=self._send, args=[client], daemon=True)
        sender.start()
        with client, suppress(OSError):
            try:
                while block := self._output.read1(_BLOCK):
                    client.sendall(block)
            finally:
                self._hang_up()
                sender.join()

    def _send(self, client: socket.socket) -> None:
        with suppress(OSError), self._input:
            while block := client.recv(_BLOCK):
                self._input.write(block)
                self._input.flush()
