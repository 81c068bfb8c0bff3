"""Sizes, counts, times and rates, as the command line reads them. A test holds the two together."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from numbers import Real
from typing import TypeVar

from ._errors import InputError
from ._text import quoted

Time = str | float | timedelta
_T = TypeVar("_T")

_LARGEST = 2**64 - 1
_LONGEST_LIST = 100_000
_LONGEST_VALUE = 100
_WHOLE = re.compile(r"(?=\.?\d)(\d*)(?:\.(\d*))?(?:e(\d+))?\s*(?:([kmgt])(i)?)?(b)?\s*", re.ASCII)
_TERM = re.compile(r"(\d+\.?\d*|\.\d+)\s*([a-zµ]+)\s*", re.ASCII)
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "min": 60}
_SECONDS |= {"h": 3600, "d": 86400, "w": 604800}


def bounded(values: Iterable[_T]) -> list[_T]:
    """Refuses a huge range or an endless generator before it has taken long."""
    if len(taken := list(islice(values, _LONGEST_LIST + 1))) > _LONGEST_LIST:
        raise InputError(f"it has more than the limit of {_LONGEST_LIST} values")
    return taken


def _normal(text: str) -> str:
    if len(text.encode(errors="replace")) > _LONGEST_VALUE:
        raise InputError(f"{quoted(text)} is longer than the limit of {_LONGEST_VALUE} characters")
    return text.strip().lower()


def _whole(original: str, of_bytes: bool) -> int:
    text = _normal(original).replace("_", "")
    if text.startswith("-"):
        raise InputError(f"{quoted(original)} is negative")
    if power := re.fullmatch(r"2\^\s*\+?(\d+)\s*", text, re.ASCII):
        value: int = 2 ** min(int(power[1]), 64)
    elif (parts := _WHOLE.fullmatch(text)) and (of_bytes or not parts[6]):
        digits, fraction, exponent, prefix, binary, says_bytes = parts.groups("")
        base = 1024 if binary or (of_bytes and not says_bytes) else 1000
        multiplier = base ** ("kmgt".index(prefix) + 1) if prefix else 1
        mantissa = int(digits + fraction)
        scaled = mantissa * multiplier * 10 ** min(int(exponent or 0), 1000)
        value, rest = divmod(scaled, 10 ** len(fraction))
        if mantissa > _LARGEST:
            value = mantissa
        # "0.1MiB" means about that much, but "1.5" bytes is a mistake.
        elif rest and not prefix:
            raise InputError(f"{quoted(original)} is not a whole number")
    elif of_bytes:
        raise InputError(f"{quoted(original)} is not a size, such as 4096, 64MiB or 1.5GB")
    else:
        raise InputError(f"{quoted(original)} is not a count, such as 20, 800k or 2^25")
    if value > _LARGEST:
        raise InputError(f"{quoted(original)} is too large: the limit is 2^64 - 1")
    return value


def parse_size(text: str) -> int:
    return _whole(text, of_bytes=True)


def parse_count(text: str) -> int:
    return _whole(text, of_bytes=False)


def _range(text: str, parse: Callable[[str], int]) -> list[int]:
    start, _, rest = text.partition("..")
    end, *step = re.split(r"([:+])", rest, maxsplit=1)
    first, last = parse(start), parse(end)
    if not 0 < first <= last:
        raise InputError(f"the range {quoted(text)} must start above 0 and go upwards")
    if not step:
        return [first << i for i in range(64) if first << i < last] + [last]
    counted = step[0] == ":"
    number = parse_count(step[1]) if counted else parse(step[1])
    if number < 1 + counted:
        needs = "at least 2 values" if counted else "a step above 0"
        raise InputError(f"the range {quoted(text)} needs {needs}")
    steps = number - 1 if counted else (last - first) // number
    if steps >= _LONGEST_LIST:
        raise InputError(f"the range {quoted(text)} has more than {_LONGEST_LIST} values")
    if counted:
        return [first + (last - first) * i // steps for i in range(number)]
    return list(range(first, last + 1, number))


def parse_list(text: str, parse: Callable[[str], int]) -> list[int]:
    values: list[int] = []
    for item in map(str.strip, text.split(",")):
        if values and re.match(r"0[0-9].", item):
            raise InputError(
                f"commas in {quoted(text)} separate values",
                "write large numbers as 32000000 or 32e6",
            )
        values += _range(item, parse) if ".." in item else [parse(item)]
        if len(values) > _LONGEST_LIST:
            raise InputError(f"the list {quoted(text)} has more than {_LONGEST_LIST} values")
    return values


def parse_number(value: object) -> float:
    text = str(value).strip()
    try:
        number = math.nan if "_" in text else float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"{quoted(value)} is not a number of 0 or more")
    return number / 100 if text.endswith("%") else number


def parse_seconds(value: object) -> float:
    """Text needs a unit. A number is seconds."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, Real):
        return parse_number(value)
    text = _normal(str(value))
    terms = _TERM.findall(text)
    known = all(unit in _SECONDS and float(number) <= 1e15 for number, unit in terms)
    if text != "0" and not (terms and known and _TERM.sub("", text) == ""):
        raise InputError(
            f"{quoted(value)} is not a duration with a unit, such as 8ms, 30s, 5m or 7d"
        )
    return math.fsum(float(number) * _SECONDS[unit] for number, unit in terms)


def parse_rate(value: object) -> float:
    """Text needs a unit. A number is bytes a second."""
    # A small number was meant in GB/s, and as a floor would pass every GPU.
    if isinstance(value, Real) and parse_number(value) >= 1e6:
        return parse_number(value)
    size = str(value).strip().lower().removesuffix("/s")
    if size.endswith("b"):
        with suppress(InputError):
            return float(parse_size(size))
    raise InputError(f"{quoted(value)} is not a rate with a unit, such as 20GB/s")


def parse_switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InputError(f"{quoted(value)} is neither true nor false")
    return word in ("true", "yes", "on", "1")
