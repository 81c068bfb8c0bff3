"""Lists of hosts, as `gpuferry fleet` reads them. A test holds the two together."""

import re
from collections.abc import Iterable

from ._address import Address, parse_address
from ._errors import InputError, concerning
from ._text import quoted
from ._values import bounded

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


def _host_in(cell: str) -> list[tuple[str, str]]:
    """Its name and any ansible_host, if the cell has a host."""
    words = [word for word in cell.split() if "=" not in word]
    if len(words) > 1:
        raise InputError(
            f"{quoted(cell.strip())} is more than one word",
            "give one host a line, and put # before any other text",
        )
    addresses = ["", *re.findall(r"(?:^| )ansible_host=(\S*)", cell)]
    return [(name, addresses[-1]) for name in words]


def _column_of(header: list[str]) -> int:
    places = [i for i, cell in enumerate(header) if cell in _HEADINGS]
    if len(places) > 1 or {"port", "user"} & set(header):
        raise InputError(
            "the header has several columns that could be part of an address",
            "keep one, called host, with each address as --server takes it",
        )
    return places[0]


def distinct(addresses: Iterable[tuple[str, str]]) -> dict[str, Address]:
    """Each host once, under its first name."""
    hosts: dict[str, tuple[str, Address]] = {}
    for name, text in addresses:
        address = parse_address(text)
        key = str(address).lower() if address.kind == "tcp" else str(address)
        hosts.setdefault(key, (name, address))
    if not hosts:
        raise InputError("it names no host")
    return dict(hosts.values())


def parse_hosts(text: str) -> dict[str, Address]:
    addresses: dict[str, str] = {}
    lists_hosts, column, columns = True, 0, 0
    # Outside a table: how many hosts each line has.
    counts = []
    for number, whole in enumerate(re.split(r"\r\n?|\n", text.translate(_CLEANING)), 1):
        line = whole.partition("#")[0].strip()
        if _is_group(line):
            lists_hosts = not line.endswith((":children]", ":vars]"))
        if not line or line.startswith(";") or _is_group(line) or not lists_hosts:
            continue
        with concerning(f"line {number}"):
            cells = re.split("[,;]", line)
            header = [cell.strip().lower() for cell in cells]
            if set(header) & set(_HEADINGS) and (columns or not addresses or len(cells) > 1):
                if addresses and not columns:
                    raise InputError(
                        "it is a header, and not the first line", "put # before a title"
                    )
                column, columns = _column_of(header), len(header)
                continue
            if column and len(cells) != columns:
                raise InputError(f"it has {len(cells)} cells, and the header has {columns}")
            cells = [cells[column]] if columns > 1 else cells
            found = [host for cell in cells for host in _host_in(cell)]
            counts += [len(found)] if found and columns <= 1 else []
            for name, address in found:
                # An inventory gives a host's address in any one of its groups.
                addresses[name] = address or addresses.get(name, name)
                parse_address(addresses[name])
    if len(counts) > 1 and min(counts) > 1:
        raise InputError(
            "it looks like a table, and no header says which column has the hosts",
            "give that column the heading host; or give one host a line",
        )
    return distinct(bounded(addresses.items()))
