"""Diagnoses, comparisons, reports and recipes, which the gpuferry command makes."""

from __future__ import annotations

import html
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._command import Call
from ._errors import InputError
from ._result import Result, result_of
from ._run import Run
from ._runs import Saved, operand_for
from ._text import StrPath
from .v1 import comparison_pb2, run_pb2


def diagnose(what: StrPath | Sequence[StrPath], /, **arguments: Any) -> Run:
    """Where a program's time goes, and what each fix would gain.

    `what` is a trace, or a command to record, as in `diagnose([sys.executable, "train.py"])`. The
    arguments are the flags of `gpuferry diagnose`, such as `offline=True`, and those of `connect`.
    If the program or the replay fails, the error's `run` has what the recording shows.
    """
    with Call("diagnose") as call:
        if isinstance(what, str | os.PathLike):
            call.run([os.path.expanduser(what)], arguments)
        elif isinstance(what, Sequence) and what:
            call.run([], arguments, program=list(map(str, what)))
        else:
            raise InputError("give a trace's path, or a command as a list of words")
        run = Run(call.message(run_pb2.Run))
        if call.status == 0:
            return run
        error = run.error or call.error()
        error.run = run
        raise error


def compare(before: Saved, after: Saved, /, **arguments: Any) -> Result:
    """Whether a run, a program or a fleet got slower: see `message.regression` and `doubts`.

    Each side is a Run, Runs, a file, a folder or a stored run's id. The arguments are the flags of
    `gpuferry compare`, such as `threshold="2%"`, and those of `connect`.
    """
    with Call("compare") as call:
        sides = [operand_for(before, call, "before"), operand_for(after, call, "after")]
        call.run(sides, arguments)
        if not call.has(comparison_pb2.FleetChange):
            runs = call.message(comparison_pb2.Comparison)
            return result_of(call, runs, comparison_pb2.CaseChange, runs.cases)
        change = call.message(comparison_pb2.FleetChange)
        lists = ("groups", "nodes", "came", "went", "repaired", "not_compared")
        rows = [row for name in lists for row in getattr(change, name)]
        return result_of(call, change, comparison_pb2.ChangeRow, rows)


class Report(str):
    """A report's HTML page. A notebook shows it in a frame."""

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 45rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self)}"></iframe>'

    def __repr__(self) -> str:
        return f"<gpuferry.Report of {len(self):,} characters>"


def report(*inputs: Saved, output: StrPath | None = None, **arguments: Any) -> Report:
    """The page of `gpuferry report`, which is also written to any `output`.

    The inputs are as for `compare`: one for a run or a fleet, or two for a change.
    """
    with Call("report") as call:
        names = ["before", "after"] if len(inputs) == 2 else map(str, range(1, len(inputs) + 1))
        operands = [operand_for(x, call, name) for x, name in zip(inputs, names, strict=True)]
        if (peers := arguments.get("peers")) is not None:
            arguments["peers"] = operand_for(peers, call, "peers")
        page = Path(output).expanduser().absolute() if output else call.folder / "report.html"
        call.run(operands, {**arguments, "output": page})
        if call.status != 0:
            raise call.error()
        return Report(page.read_text(encoding="utf-8"))


def recipes(name: str | None = None) -> Result:
    """The ready-made experiments that `run` takes, or one of them in full."""
    with Call("recipes") as call:
        call.run([str(name)] if name else [], {})
        listed = call.message(comparison_pb2.RecipeList)
        return result_of(call, listed, comparison_pb2.RecipeInfo, listed.recipes)
