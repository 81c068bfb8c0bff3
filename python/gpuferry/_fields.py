"""Protobuf fields as plain values, alike with Debian 12's protobuf and the current one."""

from collections.abc import Callable
from datetime import timezone
from functools import cache
from typing import Any

from google.protobuf.message import Message

from ._errors import InputError
from ._text import one_of, quoted

# Each of protobuf's implementations has its own descriptor classes.
Descriptor = Any
Row = dict[str, Any]
TIME = "datetime64[ns, UTC]"


@cache
def enum_names(enum: Descriptor) -> dict[int, str]:
    """Spelled as in flags, such as "write-combined"."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {v.number: v.name.removeprefix(prefix).lower().replace("_", "-") for v in enum.values}


def parse_enum(enum: Descriptor, text: object) -> int:
    choices = {name: number for number, name in enum_names(enum).items() if number}
    wanted = str(text).strip().lower().replace("_", "-")
    if wanted not in choices:
        raise InputError(f"{quoted(text)} is not {one_of(choices)}")
    return choices[wanted]


def is_repeated(field: Descriptor) -> bool:
    return isinstance(field.default_value, list | dict)


def is_optional(field: Descriptor) -> bool:
    return field.containing_oneof is not None or field.message_type is not None


def dtype_of(field: Descriptor) -> str | None:
    """The pandas type of its column, if it holds one plain value."""
    if is_repeated(field):
        return None
    if field.message_type:
        return TIME if field.message_type.name == "Timestamp" else None
    if field.type in (field.TYPE_STRING, field.TYPE_ENUM):
        return "string"
    if field.type == field.TYPE_DOUBLE:
        return "float64"
    if field.type == field.TYPE_BOOL:
        return "boolean" if is_optional(field) else "bool"
    return "Int64" if is_optional(field) else "int64"


@cache
def columns_of(descriptor: Descriptor) -> dict[str, str]:
    """The type of each field that holds one plain value."""
    return {field.name: dtype for field in descriptor.fields if (dtype := dtype_of(field))}


@cache
def _converter(field: Descriptor) -> Callable[[Any], Any]:
    if field.enum_type:
        names = enum_names(field.enum_type)
        return lambda number: names.get(number, str(number))
    if dtype_of(field) == TIME:
        return lambda time: time.ToDatetime().replace(tzinfo=timezone.utc)
    return lambda value: None if value == "" else value


def value_of(message: Message, name: str) -> Any:
    """None if it is absent or empty, an enum's name, or a timestamp's datetime."""
    field = message.DESCRIPTOR.fields_by_name[name]
    if is_optional(field) and not message.HasField(name):
        return None
    return _converter(field)(getattr(message, name))


@cache
def _blank_row(kind: Callable[[], Message]) -> Row:
    blank = kind()
    return {name: value_of(blank, name) for name in columns_of(blank.DESCRIPTOR)}


def row_of(message: Message) -> Row:
    kind: Any = type(message)
    row = _blank_row(kind).copy()
    for field, value in message.ListFields():
        if field.name in row:
            row[field.name] = _converter(field)(value)
    return row
