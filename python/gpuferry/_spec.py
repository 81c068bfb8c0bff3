"""Builds a RunSpec from keyword arguments, which take the names of its fields or of their flags."""

import os
from collections.abc import Container, Iterable, Mapping
from numbers import Integral
from typing import Any

from google.protobuf.message import Message

from ._errors import InputError, concerning
from ._fields import Descriptor, is_repeated, parse_enum
from ._text import one_of, quoted
from ._values import (
    bounded,
    parse_count,
    parse_list,
    parse_number,
    parse_rate,
    parse_seconds,
    parse_size,
    parse_switch,
)
from .v1.spec_pb2 import RunSpec

EXPERIMENTS = [field.name for field in RunSpec.DESCRIPTOR.oneofs_by_name["experiment"].fields]
# The daemon expands a recipe. Its experiment only says where the arguments go.
RECIPES = {
    "pinned-vs-pageable": "transfer",
    "matmul-overlap": "overlap",
    "vector-add": "offload",
    "heat": "offload",
    "elementwise": "offload",
    "big-file": "file",
    "small-copies": "batch",
}
# The flags that are named otherwise than their fields. These only lack their field's "s".
_SINGULARS = "allocation call direction dtype engine gpu label shape size workload"
_FIELDS = {
    **{flag: flag + "s" for flag in _SINGULARS.split()},
    "case_time": "case_seconds",
    "file": "path",
    "in": "input_bytes",
    "kernel": "kernel_seconds",
    "memory": "memories",
    "min_d2h": "min_d2h_bytes_per_second",
    "min_h2d": "min_h2d_bytes_per_second",
    "ops_per_byte": "operations_per_byte",
    "out": "output_bytes",
    "out_size": "output_bytes",
    "strategy": "strategies",
    "streams": "stream_counts",
    "timeout": "timeout_seconds",
    "tune_time": "tune_seconds",
}
# What each of these flags sets when it is on.
_SWITCHES = {
    "no_split": ("splittable", False),
    "reused_output": ("fresh_output", False),
    "tune": ("tune_seconds", 10),
}
# The fields that take the place of these when there are several values.
_LISTS = {"jobs": "job_counts", "streams": "stream_counts"}
# Fields that say the same thing in different ways. An argument replaces the others in a spec.
_ALTERNATIVES = [
    {"sizes", "elements", "shapes"},
    {"jobs", "job_counts", "chunks"},
    {"streams", "stream_counts"},
    {"operations_per_byte", "kernel_seconds"},
]
# Other 64-bit fields are sizes.
_COUNTS = ("elements", "repeats")


def parse_labels(value: Any) -> dict[str, str]:
    """From a mapping, "KEY=VALUE", or several of those."""
    if isinstance(value, Mapping):
        return {str(key): str(text) for key, text in value.items()}
    labels = {}
    for item in _items(value):
        key, equals, text = str(item).partition("=")
        if not equals:
            raise InputError(f"{quoted(item)} is not KEY=VALUE")
        labels[key.strip()] = text.strip()
    return labels


