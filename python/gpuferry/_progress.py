"""A progress bar, for a terminal or a notebook."""

import importlib
import shutil
import sys
import time
from typing import Any

from ._text import printable

_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.1


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class ProgressBar:
    """By default it shows only where someone is watching. It leaves nothing behind."""

    def __init__(self, wanted: bool | None) -> None:
        self._notebook = _in_notebook()
        watched = self._notebook or (sys.stderr is not None and sys.stderr.isatty())
        self._on = watched if wanted is None else wanted
        self._output: Any = None
        self._drawn = ""
        self._next_draw = 0.0

    def update(self, share: float, text: str, at_once: bool = False) -> None:
        if self._on and (at_once or time.monotonic() >= self._next_draw):
            self._next_draw = time.monotonic() + _SECONDS_BETWEEN_DRAWS
            filled = "#" * round(_WIDTH * min(1, share))
            self._draw(f"[{filled:<{_WIDTH}}] {share:4.0%} {printable(text)}")

    def clear(self) -> None:
        if self._drawn:
            self._draw("")

    def _draw(self, line: str) -> None:
        if not self._notebook:
            line = line[: shutil.get_terminal_size().columns - 1]
            # Spaces, since an older Windows console knows no escape codes.
            sys.stderr.write(f"\r{line:<{len(self._drawn)}}\r")
            sys.stderr.flush()
        elif self._output:
            self._output.update({"text/plain": line}, raw=True)
        else:
            display = importlib.import_module("IPython.display").display
            self._output = display({"text/plain": line}, raw=True, display_id=True)
        self._drawn = line
