"""A daemon's address, as --server reads it. A test holds the two together."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Literal

from ._errors import InputError
from ._text import quoted

DEFAULT_PORT = 7461
# A leading dash would make ssh read the name as an option.
_NAME = re.compile(r"(?!-)[\w.-]+", re.ASCII)
_LONGEST_SOCKET_PATH = 107


@dataclass(frozen=True)
class Address:
    kind: Literal["tcp", "unix", "ssh"]
    # For ssh it can start with "USER@", and for a socket it is the path.
    host: str
    port: int | None = None

    def __str__(self) -> str:
        if self.kind == "unix":
            return f"unix:{self.host}"
        user, at, host = self.host.rpartition("@")
        text = user + at + (f"[{host}]" if ":" in host else host)
        text += "" if self.port is None else f":{self.port}"
        return f"ssh://{text}" if self.kind == "ssh" else text

    @property
    def ip(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
        try:
            return ipaddress.ip_address(self.host.partition("%")[0])
        except ValueError:
            return None

    @property
    def is_local(self) -> bool:
        if self.kind != "tcp":
            return self.kind == "unix"
        return self.ip.is_loopback if self.ip else self.host.lower() == "localhost"


def _is_ipv6(text: str) -> bool:
    _, percent, zone = text.partition("%")
    is_ip = isinstance(Address("tcp", text).ip, ipaddress.IPv6Address)
    return is_ip and (not percent or _NAME.fullmatch(zone) is not None)


def _host_and_port(text: str) -> tuple[str, int | None]:
    if _is_ipv6(text):
        return text, None
    host, port = text, None
    if ":" in text and not text.endswith("]"):
        host, _, digits = text.rpartition(":")
        if not re.fullmatch(r"\s*\+?0*\d{1,5}\s*", digits, re.ASCII) or int(digits) > 65535:
            raise ValueError("its port must be a number up to 65535")
        port = int(digits)
    if host.startswith("[") and host.endswith("]"):
        if not _is_ipv6(host[1:-1]):
            raise ValueError("brackets must hold an IPv6 address")
        return host[1:-1], port
    if not host.strip("0123456789"):
        raise ValueError("it names no host")
    if not _NAME.fullmatch(host):
        raise ValueError("its host name is not valid")
    return host, port


def _parse(text: str) -> Address:
    if text.startswith("unix:"):
        path = re.sub("^/+", "/", text.removeprefix("unix:"))
        if not 0 < len(path.encode()) <= _LONGEST_SOCKET_PATH:
            raise ValueError(f"a socket's path has 1 to {_LONGEST_SOCKET_PATH} bytes")
        return Address("unix", path)
    if text.startswith("ssh://"):
        user, at, rest = text.removeprefix("ssh://").removesuffix("/").rpartition("@")
        if at and not all(_NAME.fullmatch(part.strip()) for part in user.split("@")):
            raise ValueError("its user name is not valid")
        host, port = _host_and_port(rest)
        return Address("ssh", user + at + host, port)
    if "://" in text:
        raise ValueError("ssh:// is the only scheme")
    host, port = _host_and_port("0.0.0.0" + text if text.rfind(":") == 0 else text)
    host = "UNIX" if host == "unix" else host  # With a port, it would read as a socket.
    return Address("tcp", host, DEFAULT_PORT if port is None else port)


def parse_address(text: object) -> Address:
    try:
        return _parse(str(text).strip())
    except ValueError as error:
        raise InputError(
            f"{quoted(text)} is not an address: {error}",
            "addresses look like gpu1:7461, [::1]:7461, unix:/run/gpuferry.sock or ssh://me@gpu1",
        ) from None
