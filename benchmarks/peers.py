"""Runs NVIDIA's nvbandwidth and bandwidthTest, and reads their figures."""

import json
import re
from pathlib import Path

from programs import timed

# nvbandwidth's host-link tests, and the same cases in gpuferry's terms.
ONE_WAY = {
    "host_to_device_memcpy_ce": {"direction": "h2d", "engine": "copy", "duplex": False},
    "device_to_host_memcpy_ce": {"direction": "d2h", "engine": "copy", "duplex": False},
    "host_to_device_memcpy_sm": {"direction": "h2d", "engine": "kernel", "duplex": False},
    "device_to_host_memcpy_sm": {"direction": "d2h", "engine": "kernel", "duplex": False},
}
DUPLEX = {
    "host_to_device_bidirectional_memcpy_ce": {
        "direction": "h2d",
        "engine": "copy",
        "duplex": True,
    },
    "device_to_host_bidirectional_memcpy_ce": {
        "direction": "d2h",
        "engine": "copy",
        "duplex": True,
    },
}
KERNEL_DUPLEX = "host_to_device_bidirectional_memcpy_sm"


def nvbandwidth(program: Path, tests: list[str], *options: str) -> tuple[float, dict[str, float]]:
    """Returns the whole command's seconds, and the first GPU's GB/s in each test."""
    seconds, text = timed(program, "--json", *options, "-t", *tests)
    results = json.loads(text[text.index("{") :])["nvbandwidth"]["testcases"]
    return seconds, {t["name"]: float(t["bandwidth_matrix"][0][0]) for t in results}


def bandwidth_test_rows(text: str) -> list[tuple[int, float]]:
    """Each size with its GB/s, from the table layout."""
    return [(int(b), float(r)) for b, r in re.findall(r"^ +(\d+)\t+([\d.]+)$", text, re.MULTILINE)]
