"""Lists of hosts, as `gpuferry fleet` reads them. A test holds the two together."""

import re
from collections.abc import Iterable, Iterator

from ._address import Address, parse_address
from ._errors import InputError, concerning
from ._text import quoted

_HEADINGS = ("host", "hosts", "hostname", "hostnames", "address")
_CLEANING = str.maketrans("\t\u00a0", "  ", "\ufeff\u200b\x1a\"'")


def _is_group(line: str) -> bool:
    """Ansible's [group], as against an IPv6 address."""
    if not (line.startswith("[") and line.endswith("]")):
        return False
    try:
        parse_address(line)
    except InputError:
        return True
    return False


def _names_in(line: str) -> Iterator[str]:
    for cell in re.split("[,;]", line):
        words = [word for word in cell.split() if "=" not in word]
        if len(words) > 1:
            raise InputError(
                f"{quoted(cell.strip())} is more than one word",
                "give one host a line, and put # before any other text",
            )
        yield from words


def distinct(names: Iterable[str]) -> dict[str, Address]:
    """Each host once, under its first name."""
    hosts: dict[str, tuple[str, Address]] = {}
    for name in names:
        address = parse_address(name)
        key = str(address).lower() if address.kind == "tcp" else str(address)
        hosts.setdefault(key, (name, address))
    if not hosts:
        raise InputError("it names no host")
    return dict(hosts.values())


def parse_hosts(text: str) -> dict[str, Address]:
    names: list[str] = []
    for number, whole in enumerate(re.split(r"\r\n?|\n", text.translate(_CLEANING)), 1):
        line = whole.partition("#")[0].strip()
        if line.startswith(";") or _is_group(line) or (not names and line.lower() in _HEADINGS):
            continue
        with concerning(f"line {number}"):
            for name in _names_in(line):
                parse_address(name)
                names.append(name)
    return distinct(names)
