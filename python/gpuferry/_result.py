"""A result of the gpuferry command, other than a run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from ._command import Call, Forms
from ._fields import Descriptor, Row, columns_of, is_repeated, row_of
from ._table import Table


def _parts_of(descriptor: Descriptor) -> list[Descriptor]:
    """The fields that hold one message, which no column of their own can show."""
    return [
        field
        for field in descriptor.fields
        if field.message_type and not is_repeated(field) and field.message_type.name != "Timestamp"
    ]


def _flat_row(message: Message) -> Row:
    row = row_of(message)
    for part in _parts_of(message.DESCRIPTOR):
        if message.HasField(part.name):
            cells = row_of(getattr(message, part.name))
            row |= {f"{part.name}_{name}": value for name, value in cells.items()}
    return row


class Result(Table[Any]):
    """It prints as the command's answer does, and is a table of the messages in its main list.

    Attributes:
        message: The whole result, as comparison.proto or fleet.proto describes it.
    """

    message: Any
    _forms: Forms

    @property
    def details(self) -> str:
        """The text that the command prints with --details."""
        return self._forms.details

    def __repr__(self) -> str:
        return self._forms.text

    def _repr_html_(self) -> str:
        return self._forms.html


def result_of(
    call: Call,
    message: Any,
    kind: type[Message],
    rows: Sequence[Message],
    owners: Sequence[Message] = (),
) -> Result:
    """If the rows come from several lists, `owners` has the message that holds each row."""
    result = Result(rows)
    result.message, result._forms = message, call.forms()
    result._columns = dict(columns_of(kind.DESCRIPTOR))
    for part in _parts_of(kind.DESCRIPTOR):
        # An absent part leaves its cells empty, which these two types cannot be.
        optional = {"int64": "Int64", "bool": "boolean"}
        for name, dtype in columns_of(part.message_type).items():
            result._columns[f"{part.name}_{name}"] = optional.get(dtype, dtype)
    result._rows = list(map(_flat_row, rows))
    for row, owner in zip(result._rows, owners, strict=False):
        result._columns |= columns_of(owner.DESCRIPTOR)
        row |= row_of(owner)
    if hasattr(message, "simulated"):
        result._columns["simulated"] = "bool"
        result._rows = [row | {"simulated": message.simulated} for row in result._rows]
    return result
