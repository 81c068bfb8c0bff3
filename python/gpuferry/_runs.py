"""Many runs, from a fleet or from files."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from ._command import Call
from ._errors import Error, InputError
from ._fields import Row
from ._layout import SIMULATED, as_html, as_text, to_frame
from ._plot import plot
from ._plot_checks import plot_nodes
from ._result import Result, result_of
from ._rows import columns_for, rows_of
from ._run import Run
from ._saved import files_in, read_run, write_into_folder
from ._text import StrPath, quoted
from .v1 import comparison_pb2

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

_MOST_HOSTS_DRAWN = 6
_WORST_FIRST = ["fail", "warn", "without a result", "pass", "succeeded"]


def _outcome(run: Run) -> str:
    succeeded = run.state == "succeeded" and not (run.error or run.message.spec.HasField("check"))
    return run.verdict or ("succeeded" if succeeded else "without a result")


class Runs(list[Run]):
    """A list of runs that is also one table. `Runs(some)` makes one."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Run: ...
    @overload
    def __getitem__(self, index: slice) -> Runs: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Run | Runs:
        found = super().__getitem__(index)
        return Runs(found) if isinstance(found, list) else found

    def __add__(self, other: list[Run]) -> Runs:  # type: ignore[override]
        return Runs([*self, *other])

    @property
    def errors(self) -> dict[str, Error]:
        """For each host whose run did not succeed, or that gave none, why."""
        return {run.host: error for run in self if (error := run.error)}

    def rows(self) -> list[Row]:
        """A dict for each measurement, with the columns of `gpuferry export`."""
        columns = columns_for(run.message for run in self)
        return [row for run in self for row in rows_of(run.message, run.file, columns)]

    def to_pandas(self) -> pandas.DataFrame:
        """The rows, with real types. A host that measured nothing has none, so see `errors`."""
        return to_frame(self.rows(), columns_for(run.message for run in self))

    def plot(self, by: str | Sequence[str] | None = None, **where: object) -> Figure:
        """Draws each group's median, of the rows that have the values in `where`.

        `by` names the columns that make a group, such as "label_instance". By default it is the
        host, or the GPU's model if there are many hosts. Stale rows need `stale=True`. With no
        argument, checks are drawn by node, the worst first.
        """
        if by is None and not where and all(run.message.spec.HasField("check") for run in self):
            return plot_nodes([(run.host, run.verdict, run.message) for run in self])
        if by is None:
            by = "host" if len({run.host for run in self}) <= _MOST_HOSTS_DRAWN else "gpu_name"
        columns = [by] if isinstance(by, str) else list(by)
        title = f"Medians by {', '.join(columns)}"
        chosen = ", ".join(f"{name} {value}" for name, value in where.items())
        title = f"{title}: {chosen}" if where else title
        return plot(self.rows(), title, [*columns, "simulated"], {"stale": False} | where)

    def outliers(self, **arguments: Any) -> Result:
        """The nodes that need action, are slower than their peers, or gave no result.

        The arguments are the flags of `gpuferry fleet compare`, such as `threshold="10%"`.
        """
        with Call("fleet", "compare") as call:
            report = self._judge(call, arguments)
            nodes = [node for node in report.nodes if node.state != comparison_pb2.NODE_STATE_FINE]
            return result_of(call, report, comparison_pb2.FleetNode, nodes)

    def ranking(self, **arguments: Any) -> Result:
        """Its groups, the best first, as in `ranking(group_by="instance", prices="prices.csv")`.

        There is a ranking for each measure, which the columns `name` and `by_cost` tell apart.
        """
        with Call("fleet", "compare") as call:
            report = self._judge(call, arguments)
            owners = [ranking for ranking in report.rankings for _ in ranking.standings]
            standings = [standing for ranking in report.rankings for standing in ranking.standings]
            return result_of(call, report, comparison_pb2.Standing, standings, owners)

    def _judge(self, call: Call, arguments: dict[str, Any]) -> comparison_pb2.FleetReport:
        call.run([operand_for(self, call, "runs")], arguments)
        return call.message(comparison_pb2.FleetReport)

    def save(self, folder: StrPath) -> None:
        """Writes a folder as `fleet --out` does, for `load` and `gpuferry fleet compare`."""
        names = Counter(run.message.target or run.id for run in self)
        for name in (name for name, count in names.items() if count > 1):
            raise InputError(
                f"a folder holds one run of each host, and {quoted(name)} has {names[name]}",
                "save them in separate folders",
            )
        # Hosts without a run go last, since marking a damaged earlier file as stale raises.
        for run in sorted(self, key=lambda run: not run.id):
            write_into_folder(run.message, folder)

    def _summary(self) -> tuple[list[str], list[Row], list[str]]:
        rows: list[Row] = [
            {"host": run.host, "outcome": _outcome(run), "answer": run.answer} for run in self
        ]
        rows.sort(key=lambda row: _WORST_FIRST.index(row["outcome"]))
        counts = Counter(row["outcome"] for row in rows)
        total = f"{len(self)} run" + "s" * (len(self) != 1)
        lines = [f"{total}: " + ", ".join(f"{n} {kind}" for kind, n in counts.items())]
        lines += [SIMULATED] * any(run.simulated for run in self)
        return lines if self else ["There are no runs."], rows, ["host", "outcome", "answer"]

    def __repr__(self) -> str:
        return as_text(*self._summary())

    def _repr_html_(self) -> str:
        return as_html(*self._summary())


