"""Calls many hosts at once."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from threading import Timer
from typing import TYPE_CHECKING, Any, TypeVar

from ._address import Address
from ._channel import check_settings_fit, credentials_for
from ._command import Call
from ._connection import Connection
from ._errors import (
    AccessError,
    ConnectError,
    Error,
    FleetInterrupt,
    InputError,
    RunError,
    concerning,
)
from ._fields import parse_enum
from ._files import read_text
from ._host import Host, What, spec_for
from ._hosts_file import distinct, parse_hosts
from ._progress import ProgressBar
from ._result import Result, result_of
from ._run import Run
from ._runs import Runs
from ._settings import Options, Settings, read_settings
from ._text import StrPath
from ._threads import as_finished
from ._values import Time, bounded, parse_seconds
from .v1 import error_pb2, fleet_pb2, run_pb2, spec_pb2

if TYPE_CHECKING:
    from typing_extensions import Unpack

_T = TypeVar("_T")
_CHECK_SECONDS, _RUN_SECONDS = 30, 600
# Calls a `gpuferry fleet` command, with the types of its result and of its rows, and its flags.
_Ask = Callable[[str, Any, Any, dict[str, Any]], Result]


def _cancelled() -> Error:
    return RunError("the fleet's call was cancelled", None, "cancelled")


def _missed(name: str, spec: spec_pb2.RunSpec, error: Error) -> Run:
    """What `fleet --out` keeps of a host that gave no run."""
    message = run_pb2.Run(target=name, state=run_pb2.RUN_STATE_FAILED, spec=spec)
    call: Any = message.missed_call
    call.time.seconds = int(time.time())
    call.unreachable = isinstance(error, ConnectError | AccessError)
    call.error.message = error.message
    if error.hint:
        call.error.hint = error.hint
    for field, enum in (("reason", error_pb2.ErrorReason), ("fault", error_pb2.Fault)):
        # A later release's value has a number for its name.
        if value := getattr(error, field):
            number = int(value) if value.isdigit() else parse_enum(enum.DESCRIPTOR, value)
            setattr(call.error, field, number)
    return Run(message)


def _run_on(host: Host, spec: spec_pb2.RunSpec) -> Run:
    """Past the fleet's timeout, it keeps what was measured."""
    with host.start(spec) as live:
        try:
            return live.wait(progress=False)
        except Error as error:
            if error.run:
                return error.run
            if error.reason != "timeout" or not live.run.message.state:
                raise
            overdue = run_pb2.RunError(code="CANCELLED", message=error.message)
    run = live.run.message
    if run.HasField("plan"):
        run.state = run_pb2.RUN_STATE_FAILED
        overdue.reason, overdue.fault = error_pb2.ERROR_REASON_TIMEOUT, error_pb2.FAULT_REQUEST
    else:
        run.state = run_pb2.RUN_STATE_BUSY
        overdue.reason = error_pb2.ERROR_REASON_GPU_BUSY
        overdue.message += ", and was still waiting for its turn"
    run.error.CopyFrom(overdue)
    return live.run


