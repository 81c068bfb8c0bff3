"""Reads and writes the files of `--format json`, `--format jsonl` and `fleet --out`."""

import json
import math
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from google.protobuf import json_format

from ._errors import InputError
from ._events import apply_event
from ._fields import parse_enum
from ._files import read_text, write_text
from ._text import StrPath, quoted
from .v1 import check_pb2, error_pb2, measurement_pb2, run_pb2, terms_pb2

_NOT_SPACE = re.compile(r"\S")
# Tools that rewrite JSON often put a space where a timestamp has its T.
_SPACED_TIME = re.compile(r'((?<!\\)"\w*time": *"\d{4}-\d\d-\d\d) ')
_UNFIT_FOR_A_NAME = r"^\.|[/%\\\x00-\x1f]" + ('|[:*?"<>|]' if sys.platform == "win32" else "")


def _objects_in(text: str) -> list[dict[str, Any]]:
    objects, end, decoder = [], 0, json.JSONDecoder()
    while start := _NOT_SPACE.search(text, end):
        members, end = decoder.raw_decode(text, start.start())
        if not isinstance(members, dict):
            raise ValueError("it is not a JSON object")
        objects.append(members)
    return objects


def _parse(text: str) -> run_pb2.Run:
    # Each would take a hundred times its text's memory.
    if (count := text.count("{")) > max(100_000, len(text) // 32):
        raise ValueError(f"it has {count:,} objects with next to nothing in them")
    objects = _objects_in(_SPACED_TIME.sub(r"\1T", text))
    run = run_pb2.Run()
    if len(objects) == 1 and "sequence" not in objects[0]:
        return json_format.ParseDict(objects[0], run, ignore_unknown_fields=True)
    for members in objects:
        if "sequence" not in members:
            raise ValueError("it holds several objects that are not a run's events")
        event = json_format.ParseDict(members, run_pb2.Event(), ignore_unknown_fields=True)
        if event.sequence != run.last_sequence + 1:
            raise ValueError(f"event {event.sequence} follows event {run.last_sequence}")
        apply_event(event, run)
    return run


def _check_complete(run: run_pb2.Run) -> None:
    """Unknown fields are ignored, so any JSON object parses."""
    if not (run.id or run.HasField("missed_call")) or not run.state:
        raise ValueError("it has no run's id and state")
    if run.measurement_count and not run.measurements:
        raise ValueError("it is a list entry, without its measurements")
    for each in run.measurements:
        measured = each.status == measurement_pb2.MEASUREMENT_STATUS_OK
        if not each.status or (measured and not each.median_seconds > 0):
            raise ValueError("one of its measurements has no status or no median_seconds")
        for field, value in each.ListFields():
            if isinstance(value, float) and value != 0 and not 1e-40 < value < 1e40:
                raise ValueError(f"one of its measurements has {value} for {field.name}")


def _upgrade(run: Any) -> None:
    """Fills in the fields that a run of 0.1.0 lacks, as lib/model/upgrade.cc does."""
    for each in run.measurements:
        if each.workload in (terms_pb2.WORKLOAD_MATMUL, terms_pb2.WORKLOAD_HEAT) and not each.shape:
            side = math.isqrt(each.elements // max(each.jobs, 1))
            each.shape = f"{side}x{side}"
    for each in run.findings:
        if not each.verdict and not each.skip_reason:
            _upgrade_finding(each)
        if each.verdict > run.verdict:
            run.verdict = each.verdict


def _upgrade_finding(finding: Any) -> None:
    if finding.code in ("gpu_busy", "gpu_lost"):
        finding.skip_reason = parse_enum(error_pb2.ErrorReason.DESCRIPTOR, finding.code)
    elif finding.code == "verdict":
        subject = finding.subject
        with suppress(InputError):
            finding.verdict = parse_enum(check_pb2.Verdict.DESCRIPTOR, subject.get("verdict"))
            finding.likely_cause = parse_enum(check_pb2.Cause.DESCRIPTOR, subject.get("cause"))
        if finding.likely_cause == check_pb2.CAUSE_OTHER_PROCESS:
            finding.beside_other_work = True


def read_run(path: StrPath) -> run_pb2.Run:
    text = read_text(path, most_mebibytes=256)
    try:
        run = _parse(text)
        _check_complete(run)
    except (ValueError, TypeError, RecursionError, json_format.ParseError) as error:
        raise InputError(
            f"{path}: not a saved run: {str(error)[:300]}",
            "save one with --format json; 'gpuferry import' converts other programs' output",
        ) from None
    _upgrade(run)
    return run


def write_run(run: run_pb2.Run, path: StrPath) -> None:
    write_text(path, json_format.MessageToJson(run, preserving_proto_field_name=True) + "\n")


def files_in(path: StrPath) -> list[str]:
    """A folder's saved runs by name, or else the file itself."""
    folder = os.path.expanduser(path)
    if not os.path.isdir(folder):
        return [folder]
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot read {quoted(path)}: {error.strerror}") from None
    endings = (".json", ".jsonl", ".missed")
    names = [name for name in names if name.lower().endswith(endings) and name[0] != "."]
    if not names:
        raise InputError(f"the folder {quoted(path)} holds no .json file")
    return [os.path.join(folder, name) for name in names]


def _found_fault(run: run_pb2.Run) -> bool:
    return run.verdict == check_pb2.VERDICT_FAIL or run.error.fault == error_pb2.FAULT_GPU


def _completeness(run: run_pb2.Run) -> int:
    """2 for a result or a fault, 1 for part of a result, and 0 for nothing."""
    if run.state == run_pb2.RUN_STATE_SUCCEEDED or _found_fault(run):
        return 2
    return 1 if run.measurements else 0


def _reason_to_keep(earlier: run_pb2.Run, later: run_pb2.Run) -> run_pb2.RunError | None:
    """Why `later` may not take the place of `earlier`, if it may not."""
    if _completeness(later) < _completeness(earlier):
        return later.error
    worst = max(later.verdict, check_pb2.VERDICT_PASS)
    worse = {each.gpu for each in earlier.findings if each.verdict > worst}
    for each in later.findings:
        if each.skip_reason and not each.verdict and each.gpu in worse and not _found_fault(later):
            message = f"GPU {each.gpu}, which did not pass, could not be checked again"
            return run_pb2.RunError(message=message, reason=each.skip_reason)
    return None


def write_into_folder(run: run_pb2.Run, folder: StrPath) -> None:
    """As `fleet --out` does: a more complete earlier run stays, and is marked as stale."""
    name = re.sub(_UNFIT_FOR_A_NAME, lambda c: f"%{ord(c[0]):02X}", run.target or run.id)
    saved, marker = (Path(folder, name + end).expanduser() for end in (".json", ".missed"))
    if not run.id and not saved.is_file():
        return write_run(run, marker)
    if not run.id:
        earlier = read_run(saved)
        earlier.missed_call.CopyFrom(run.missed_call)
        return write_run(earlier, saved)
    earlier = run_pb2.Run()
    with suppress(InputError):
        earlier = read_run(saved) if saved.is_file() else earlier
    if reason := _reason_to_keep(earlier, run):
        earlier.missed_call.CopyFrom(run_pb2.MissedCall(error=reason))
        earlier.missed_call.time.seconds = int(time.time())
        earlier.ClearField("unfit_gpus")
        earlier.unfit_gpus.extend(run.unfit_gpus)
        return write_run(earlier, saved)
    write_run(run, saved)
    marker.unlink(missing_ok=True)
