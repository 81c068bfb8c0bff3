"""Reads and writes the user's files."""

import errno
import json
import os
import shutil
import stat
import uuid
from contextlib import suppress
from pathlib import Path

from ._errors import InputError
from ._text import StrPath, quoted


def read_text(path: StrPath, most_mebibytes: int) -> str:
    """From UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read((most_mebibytes << 20) + 1)
    except OSError as error:
        raise InputError(f"cannot read {quoted(path)}: {error.strerror}") from None
    if len(data) > most_mebibytes << 20:
        raise InputError(f"{quoted(path)} is larger than the limit of {most_mebibytes} MiB")
    return data.decode(json.detect_encoding(data), "replace")


def _descriptor_named_by(path: Path) -> int | None:
    """As /dev/stdout names 1, which may be a socket, or a file that is being appended to."""
    while os.path.realpath(path.parent) != os.path.realpath("/dev/fd"):
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(path.name) if path.name.isdecimal() else None


def _replace(target: Path, data: bytes, old: os.stat_result | None) -> None:
    if old and not old.st_mode & 0o222:
        raise PermissionError(errno.EACCES, "it is read-only")
    draft = target.with_name(f".gpuferry-{uuid.uuid4().hex}")
    try:
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        draft.write_bytes(data)
        if old:
            # Only root can give a file away, and some systems have neither owners nor modes.
            for owner in (-1, old.st_uid):
                with suppress(OSError, AttributeError):
                    shutil.chown(draft, owner, old.st_gid)
            with suppress(OSError):
                draft.chmod(old.st_mode & 0o777)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: StrPath, text: str) -> None:
    """By the rules of lib/base/output_file.h. A test holds the two together."""
    if os.path.basename(path) in ("", ".", ".."):
        raise InputError(f"cannot write {quoted(path)}: it names a folder")
    target, old = Path(path).expanduser(), None
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            old = target.stat()
        descriptor = _descriptor_named_by(target)
        if descriptor is None and (not old or stat.S_ISREG(old.st_mode)):
            return _replace(target.resolve(), text.encode(), old)
        with open(target if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(text.encode())
    except OSError as error:
        raise InputError(f"cannot write {quoted(path)}: {error.strerror}") from None
