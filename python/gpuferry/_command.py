"""Calls the gpuferry command, and takes its result from the files that it writes."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.message import Message

from ._errors import BusyError, ConnectError, Error, InputError, RunError, concerning
from ._hints import in_python_terms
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


def _values(name: str, value: Any) -> Iterator[str]:
    """One for each time that its flag is given."""
    if isinstance(value, bool):
        yield str(value).lower()
    elif name in _TIMES:
        with concerning(name):
            yield f"{parse_seconds(value):.9f}s"
    elif isinstance(value, Mapping):
        yield from (f"{key}={text}" for key, text in value.items())
    elif isinstance(value, str | os.PathLike) or not isinstance(value, Iterable):
        yield os.path.expanduser(str(value))
    elif name in ("label", "peers"):
        yield from map(str, value)
    else:
        yield (" " if name == "ssh_command" else ",").join(map(str, value))


class Call:
    """One call of the command, with a private folder that lasts as long as the `with` block."""

    def __init__(self, *words: str, purpose: str | None = None) -> None:
        self._command = [need_command(purpose or " ".join(words)), *words]
        self._errors: deque[str] = deque(maxlen=50)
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
        if "labels" in given:
            given["label"] = given.pop("labels")
        command = [*self._command, "--format=table", f"--result-dir={self._results}"]
        for name, value in given.items():
            command += [f"--{name.replace('_', '-')}={text}" for text in _values(name, value)]
        command += [f"./{word}" if word.startswith("-") else word for word in operands]
        command += ["--", *program] if program else []
        output = None if program else subprocess.DEVNULL
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
            try:
                for line in process.stderr or []:
                    self._note(line.decode(errors="replace"), pass_on=bool(program))
                self.status = process.wait()
            except BaseException:
                process.terminate()
                raise

    def _note(self, line: str, pass_on: bool) -> None:
        self._errors.append(self._without_folder(line))
        if pass_on:
            print(line, end="", file=sys.stderr)
        elif line.startswith("warning: "):
            warnings.warn(self._errors[-1].removeprefix("warning: ").strip(), stacklevel=5)

    def _without_folder(self, text: str) -> str:
        return text.replace(f"{self.folder}{os.sep}", "")

    def _read(self, name: str) -> str:
        return self._without_folder((self._results / name).read_text(encoding="utf-8"))

    def error(self) -> Error:
        """What the command said as it failed."""
        said = re.findall(
            r"^error: (.*)\n(?:fault: .*\n)?(?:hint: (.*))?", "".join(self._errors), re.M
        )
        message, hint = said[-1] if said else (f"it exited with status {self.status}", None)
        if unknown := re.fullmatch(r"unknown option '--([\w-]+)'(.*)", message):
            message = f"there is no argument '{unknown[1].replace('-', '_')}'{unknown[2]}"
        kind = _ERRORS.get(self.status, RunError) if said else RunError
        return kind(in_python_terms(message), hint or None)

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
            advice.sub(lambda found: in_python_terms(found[0]), form).replace(
                "--details adds", "Its .details adds"
            )
            for form in (text, details, page)
        )
        return Forms(text.rstrip("\n"), details.rstrip("\n"), page)