class Fleet:
    """Hosts to call together, from `fleet`. It connects for each call, and holds nothing open.

    Attributes:
        hosts: Their names.
    """

    def __init__(
        self, hosts: dict[str, Address], settings: Settings, parallel: int, ask: _Ask
    ) -> None:
        self._addresses, self._settings, self._parallel = hosts, settings, parallel
        self._ask = ask
        self.hosts = tuple(hosts)

    def health(self, **arguments: Any) -> Result:
        """Which nodes are fit, unfit and unknown. `clear=True` first says that faults are mended.

        This and the next four take the flags of the `gpuferry fleet` command of their name.
        """
        return self._ask("health", fleet_pb2.FleetHealth, fleet_pb2.FleetHealthRow, arguments)

    def history(self, **arguments: Any) -> Result:
        """The GPUs that need action: why, since when, and what changed."""
        return self._ask("history", fleet_pb2.FleetHistory, fleet_pb2.FleetHistoryRow, arguments)

    def baseline(self, **arguments: Any) -> Result:
        """Makes each host's latest check its baseline, if it passed."""
        kinds = fleet_pb2.FleetBaselines, fleet_pb2.FleetBaselineRow
        return self._ask("baseline", *kinds, arguments)

    def devices(self, **arguments: Any) -> Result:
        """Every host's GPUs, with the odd and the lost ones named."""
        return self._ask("devices", fleet_pb2.FleetDevices, fleet_pb2.FleetDeviceRow, arguments)

    def top(self, **arguments: Any) -> Result:
        """What is moving over each link now, the fullest first."""
        return self._ask("top", fleet_pb2.FleetTraffic, fleet_pb2.FleetTrafficRow, arguments)

    def check(self, *, progress: bool | None = None, **arguments: Any) -> Runs:
        """Checks every host, as `run("check")` does."""
        return self.run("check", progress=progress, **arguments)

    def run(
        self,
        what: What,
        /,
        *,
        max_age: Time | None = None,
        progress: bool | None = None,
        **arguments: Any,
    ) -> Runs:
        """One Run for each host, in order. A failure is not raised, but is that Run's `error`.

        Busy GPUs are skipped unless `when_busy` is given. A host has `timeout` in all: by default
        30 s for a check, and otherwise 10 minutes. Ctrl-C raises a FleetInterrupt, which has the
        results so far. In a check, a stored one younger than `max_age` stands in for a busy GPU.
        """
        spec = spec_for(what, arguments)
        is_check = spec.HasField("check")
        if max_age is not None:
            with concerning("max_age"):
                if not is_check:
                    raise InputError("it is for checks")
                parse_seconds(max_age)
        spec.when_busy = spec.when_busy or spec_pb2.WHEN_BUSY_SKIP
        timeout = spec.timeout_seconds or (_CHECK_SECONDS if is_check else _RUN_SECONDS)
        results: dict[str, Run | Error] = {}

        def run_on(name: str, host: Host) -> Run:
            # Noted on the host's own thread, so that Ctrl-C cannot come between the two.
            results[name] = run = _run_on(host, spec)
            if max_age is not None and run.state in ("succeeded", "busy"):
                try:
                    results[name] = run = host.with_stored_checks(run, max_age)
                except Error as error:
                    # The verdicts on the GPUs that were free still stand.
                    warnings.warn(f"{name} gave no stored checks: {error}", stacklevel=1)
            return run

        def collect() -> Runs:
            runs = Runs()
            for name in self.hosts:
                result = results.get(name, _cancelled())
                if isinstance(result, Error):
                    result = result.run or _missed(name, spec, result)
                result.message.target = name
                runs.append(result)
            return runs

        bar = ProgressBar(progress)
        try:
            bar.update(0, f"0/{len(self.hosts)} hosts")
            with closing(self._map(run_on, timeout)) as finished:
                for done, (name, result) in enumerate(finished, 1):
                    results[name] = result
                    text = f"{done}/{len(self.hosts)} hosts"
                    bar.update(done / len(self.hosts), text, at_once=True)
        except KeyboardInterrupt:
            raise FleetInterrupt(collect()) from None
        finally:
            bar.clear()
        return collect()

    def map(
        self, function: Callable[[Host], _T], timeout: Time = "10m"
    ) -> Generator[tuple[str, _T | Error], None, None]:
        """Yields each host's name with what `function` returned or its Error, as each finishes.

        After `timeout`, or Ctrl-C, or once the generator is closed, a host's calls fail and the
        run that it waits for is cancelled.
        """
        return self._map(lambda _, host: function(host), timeout)

    def _map(
        self, function: Callable[[str, Host], _T], timeout: Time
    ) -> Generator[tuple[str, _T | Error], None, None]:
        with concerning("timeout"):
            seconds = min(parse_seconds(timeout), 1e6)
        connections = {
            name: Connection(replace(self._settings, server=address), interactive=False)
            for name, address in self._addresses.items()
        }

        def call(name: str) -> tuple[str, _T | Error]:
            connection = connections[name]
            overdue = RunError(
                f"it had not finished after {seconds:g} s", None, "timeout", "request"
            )
            timer = Timer(seconds, connection.abort, [overdue])
            timer.daemon = True
            timer.start()
            connected = False
            try:
                connection.open()
                connected = True
                with Host(connection, in_fleet=True) as host:
                    return name, function(name, host)
            except Error as error:
                if error is overdue and not connected:
                    return name, ConnectError(f"cannot reach {connection.name}: no answer in time")
                return name, error
            finally:
                timer.cancel()

        def interrupt() -> None:
            for connection in connections.values():
                connection.abort(_cancelled())

        return as_finished(call, connections, self._parallel, interrupt)

    def __repr__(self) -> str:
        return f"<gpuferry.Fleet of {len(self.hosts)}>"


def fleet(
    hosts: StrPath | Iterable[str], *, parallel: int = 64, **options: Unpack[Options]
) -> Fleet:
    """Names many daemons, by a list of addresses or a hosts file. The options are `connect`'s.

    `parallel` hosts are called at once. Each takes up to six of the process's open files.
    """
    if isinstance(hosts, str | os.PathLike):
        text = read_text(hosts, most_mebibytes=16)
        with concerning(hosts):
            addresses = parse_hosts(text)
    else:
        with concerning("hosts"):
            addresses = distinct((str(host), str(host)) for host in bounded(hosts))
        text = "\n".join(addresses)
    if parallel < 1:
        raise InputError("parallel: it must be 1 or more")
    settings = read_settings(next(iter(addresses)), options)
    # A mistake here must not pass for each host's failure.
    if direct := [address for address in addresses.values() if address.kind != "ssh"]:
        credentials_for(settings)
        for address in direct:
            check_settings_fit(address, settings)
    reconnect_for = min(settings.reconnect_for, settings.connect_timeout)

    def ask(command: str, kind: Any, row_kind: Any, arguments: dict[str, Any]) -> Result:
        with Call("fleet", command) as call:
            (file := call.folder / "hosts").write_text(text, encoding="utf-8")
            call.run([], {"hosts": file, "parallel": parallel, **options, **arguments})
            message = call.message(kind)
            return result_of(call, message, row_kind, message.rows)

    return Fleet(addresses, replace(settings, reconnect_for=reconnect_for), parallel, ask)
