"""Lists of the API's messages that are also tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, TypeVar

from google.protobuf.message import Message

from ._fields import TIME, Row, columns_of, row_of, value_of
from ._layout import SIMULATED, as_html, as_text, to_frame
from ._rows import host_of, labels_of
from .v1 import check_pb2, environment_pb2, measurement_pb2, run_pb2, service_pb2, traffic_pb2

if TYPE_CHECKING:
    import pandas

_M = TypeVar("_M", bound=Message)
_DTYPES = {datetime: TIME, bool: "bool", int: "Int64", float: "float64", str: "string"}


class Table(tuple[_M, ...]):
    """A tuple of protobuf messages. As rows, enums are names, and what is unknown is None."""

    _rows: list[Row]
    _columns: dict[str, str]
    _shown: list[str]

    def rows(self) -> list[Row]:
        """One dict for each message."""
        return [{name: row.get(name) for name in self._columns} for row in self._rows]

    def to_pandas(self) -> pandas.DataFrame:
        """The rows, with real types."""
        return to_frame(self.rows(), self._columns)

    def _lines(self) -> list[str]:
        if not self:
            return ["There are none."]
        return [SIMULATED] * any(row["simulated"] for row in self._rows)

    def __repr__(self) -> str:
        return as_text(self._lines(), self.rows(), self._shown)

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self.rows(), self._shown)


class Traffic(Table[traffic_pb2.GpuTraffic]):
    """One reading of a host, with a row for each GPU. Rates are those on the wire."""

    message: traffic_pb2.Traffic

    @property
    def answer(self) -> str:
        """What it shows, and what to do."""
        return " ".join(self.message.answer)

    def _lines(self) -> list[str]:
        return [*super()._lines(), *self.message.answer]


def _table(
    kind: type[_M],
    messages: Sequence[_M],
    extras: Iterable[Row],
    types: dict[str, type],
    shown: str,
) -> Table[_M]:
    """`extras` has each message's further cells, of these `types`."""
    table = Table(messages)
    table._rows = [row_of(message) | extra for message, extra in zip(messages, extras, strict=True)]
    table._columns = columns_of(kind.DESCRIPTOR) | {k: _DTYPES[v] for k, v in types.items()}
    others = {k: v for row in table._rows for k, v in row.items() if k not in table._columns}
    table._columns |= {name: _DTYPES[type(others[name])] for name in sorted(others)}
    table._shown = shown.split()
    return table


def _prefixed(prefix: str, cells: Iterable[tuple[str, object]]) -> Row:
    return {f"{prefix}_{name}": value for name, value in cells}


def table_of_devices(answer: service_pb2.ListDevicesResponse) -> Table[environment_pb2.Device]:
    host = answer.environment
    devices = [*host.devices, *host.other_devices]
    shared = {"host": host.host, "simulated": answer.simulated}
    shared |= {"driver_version": value_of(host, "driver_version")}
    shared |= _prefixed("label", host.labels.items())
    extras = (
        shared
        | _prefixed("link", row_of(device.link).items())
        | _prefixed("max_link", row_of(device.max_link).items())
        for device in devices
    )
    types: dict[str, type] = {"host": str, "simulated": bool, "driver_version": str}
    types |= {f"{x}_{y}": int for x in ("link", "max_link") for y in ("generation", "width")}
    shown = "index name memory_bytes max_link_generation max_link_width used_by problem"
    return _table(environment_pb2.Device, devices, extras, types, shown)


def table_of_findings(run: run_pb2.Run) -> Table[measurement_pb2.Finding]:
    extras = (
        {"simulated": run.simulated}
        | _prefixed("subject", finding.subject.items())
        | _prefixed("value", finding.values.items())
        for finding in run.findings
    )
    shown = "code severity gpu message"
    return _table(measurement_pb2.Finding, run.findings, extras, {"simulated": bool}, shown)


def table_of_runs(runs: Sequence[run_pb2.Run]) -> Table[run_pb2.Run]:
    extras = (
        {
            "host": host_of(run) or None,
            "experiment": run.spec.WhichOneof("experiment"),
            "recipe": run.spec.recipe or None,
            **_prefixed("label", labels_of(run).items()),
        }
        for run in runs
    )
    types: dict[str, type] = dict.fromkeys(["host", "experiment", "recipe"], str)
    shown = "id create_time experiment recipe state verdict"
    return _table(run_pb2.Run, runs, extras, types, shown)


def table_of_checks(checks: Sequence[check_pb2.CheckRecord]) -> Table[check_pb2.CheckRecord]:
    def extra(check: check_pb2.CheckRecord) -> Row:
        host = check.environment
        cells: Row = {"host": host.host, "driver_version": value_of(host, "driver_version")}
        cells["cause"] = value_of(check, "likely_cause")
        for gpu in host.devices[:1]:
            cells |= {"gpu": gpu.index, "gpu_uuid": gpu.uuid, "gpu_name": gpu.name}
        # These two fields cannot be absent, so a check without figures has zeros.
        for rate in ("h2d_bytes_per_second", "d2h_bytes_per_second"):
            cells[rate] = getattr(check, rate) or None
        return cells

    types: dict[str, type] = {"cause": str, "host": str, "driver_version": str}
    types |= {"gpu": int, "gpu_uuid": str, "gpu_name": str}
    shown = "time gpu verdict cause h2d_bytes_per_second d2h_bytes_per_second run_id"
    return _table(check_pb2.CheckRecord, checks, map(extra, checks), types, shown)


def table_of_traffic(reading: traffic_pb2.Traffic) -> Traffic:
    extras = (
        row_of(reading)
        | _prefixed("link", row_of(gpu.link).items())
        | _prefixed("max_link", row_of(gpu.max_link).items())
        for gpu in reading.gpus
    )
    types: dict[str, type] = {"time": datetime, "host": str, "simulated": bool}
    types |= {f"{x}_{y}": int for x in ("link", "max_link") for y in ("generation", "width")}
    shown = "gpu state h2d_bytes_per_second d2h_bytes_per_second share utilisation_percent"
    table = _table(traffic_pb2.GpuTraffic, reading.gpus, extras, types, shown)
    traffic = Traffic(table)
    vars(traffic).update(vars(table), message=reading)
    return traffic
