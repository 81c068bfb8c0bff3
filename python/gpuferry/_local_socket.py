"""Finds the Unix socket on which a daemon of this machine knows its caller, as the command does."""

import os
import socket
import struct
import sys
from contextlib import suppress

from ._address import DEFAULT_PORT, Address
from ._errors import ConnectError

_UNIT_FOLDERS = ["/etc/systemd/system", "/lib/systemd/system", "/usr/lib/systemd/system"]


def _names(address: Address) -> list[str]:
    if ip := address.ip:
        return [f"gpuferry-{ip if ip.version == 4 else 'ipv6'}-{address.port}"]
    return [f"gpuferry-127.0.0.1-{address.port}", f"gpuferry-ipv6-{address.port}"]


def _service_is_installed() -> bool:
    named = os.environ.get("GPUFERRY_UNIT_DIR")
    folders = [named] if named else _UNIT_FOLDERS
    return any(os.path.exists(f"{folder}/gpuferryd.service") for folder in folders)


def has_daemon() -> bool:
    """Whether this machine's service is installed, or anything listens at its address."""
    with socket.socket() as probe:
        return _service_is_installed() or probe.connect_ex(("127.0.0.1", DEFAULT_PORT)) == 0


def _listeners_on(port: int | None) -> set[int]:
    """The users who listen on that TCP port, at any address."""
    users = set()
    for path in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError), open(path) as table:
            table.readline()
            for row in map(str.split, table):
                # Listeners come first, and a busy host has a great many connections.
                if row[3] != "0A":
                    break
                if row[1].endswith(f":{port:04X}"):
                    users.add(int(row[7]))
    return users


if sys.platform != "linux":

    def find_local_socket(address: Address, tls: bool) -> str | None:
        return None

else:
    import pwd

    def _is_trusted(user: int) -> bool:
        with suppress(KeyError):
            return user in (0, os.geteuid()) or user == pwd.getpwnam("gpuferry").pw_uid
        return False

    def _holder_of(name: str) -> int | None:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            probe.setblocking(False)
            probe.connect("\0" + name)
            peer = probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return int(struct.unpack("iII", peer)[1])
        return None

    def find_local_socket(address: Address, tls: bool) -> str | None:
        """Its abstract name, or None if the port is the way. See lib/connect/local_socket.h."""
        if address.kind != "tcp" or not address.is_local:
            return None
        guarded = not tls and address.port == DEFAULT_PORT and _service_is_installed()
        for name in _names(address):
            if (user := _holder_of(name)) is None:
                continue
            if _is_trusted(user) or (not guarded and _listeners_on(address.port) == {user}):
                return name
        if not guarded:
            return None
        if not (users := _listeners_on(address.port)):
            raise ConnectError("connection refused")
        for user in users:
            if not _is_trusted(user):
                raise ConnectError(
                    f"a program of user {user} listens there, and not the installed service",
                    "end that program, and run 'systemctl start gpuferryd'",
                )
        return None
