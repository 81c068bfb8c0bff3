"""One daemon's GPUs, runs and history."""

from __future__ import annotations

import sys
import time
import uuid
import warnings
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from ._connection import Connection
from ._errors import Error, InputError, concerning
from ._events import has_ended
from ._fields import parse_enum, value_of
from ._installed import find_program
from ._live_run import LiveRun
from ._local_socket import has_daemon
from ._own_gpus import describe_own_gpus
from ._run import Run
from ._settings import Options, read_settings
from ._spec import build_spec, parse_labels
from ._table import (
    Table,
    Traffic,
    table_of_checks,
    table_of_devices,
    table_of_runs,
    table_of_traffic,
)
from ._values import Time, parse_seconds
from .v1 import check_pb2, environment_pb2, run_pb2, service_pb2, spec_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

What = str | Run | run_pb2.Run | spec_pb2.RunSpec
Which = str | Run | run_pb2.Run | LiveRun
_LARGEST_PAGE = 1000


def spec_for(what: What, arguments: dict[str, Any]) -> spec_pb2.RunSpec:
    message = what.message if isinstance(what, Run) else what
    return build_spec(message.spec if isinstance(message, run_pb2.Run) else message, arguments)


class Health(NamedTuple):
    """Whether a node should take jobs: its fitness is "fit", "unfit" or "unknown"."""

    fitness: str
    cause: str | None
    summary: str


def _health_of(response: Any) -> Health:
    health = response.health
    return Health(value_of(health, "fitness"), value_of(health, "cause"), health.summary)


