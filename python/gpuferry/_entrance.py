"""The socket on which a bridge waits for its one connection, which only this process can make."""

import base64
import secrets
import select
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import grpc

from ._address import Address
from ._channel import KEEP_OPEN, open_channel
from ._settings import Settings

_WAIT_SECONDS = 0.05


class Entrance:
    """A Unix socket in a private folder."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._address = listener, listener.getsockname()
        listener.settimeout(_WAIT_SECONDS)

    def open_channel(self) -> grpc.Channel:
        return open_channel(Address("unix", self._address), Settings())

    def accept(self) -> socket.socket | None:
        """None if our connection has not come within a moment."""
        with suppress(TimeoutError):
            return self._listener.accept()[0]
        return None


class _LoopbackEntrance(Entrance):
    """Any user can connect to a port, so this poses as an HTTP proxy with a one-time password."""

    _MOST_CALLERS, _LONGEST_REQUEST = 64, 4096

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(listener)
        self._login = f"gpuferry:{secrets.token_hex()}"
        # What each has sent so far, the oldest first.
        self.callers: dict[socket.socket, bytes] = {}

    def open_channel(self) -> grpc.Channel:
        proxy = f"http://{self._login}@127.0.0.1:{self._address[1]}"
        options = KEEP_OPEN | {"grpc.http_proxy": proxy, "grpc.default_authority": "localhost"}
        return grpc.insecure_channel("dns:///bridge.invalid:1", list(options.items()))

    def accept(self) -> socket.socket | None:
        for ready in select.select([*self.callers, self._listener], [], [], _WAIT_SECONDS)[0]:
            if ready is not self._listener:
                if self._has_logged_in(ready):
                    return ready
            elif caller := super().accept():
                self.callers[caller] = b""
        for oldest in list(self.callers)[: -self._MOST_CALLERS]:
            del self.callers[oldest]
            oldest.close()
        return None

    def _has_logged_in(self, caller: socket.socket) -> bool:
        request = self.callers.pop(caller)
        with suppress(OSError):
            block = caller.recv(self._LONGEST_REQUEST - len(request))
            request += block
            if block and not request.endswith(b"\r\n\r\n"):
                self.callers[caller] = request
                return False
            password = base64.b64encode(self._login.encode())
            if any(secrets.compare_digest(word, password) for word in request.split()):
                caller.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                return True
        caller.close()
        return False


@contextmanager
def listen_on_loopback() -> Iterator[Entrance]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        entrance = _LoopbackEntrance(listener)
        try:
            yield entrance
        finally:
            for caller in entrance.callers:
                caller.close()


if sys.platform == "win32":
    # Python has no Unix sockets there.
    listen = listen_on_loopback
else:

    @contextmanager
    def listen() -> Iterator[Entrance]:
        """TMPDIR can be too long for a socket's path."""
        with (
            tempfile.TemporaryDirectory(prefix="gpuferry-", dir="/tmp") as folder,
            socket.create_server(f"{folder}/bridge", family=socket.AF_UNIX) as listener,
        ):
            yield Entrance(listener)
