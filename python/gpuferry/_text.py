"""Text from files and from other machines."""

import os
import re
from collections.abc import Iterable

StrPath = str | os.PathLike[str]
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With escapes for what would steer a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 200 else text[:200] + "...")


def one_of(choices: Iterable[str]) -> str:
    return "one of " + ", ".join(choices)
