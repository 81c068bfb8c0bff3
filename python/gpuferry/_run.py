"""One run and its results."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Literal, cast

from ._cases import main_rows, telling_columns
from ._command import Call, Forms
from ._errors import AccessError, BusyError, ConnectError, Error, InputError, RunError
from ._events import has_ended
from ._fields import Row, value_of
from ._layout import as_html, as_text, to_frame
from ._plot import plot
from ._plot_checks import plot_check
from ._rows import columns_for, host_of, labels_of, rows_of, verdicts_of, worst
from ._saved import write_run
from ._table import Table, table_of_findings
from ._text import StrPath
from .v1 import measurement_pb2, run_pb2

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Verdict = Literal["pass", "warn", "fail"]
_MOST_WARNINGS = 8


def _class_of(run: run_pb2.Run, reason: str | None, fault: str | None) -> type[Error]:
    if reason in ("unauthenticated", "permission-denied"):
        return AccessError
    if not run.HasField("missed_call"):
        return BusyError if run.state == run_pb2.RUN_STATE_BUSY else RunError
    if reason in ("queue-full", "gpu-busy"):
        return BusyError
    if run.missed_call.unreachable:
        return ConnectError
    return InputError if fault == "request" and reason != "timeout" else RunError


class Run:
    """A run, whether or not it succeeded. It prints as the command does.

    Attributes:
        message: All that is known of it, as a `gpuferry.v1.Run`.
        file: The file that it was loaded from.
        stored: With `max_age`, the stored checks that stand in for its busy GPUs. They count in
            `verdict`. If other GPUs were measured, the stored passes are not in `message`.
    """

    def __init__(
        self, message: run_pb2.Run, file: str | None = None, stored: Run | None = None
    ) -> None:
        self.message, self.file, self.stored = message, file, stored

    @property
    def id(self) -> str:
        """Empty for a fleet's host that gave no run."""
        return self.message.id

    @property
    def host(self) -> str:
        """The name that a fleet was given for the host, or else its own."""
        return host_of(self.message)

    @property
    def state(self) -> str:
        """queued, running, succeeded, failed, cancelled, busy or interrupted."""
        return str(value_of(self.message, "state"))

    @property
    def simulated(self) -> bool:
        """Whether its figures come from the simulator, and so say nothing about real hardware."""
        return self.message.simulated

    @property
    def labels(self) -> dict[str, str]:
        """The host's labels and the run's. The run's win."""
        return labels_of(self.message)

    @property
    def verdict(self) -> Verdict | None:
        """The worst of a check's verdicts. One that is stale or left out a GPU never passes.

        It is "fail" too if the check fell short of your own floors or count of GPUs.
        """
        if any(each.severity == measurement_pb2.SEVERITY_FAILURE for each in self.message.findings):
            return "fail" if self.message.spec.HasField("check") else None
        stored = verdicts_of(self.stored.message) if self.stored else {}
        verdict = worst(verdict for verdict, _ in (verdicts_of(self.message) | stored).values())
        findings = [each for each in self.message.findings if each.gpu not in stored]
        skipped = any(each.skip_reason for each in findings)
        if verdict == "pass" and (skipped or self.state != "succeeded" or self.error):
            return None
        return cast(Verdict | None, verdict)

    @property
    def error(self) -> Error | None:
        """Why it did not succeed, or why a fleet got no run from its host."""
        run = self.message
        if not run.HasField("missed_call") and not run.HasField("error"):
            return None
        error = run.missed_call.error if run.HasField("missed_call") else run.error
        reason, fault = value_of(error, "reason"), value_of(error, "fault")
        kind = _class_of(run, reason, fault)
        return kind(error.message, error.hint or None, reason, fault, self)

    @property
    def answer(self) -> str:
        """What it found, in a sentence or two."""
        run = self.message
        answers = [finding.message for finding in run.findings if finding.code == "answer"]
        if run.HasField("missed_call"):
            answer = f"The latest call gave no run: {run.missed_call.error.message}"
        elif answers:
            answer = answers[-1]
        else:
            cause = f": {run.error.message}" if run.HasField("error") else "."
            answer = f"The run {'ended as' if has_ended(run) else 'is'} {self.state}{cause}"
        return f"SIMULATED: {answer}" if self.simulated else answer

    @property
    def findings(self) -> Table[measurement_pb2.Finding]:
        """What the results mean. Each has a stable `code`, and figures in `values`."""
        return table_of_findings(self.message)

    def rows(self) -> list[Row]:
        """A dict for each measurement, with the columns of `gpuferry export`."""
        return list(rows_of(self.message, self.file, columns_for([self.message])))

    def to_pandas(self) -> pandas.DataFrame:
        """The rows, with real types."""
        return to_frame(self.rows(), columns_for([self.message]))

    def plot(self, **where: object) -> Figure:
        """Draws the rows that have these values, as in `plot(direction="h2d")`."""
        if self.message.spec.HasField("check") and not where:
            return plot_check(self.message, self._title())
        return plot(self.rows(), self._title(), ["gpu"], where)

    @property
    def details(self) -> str:
        """The text that the command prints with --details."""
        return self._forms().details

    def save(self, path: StrPath) -> None:
        """Writes the JSON that `load` and the command line read."""
        write_run(self.message, path)

    def _title(self) -> str:
        spec = self.message.spec
        gpus = dict.fromkeys(device.name for device in self.message.environment.devices)
        kind = spec.recipe or spec.WhichOneof("experiment") or "run"
        return ", ".join([f"{kind} on {self.host}" if self.host else kind, *gpus])

    def _forms(self) -> Forms:
        with Call("runs", "show", purpose="details") as call:
            self.save(call.folder / "run.json")
            call.run([str(call.folder / "run.json")], {})
            call.message(run_pb2.Run)
            return call.forms()

    def _forms_if_current(self) -> Forms | None:
        with suppress(InputError):
            return None if self.message.HasField("missed_call") else self._forms()
        return None

    def _summary(self) -> tuple[list[str], list[Row], list[str]]:
        """For where there is no command, or the host gave no run."""
        warnings = [
            f"{value_of(finding, 'severity')}: {finding.message}"
            for finding in self.message.findings
            if finding.severity > measurement_pb2.SEVERITY_INFO and finding.code != "answer"
        ]
        lines = [self.answer, *list(dict.fromkeys(warnings))[:_MOST_WARNINGS]]
        if len(set(warnings)) > _MOST_WARNINGS:
            lines.append("There are more in findings.")
        if self.id:
            lines.append(f"Run {self.id}: {self._title()}, {self.state}")
        rows = main_rows(self.rows())
        cases = [name for name in telling_columns(rows, ["gpu"]) if name != "bytes"]
        cases += [name for name in ("shape", "copies") if name not in cases]
        return lines, rows, [*cases, "bytes", "median_seconds", "bytes_per_second", "reason"]

    def __repr__(self) -> str:
        return f"<gpuferry.Run {self.id or self.host}: {self.answer!r}>"

    def __str__(self) -> str:
        forms = self._forms_if_current()
        return forms.text if forms else as_text(*self._summary())

    def _repr_html_(self) -> str:
        forms = self._forms_if_current()
        return forms.html if forms else as_html(*self._summary())
