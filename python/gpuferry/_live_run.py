"""Follows a run as it happens."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing

from ._connection import Connection
from ._events import apply_event, has_ended
from ._progress import ProgressBar
from ._run import Run
from .v1 import run_pb2, service_pb2


class LiveRun:
    """A run that may still be going.

    If it came from `start`, Ctrl-C in `wait` cancels it, and so does leaving its `with` block.

    Attributes:
        id: The run's id.
        run: What the events have said so far.
    """

    def __init__(self, connection: Connection, run_id: str, is_ours: bool) -> None:
        self._connection, self._is_ours = connection, is_ours
        self.id = run_id
        self.run = Run(run_pb2.Run(id=run_id))

    def __iter__(self) -> Generator[run_pb2.Event, None, None]:
        """Each event not yet seen, up to the end. After a lost connection it resumes by itself."""
        message = self.run.message
        if has_ended(message):
            return
        with closing(self._connection.watch(self.id, message.last_sequence)) as events:
            for event in events:
                apply_event(event, message)
                yield event

    def wait(self, progress: bool | None = None) -> Run:
        """Returns the run at its end, or raises its error. A failed verdict is a result."""
        bar, share = ProgressBar(progress), 0.0
        try:
            with closing(iter(self)) as events:
                for event in events:
                    share = max(share, event.progress)
                    if event.HasField("waiting"):
                        bar.update(share, f"waiting: {event.waiting.reason}", at_once=True)
                    else:
                        bar.update(share, self._count(), at_once=event.HasField("started"))
        except KeyboardInterrupt:
            self.__exit__()
            raise
        finally:
            bar.clear()
        if self.run.error and self.run.verdict != "fail":
            raise self.run.error
        return self.run

    def cancel(self) -> None:
        """Stops it within a second. What it has measured is kept."""
        self._connection.call("CancelRun", service_pb2.CancelRunRequest(id=self.id))

    def _count(self) -> str:
        done, planned = self.run.message.measurement_count, self.run.message.plan.measurements
        return f"{done}/{max(done, planned)} measurements" if done else "starting"

    def __enter__(self) -> LiveRun:
        return self

    def __exit__(self, *error: object) -> None:
        if self._is_ours and not has_ended(self.run.message):
            self._is_ours = False
            self._connection.try_to_cancel(self.id)
