"""Flattens runs into the rows of `gpuferry export`. A test holds the two together."""

from collections.abc import Iterable, Iterator

from ._fields import TIME, Row, columns_of, row_of, value_of
from .v1 import environment_pb2, measurement_pb2, run_pb2

_MEASUREMENT = measurement_pb2.Measurement.DESCRIPTOR
# The fields that tell one case from another.
CASE_FIELDS = [field.name for field in _MEASUREMENT.fields if 10 <= field.number < 50]
# GB/s of one lane, by PCIe generation.
_LANE_RATES = dict(enumerate([0.25, 0.5, 128 / 130, 256 / 130, 512 / 130, 7.5625, 15.125], 1))


def _texts(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "string")


_COLUMNS = {
    **_texts("run_id host"),
    "simulated": "bool",
    **columns_of(_MEASUREMENT),
    "replaced": "bool",
    **_texts("gpu_name driver_version"),
    "time": TIME,
    **_texts("verdict cause"),
    **{f"{link}_{x}": "Int64" for link in ("link", "narrowest") for x in ("generation", "width")},
    **_texts("pci_bus_id host_name cpu os_kernel recipe run_state run_verdict"),
    "stale": "bool",
    **_texts("imported_from file"),
}


def host_of(run: run_pb2.Run) -> str:
    return run.target if run.HasField("target") else run.environment.host


def labels_of(run: run_pb2.Run) -> dict[str, str]:
    return {**run.environment.labels, **run.spec.labels}


def columns_for(runs: Iterable[run_pb2.Run]) -> dict[str, str]:
    keys = {key for run in runs for key in labels_of(run)}
    return _COLUMNS | {f"label_{key}": "string" for key in sorted(keys)}


def worst(verdicts: Iterable[str | None]) -> str | None:
    given = set(verdicts)
    return next((verdict for verdict in ("fail", "warn", "pass") if verdict in given), None)


def verdicts_of(run: run_pb2.Run) -> dict[int, tuple[str, str | None]]:
    """Each GPU's verdict and cause. Wrong data fails it, even if the run ended before saying so."""
    failed = measurement_pb2.MEASUREMENT_STATUS_FAILED
    wrong = [m.gpu for m in run.measurements if m.status == failed and run.spec.HasField("check")]
    stated = {
        finding.gpu: (value_of(finding, "verdict"), value_of(finding, "likely_cause"))
        for finding in reversed(run.findings)
        if finding.verdict
    }
    return {**dict.fromkeys(wrong, ("fail", "wrong-data")), **stated}


def _narrowest(device: environment_pb2.Device) -> environment_pb2.Link:
    links = [device.link, *(hop.link for hop in device.path)]
    known = [link for link in links if link.width and link.generation in _LANE_RATES]
    return min(known, key=lambda x: x.width * _LANE_RATES[x.generation], default=device.link)


def _run_cells(run: run_pb2.Run) -> Row:
    times = [value_of(run, f"{moment}_time") for moment in ("end", "start", "create")]
    return {
        "run_id": run.id or None,
        "host": host_of(run) or None,
        "simulated": run.simulated,
        "driver_version": run.environment.driver_version or None,
        "time": next((time.replace(microsecond=0) for time in times if time), None),
        "host_name": run.environment.host or None,
        "cpu": run.environment.cpu or None,
        "os_kernel": run.environment.kernel or None,
        "recipe": run.spec.recipe or None,
        "run_state": value_of(run, "state"),
        "run_verdict": worst(value_of(each, "verdict") for each in [run, *run.findings]),
        "stale": run.HasField("missed_call"),
        "imported_from": run.imported_from or None,
        **{f"label_{key}": value or None for key, value in labels_of(run).items()},
    }


def _device_cells(device: environment_pb2.Device) -> Row:
    cells = {"gpu_name": device.name or None, "pci_bus_id": device.pci_bus_id or None}
    for prefix, link in (("link", device.link), ("narrowest", _narrowest(device))):
        cells |= {f"{prefix}_{name}": value for name, value in row_of(link).items()}
    return cells


def _case_of(row: Row) -> tuple[object, ...]:
    return (row["gpu"], *(row[name] for name in CASE_FIELDS))


def rows_of(run: run_pb2.Run, file: str | None, columns: Iterable[str]) -> Iterator[Row]:
    shared = dict.fromkeys(columns) | _run_cells(run) | {"file": file}
    devices = {device.index: _device_cells(device) for device in run.environment.devices}
    verdicts = verdicts_of(run)
    measurements = [row_of(measurement) for measurement in run.measurements]
    remeasured = {_case_of(row) for row in measurements if row["remeasured"]}
    for own in measurements:
        row = shared | own | devices.get(own["gpu"], {})
        row["verdict"], row["cause"] = verdicts.get(own["gpu"], (None, None))
        row["replaced"] = bool(remeasured) and not own["remeasured"] and _case_of(own) in remeasured
        yield row