def _items(value: Any) -> list[Any]:
    return bounded(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _is_shape(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    return isinstance(first, str) and "x" in first


def _as_shape(value: Any) -> Any:
    """A tuple of numbers is one shape, as in NumPy."""
    is_tuple = isinstance(value, tuple) and all(isinstance(side, Integral) for side in value)
    return "x".join(map(str, value)) if is_tuple else value


def _parse(field: Descriptor, value: Any) -> list[Any]:
    if field.type == field.TYPE_BOOL:
        return [parse_switch(value)]
    if field.type == field.TYPE_DOUBLE:
        if field.name.endswith("_seconds"):
            is_list = is_repeated(field) and isinstance(value, str)
            return [parse_seconds(each) for each in (value.split(",") if is_list else [value])]
        return [(parse_rate if field.name.endswith("_per_second") else parse_number)(value)]
    if field.type in (field.TYPE_UINT32, field.TYPE_UINT64):
        is_size = field.type == field.TYPE_UINT64 and field.name not in _COUNTS
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        numbers = parse_list(text, parse_size if is_size else parse_count)
        if field.type == field.TYPE_UINT32 and max(numbers) >= 2**32:
            raise InputError(f"{max(numbers)} is too large")
        return numbers
    # A file's path is on the daemon's host, so it has that system's slashes.
    text = str(value).replace(os.sep, "/") if isinstance(value, os.PathLike) else str(value)
    words = [word.strip() for word in text.split(",")] if is_repeated(field) else [text]
    return [parse_enum(field.enum_type, word) for word in words] if field.enum_type else words


def _assign(message: Any, field: Descriptor, value: Any, given: Container[str]) -> None:
    if field.name == "labels":
        message.labels.update(parse_labels(value))
        return
    if field.name == "shapes":
        value = [_as_shape(item) for item in _items(_as_shape(value))]
    values = bounded(each for item in _items(value) for each in _parse(field, item))
    if not values:
        raise InputError("it needs a value")
    fields = message.DESCRIPTOR.fields_by_name
    for group in _ALTERNATIVES:
        for name in group.intersection(fields) if field.name in group else ():
            if name == field.name or name not in given:
                message.ClearField(name)
    if len(values) > 1 and field.name in _LISTS:
        field = fields[_LISTS[field.name]]
    if is_repeated(field):
        getattr(message, field.name)[:] = values
    elif len(values) > 1:
        raise InputError(f"here it takes one value, not {len(values)}")
    else:
        setattr(message, field.name, values[0])


def _base(what: str | RunSpec) -> tuple[RunSpec, str]:
    """The spec before any argument, and its experiment."""
    spec = RunSpec()
    if isinstance(what, RunSpec):
        spec.CopyFrom(what)
    elif (name := str(what).strip().lower().replace("_", "-")) in RECIPES:
        spec.recipe = name
    elif name.replace("-", "_") in EXPERIMENTS:
        getattr(spec, name.replace("-", "_")).SetInParent()
    else:
        raise InputError(f"{quoted(what)} is not {one_of([*EXPERIMENTS, *RECIPES])}")
    return spec, spec.WhichOneof("experiment") or RECIPES.get(spec.recipe, "")


def build_spec(what: str | RunSpec, arguments: Mapping[str, Any]) -> RunSpec:
    spec, experiment = _base(what)
    owners: list[Message] = [getattr(spec, experiment)] if experiment else []
    fields = {
        field.name: (owner, field)
        for owner in [*owners, spec.sampling, spec]
        for field in owner.DESCRIPTOR.fields
        if field.name == "labels"
        or not (field.message_type or field.name in ("recipe", "standard"))
    }
    set_by: dict[str, str] = {}
    for keyword, value in arguments.items():
        if value is None:
            continue
        flag = keyword.removesuffix("_")  # As in in_, since in is Python's word.
        name = _SWITCHES[flag][0] if flag in _SWITCHES else flag
        name = name if name in fields else _FIELDS.get(name, name)
        # A size such as 2048x2048 can only be a shape.
        if name in ("sizes", "elements") and "shapes" in fields and _is_shape(value):
            name = "shapes"
        with concerning(keyword):
            if name not in fields:
                raise InputError(
                    f"the {experiment} experiment does not take it", "it takes " + ", ".join(fields)
                )
            if set_by.setdefault(name, keyword) != keyword and name != "labels":
                raise InputError(f"it sets the same as {set_by[name]}")
            owner, field = fields[name]
            if flag not in _SWITCHES:
                _assign(owner, field, value, set_by)
            elif parse_switch(value):
                _assign(owner, field, _SWITCHES[flag][1], set_by)
            elif owner.HasField(name):
                owner.ClearField(name)
    return spec