Saved = Run | StrPath | Iterable[Run | StrPath]


def _runs_in(saved: object) -> list[Run]:
    if isinstance(saved, Run):
        return [saved]
    if isinstance(saved, str | os.PathLike):
        return load(saved)
    if not isinstance(saved, list | tuple | Iterator):
        raise InputError(f"give a Run, a path or a list of those, and not {type(saved).__name__}")
    return [run for each in saved for run in _runs_in(each)]


def operand_for(saved: Saved, call: Call, name: str) -> str:
    """What the command takes for it. Runs are written into the call's folder, under `name`."""
    if isinstance(saved, str | os.PathLike):
        return os.path.expanduser(saved)
    path = call.folder / name
    if isinstance(saved, Run):
        saved.save(path)
        return str(path)
    if not (runs := _runs_in(saved)):
        raise InputError("there are no runs")
    path.mkdir()
    for number, run in enumerate(runs, 1):
        run.save(path / f"{number}.{'json' if run.id else 'missed'}")
    return str(path)


def _distinct(runs: Iterable[Run]) -> Runs:
    """Each run once, where it first came, from its most complete copy."""

    def completeness(run: Run) -> tuple[int, bool, bool]:
        message = run.message
        return message.last_sequence, message.HasField("missed_call"), bool(message.target)

    kept = Runs()
    places: dict[tuple[str, str], list[int]] = {}
    for run in runs:
        # An imported run's id comes from its figures, which two hosts can share.
        imported = run.message.imported_from
        origin = os.path.realpath(run.file or "") if imported else run.message.environment.host
        copies = places.setdefault((run.id, origin), [])
        for place in copies:
            if len({run.message.target, kept[place].message.target} - {""}) <= 1:
                kept[place] = max(kept[place], run, key=completeness)
                break
        else:
            copies.append(len(kept))
            kept.append(run)
    return kept


def load(*paths: StrPath | Iterable[StrPath]) -> Runs:
    """Reads saved runs: files of `--format json` or `jsonl`, folders of them, or lists of those."""
    groups = [[each] if isinstance(each, str | os.PathLike) else each for each in paths]
    if not (files := [file for group in groups for path in group for file in files_in(path)]):
        raise InputError("there is no file to load")
    return _distinct(Run(read_run(file), file) for file in files)
