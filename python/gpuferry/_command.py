"""Calls the gpuferry command, and takes its result from the files that it writes."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from ._errors import BusyError, ConnectError, Error, InputError, RunError, concerning
from ._hints import in_python_terms, reword_phrases
from ._installed import need_command
from ._values import parse_seconds

_M = TypeVar("_M", bound=Message)
_TIMES = "case_time connect_timeout duration max_age reconnect_for since skip timeout".split()
_ERRORS: dict[int, type[Error]] = {2: InputError, 3: ConnectError, 5: BusyError}


@dataclass(frozen=True)
class Forms:
    """A result as the command shows it to people."""

    text: str
    details: str
    html: str


def _text_of(value: object) -> str:
    if not isinstance(value, str | os.PathLike | Number):
        raise InputError(f"it takes text, a number or a path, and not {type(value).__name__}")
    return str(value).lower() if isinstance(value, bool) else os.path.expanduser(str(value))


def _values(name: str, value: Any) -> list[str]:
    """One for each time that its flag is given."""
    if name in _TIMES:
        return [f"{parse_seconds(value):.9f}s"]
    if name == "label" and isinstance(value, Mapping):
        return [f"{key}={text}" for key, text in value.items()]
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return [_text_of(value)]
    texts = list(map(_text_of, value))
    return texts if name == "label" else [(" " if name == "ssh_command" else ",").join(texts)]


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    try:
        return process.wait()
    except KeyboardInterrupt:
        # It has had the Ctrl-C too, and a program under it may be saving its work.
        process.wait()
        raise
    finally:
        process.terminate()


class Call:
    """One call of the command, with a private folder that lasts as long as the `with` block."""

    def __init__(self, *words: str, purpose: str | None = None) -> None:
        self._command = [need_command(purpose or " ".join(words)), *words]
        self._messages = ""
        self.status = 0

    def __enter__(self) -> Call:
        self._scratch = tempfile.TemporaryDirectory(prefix="gpuferry-")
        self.folder = Path(self._scratch.name)
        self._results = self.folder / "result"
        self._results.mkdir()
        return self

    def __exit__(self, *error: object) -> None:
        self._scratch.cleanup()

    def run(
        self, operands: Sequence[str], arguments: Mapping[str, Any], program: Sequence[str] = ()
    ) -> None:
        """`arguments` are flags, with _ for -. A `program` keeps our output streams."""
        given = {name: value for name, value in arguments.items() if value is not None}
        if "token" in given:
            # Not among the arguments, which every user can read.
            (self.folder / "token").write_text(given.pop("token"))
            given["token_file"] = self.folder / "token"
        if "only_bad" in given:
            raise InputError("there is no argument 'only_bad'", "choose among the result's rows")
        if "labels" in given:
            given["label"] = given.pop("labels")
        command = [*self._command, "--format=table", f"--result-dir={self._results}"]
        for name, value in given.items():
            with concerning(name):
                command += [f"--{name.replace('_', '-')}={text}" for text in _values(name, value)]
        command += [f"./{word}" if word.startswith("-") else word for word in operands]
        if program:
            self.status = _wait_for(subprocess.Popen([*command, "--", *program]))
        else:
            with (self._results / "stderr.txt").open("wb") as errors:
                process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
            self.status = _wait_for(process)
        messages = "messages.txt" if program else "stderr.txt"
        self._messages = self._read(messages) if (self._results / messages).exists() else ""
        for warning in [] if program else re.findall(r"^warning: (.*)", self._messages, re.M):
            warnings.warn(warning, stacklevel=3)

    def _without_folder(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _read(self, name: str) -> str:
        return self._without_folder((self._results / name).read_text("utf-8", "replace"))

    def error(self) -> Error:
        """What the command said as it failed."""
        said = re.findall(r"^error: (.*)\n(?:fault: .*\n)?(?:hint: (.*))?", self._messages, re.M)
        if not said:
            return RunError(f"it exited with status {self.status}, as any output above explains")
        message, hint = said[-1]
        if unknown := re.fullmatch(r"unknown option '--([\w-]+)'(.*)", message):
            message = f"there is no argument '{unknown[1].replace('-', '_')}'{unknown[2]}"
        return _ERRORS.get(self.status, RunError)(in_python_terms(message), hint or None)

    def has(self, kind: type[Message]) -> bool:
        return (self._results / f"{kind.DESCRIPTOR.name}.json").exists()

    def message(self, kind: type[_M]) -> _M:
        """It raises the command's error if there is no result."""
        if not self.has(kind):
            raise self.error()
        text = self._read(f"{kind.DESCRIPTOR.name}.json")
        return json_format.Parse(text, kind(), ignore_unknown_fields=True)

    def forms(self) -> Forms:
        text, details, page = map(self._read, ("answer.txt", "details.txt", "answer.html"))
        # Only advice is reworded, since the rest can be the user's own text.
        advice = re.compile(r"(?<=-> )(?:.+\n)(?: {7}.+\n)*|(?<=class=\"advice\">)[^<]*")
        text, details, page = (
            reword_phrases(advice.sub(lambda found: in_python_terms(found[0]), form))
            for form in (text, details, page)
        )
        return Forms(text.rstrip("\n"), details.rstrip("\n"), page)