class Host:
    """A connection to one daemon, from `connect`. Several threads may share it."""

    def __init__(self, connection: Connection, in_fleet: bool = False) -> None:
        self._connection, self._in_fleet = connection, in_fleet
        self._cancel_at_close: set[LiveRun] = set()

    def devices(self) -> Table[environment_pb2.Device]:
        """The GPUs, with any that are lost. It puts no work on them."""
        answer = self._connection.call("ListDevices", service_pb2.ListDevicesRequest())
        if answer.HasField("problem_detail") and not answer.environment.devices:
            why = answer.problem_detail
            raise Error(
                why.message, why.hint or None, value_of(why, "reason"), value_of(why, "fault")
            )
        return table_of_devices(answer)

    def top(self) -> Traffic:
        """What is moving over each GPU's link now, as `gpuferry top --once` shows it."""
        with closing(self.watch_traffic()) as readings:
            return next(readings)

    def watch_traffic(self) -> Generator[Traffic, None, None]:
        """The same each second, for as long as you iterate."""
        self.devices()  # This says why, if there is no GPU.
        with closing(self._connection.watch_traffic()) as readings:
            yield from map(table_of_traffic, readings)

    def check(self, *, progress: bool | None = None, **arguments: Any) -> Run:
        """Gives each GPU a verdict, as in `check(min_h2d="20GB/s").verdict`."""
        return self.run("check", progress=progress, **arguments)

    def run(self, what: What, /, *, progress: bool | None = None, **arguments: Any) -> Run:
        """Runs an experiment or a recipe, or repeats a run. Ctrl-C cancels it.

        The arguments are the command line's flags, as in
        `run("transfer", sizes="1KiB..1GiB", memory=["pinned", "pageable"], timeout="5m")`.
        """
        with self.start(what, **arguments) as live:
            return live.wait(progress)

    def start(self, what: What, /, **arguments: Any) -> LiveRun:
        """Queues a run as `run` does, and returns at once."""
        spec = self._spec_for(what, arguments)
        request = service_pb2.CreateRunRequest(spec=spec, request_id=uuid.uuid4().hex)
        try:
            run_id = self._connection.call("CreateRun", request).run.id
            live = LiveRun(self._connection, run_id, is_ours=True)
        except KeyboardInterrupt:
            # The daemon may have taken the run. The same request id gives the same one.
            with suppress(Error):
                self._connection.try_to_cancel(self._connection.call("CreateRun", request).run.id)
            raise
        # Other clients may keep a private daemon alive, and this one must leave no work in it.
        if self._connection.is_private:
            ended = [each for each in self._cancel_at_close.copy() if has_ended(each.run.message)]
            self._cancel_at_close.difference_update(ended)
            self._cancel_at_close.add(live)
        return live

    def dry_run(self, what: What, /, **arguments: Any) -> spec_pb2.RunSpec:
        """The spec that `run` would run, checked by the daemon and with its defaults filled in."""
        request = service_pb2.CreateRunRequest(
            spec=self._spec_for(what, arguments), validate_only=True
        )
        spec: spec_pb2.RunSpec = self._connection.call("CreateRun", request).run.spec
        return spec

    def watch(self, run: Which = "last") -> LiveRun:
        """Follows any run from its first event."""
        return LiveRun(self._connection, self._id_of(run), is_ours=False)

    def get(self, run: Which = "last") -> Run:
        """A stored run as it stands, whether or not it succeeded."""
        request = service_pb2.GetRunRequest(id=self._id_of(run))
        results = run_pb2.Run()
        while True:
            page = self._connection.call("GetRun", request)
            results.measurements.extend(page.run.measurements)
            results.findings.extend(page.run.findings)
            request.page_token = page.next_page_token
            if not page.next_page_token:
                del page.run.measurements[:], page.run.findings[:]
                results.MergeFrom(page.run)
                return Run(results)

    def runs(
        self,
        *,
        since: Time | datetime | None = None,
        state: str | None = None,
        experiment: str | None = None,
        recipe: str | None = None,
        labels: dict[str, Any] | str | None = None,
        limit: int | None = 50,
    ) -> Table[run_pb2.Run]:
        """The stored runs that match, newest first, without the results that `get` fetches."""
        request: Any = service_pb2.ListRunsRequest(recipe=recipe, labels=parse_labels(labels or {}))
        for name, text in (("state", state), ("experiment", experiment)):
            if text is not None:
                enum = request.DESCRIPTOR.fields_by_name[name].enum_type
                with concerning(name):
                    setattr(request, name, parse_enum(enum, text))
        return table_of_runs(self._list("ListRuns", request, since, limit))

    def history(
        self, *, since: Time | datetime | None = None, limit: int | None = None
    ) -> Table[check_pb2.CheckRecord]:
        """Each GPU's standard checks, newest first."""
        request = service_pb2.ListChecksRequest()
        return table_of_checks(self._list("ListChecks", request, since, limit))

    def with_stored_checks(self, check: Run, max_age: Time) -> Run:
        """The check, with each busy GPU's latest stored check if that is younger than `max_age`."""
        request = service_pb2.GetStoredChecksRequest(id=check.id)
        with concerning("max_age"):
            request.max_age_seconds = parse_seconds(max_age)
        request.now_time.seconds = int(time.time())
        answer = self._connection.call("GetStoredChecks", request)
        return Run(answer.run, stored=Run(answer.stored)) if answer.HasField("stored") else check

    def health(self) -> Health:
        """The daemon's judgement of its node."""
        return _health_of(self._connection.call("GetHealth", service_pb2.GetHealthRequest()))

    def clear_health(self, *gpus: int | str) -> Health:
        """Says, as an operator, that the faults of these GPUs are mended. By default, of all."""
        request = service_pb2.ClearHealthRequest(gpus=[str(gpu) for gpu in gpus])
        return _health_of(self._connection.call("ClearHealth", request))

    def set_baseline(self, run: Which, *, clear: bool = False) -> None:
        """Makes a run the one that later checks are judged against, or removes that mark."""
        request = service_pb2.SetBaselineRequest(id=self._id_of(run), clear=clear)
        self._connection.call("SetBaseline", request)

    def delete(self, run: Which) -> None:
        """Removes an ended run from the history."""
        self._connection.call("DeleteRun", service_pb2.DeleteRunRequest(id=self._id_of(run)))

    def close(self) -> None:
        """Ends the connection, and with it any ssh and any private daemon."""
        try:
            for live in self._cancel_at_close.copy():
                live.__exit__()
        finally:
            self._connection.close()

    def _spec_for(self, what: What, arguments: dict[str, Any]) -> spec_pb2.RunSpec:
        spec = spec_for(what, arguments)
        if not spec.gpus and self._connection.is_this_machines and not self._in_fleet:
            host = self._connection.call("ListDevices", service_pb2.ListDevicesRequest())
            spec.gpus.extend(describe_own_gpus(0 if host.simulated else host.environment.gpu_count))
        return spec

    def _id_of(self, run: Which) -> str:
        if run != "last":
            return run if isinstance(run, str) else run.id
        request = service_pb2.ListRunsRequest(page_size=1)
        for newest in self._connection.call("ListRuns", request).runs:
            return str(newest.id)
        raise InputError("the history has no run yet")

    def _list(
        self, method: str, request: Any, since: Time | datetime | None, limit: int | None
    ) -> list[Any]:
        if limit is not None and limit < 1:
            raise InputError("limit: it must be 1 or more, or None for all")
        if isinstance(since, datetime):
            request.since_time.seconds = max(0, int(since.timestamp()))
        elif since is not None:
            with concerning("since"):
                request.since_time.seconds = max(0, int(time.time() - parse_seconds(since)))
        history = self._connection.call("ListDevices", service_pb2.ListDevicesRequest()).history
        if history.message:
            warnings.warn(str(Error(history.message, history.hint)), stacklevel=3)
        items: list[Any] = []
        while True:
            request.page_size = min(_LARGEST_PAGE, limit - len(items) if limit else _LARGEST_PAGE)
            page = self._connection.call(method, request)
            items += page.runs if method == "ListRuns" else page.checks
            request.page_token = page.next_page_token
            if not page.next_page_token or len(items) == limit:
                return items

    def __enter__(self) -> Host:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<gpuferry.Host {self._connection.name}>"


def connect(server: str | None = None, **options: Unpack[Options]) -> Host:
    """Connects to a daemon: "gpu1", "[::1]:7461", "unix:PATH" or "ssh://me@gpu1".

    The options are the command line's, such as `tls_ca`, `token_file`, `local` and `simulate`.
    Those not given come from its variables, such as GPUFERRY_SERVER, and its config file. With
    no daemon named, installed or running, it starts a private one.
    """
    interactive = sys.stdin is not None and sys.stdin.isatty()
    settings = read_settings(server, options)
    chosen = settings.server or settings.local or settings.uses_tls or settings.token
    if not chosen and find_program("gpuferryd") and not has_daemon():
        settings = replace(settings, local=True)
    connection = Connection(settings, interactive)
    connection.open()
    return Host(connection)
