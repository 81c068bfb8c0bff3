"""The exceptions."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ._hints import in_python_terms
from ._text import printable

if TYPE_CHECKING:
    from ._run import Run
    from ._runs import Runs


class Error(Exception):
    """Anything that gpuferry raises. Branch on the class, `reason` and `fault`, not on the text.

    Attributes:
        message: The cause.
        hint: What to do about it.
        reason: The daemon's name for the cause, such as "wrong-data".
        fault: Whose fault it is: "gpu", "request", "gpuferry", or None for nobody's.
        run: The run that ended so, with whatever it had measured.
    """

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        reason: str | None = None,
        fault: str | None = None,
        run: Run | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.hint = message, hint and in_python_terms(hint)
        self.reason, self.fault = reason, fault
        self.run = run

    def __str__(self) -> str:
        return printable(self.message) + (f"\nhint: {printable(self.hint)}" if self.hint else "")


class InputError(Error, ValueError):
    """An argument, a setting or a file is wrong, or the daemon refuses what was asked for."""


class ConnectError(Error):
    """The daemon cannot be reached, or is too old for the call."""


class AccessError(Error):
    """The token is missing, wrong or read-only, or only an operator may do this."""


class BusyError(Error):
    """Another process has the GPU, or the daemon's queue is full. Try again later."""


class RunError(Error):
    """A run failed or was cancelled."""


class CopyError(Error):
    """`staged.copy` cannot run: its library is missing, the process was forked, or CUDA failed."""


class FleetInterrupt(KeyboardInterrupt):
    """Ctrl-C during a fleet's `run` or `check`.

    Attributes:
        runs: What the call would have returned. A host that had not finished has an `error`.
    """

    def __init__(self, runs: Runs) -> None:
        super().__init__("the results so far are in this exception's `runs`")
        self.runs = runs


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Starts the message of any InputError with what it is about."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"{subject}: {error.object!a} is not valid Unicode") from None
    except InputError as error:
        error.message = f"{subject}: {error.message}"
        error.args = (error.message,)
        raise
