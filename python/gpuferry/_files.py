"""Reads and writes the user's files."""

import os
import uuid
from pathlib import Path

from ._errors import InputError
from ._text import StrPath, decode, quoted


def read_text(path: StrPath, most_mebibytes: int) -> str:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read((most_mebibytes << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot read {quoted(path)}: {error.strerror}") from None
    if len(data) > most_mebibytes << 20:
        raise InputError(f"{quoted(path)} is larger than the limit of {most_mebibytes} MiB")
    return decode(data)


def replace_file(path: StrPath, text: str) -> None:
    """In one step, so that a failure leaves the old file whole."""
    if os.path.basename(path) in ("", ".", ".."):
        raise InputError(f"cannot write {quoted(path)}: it names a folder")
    target = Path(path).expanduser()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(text.encode())
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {quoted(path)}: {error.strerror}") from None
