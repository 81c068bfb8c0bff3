"""How long `diagnose --offline` takes over traces of 1 GB, and in how much memory.

The traces repeat the events of the tests' recorded ones.
"""

import argparse
import gzip
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from fleets import cost_of
from programs import BUILD
from scoreboard import Scoreboard

RECORDED = Path(__file__).resolve().parent.parent / "tests/end_to_end/traces"
SIZE = 10**9


def repeat_trace(name: str, path: Path) -> None:
    recorded = json.loads(gzip.decompress((RECORDED / f"{name}.json.gz").read_bytes()))
    events = [event for event in recorded["traceEvents"] if "ts" in event]
    spans = [event for event in events if event["ph"] == "X"]
    period = max(e["ts"] + e["dur"] for e in spans) - min(e["ts"] for e in spans)
    numbered = [e["args"] for e in events if "correlation" in e.get("args", {})]
    count = 1 + max(a["correlation"] for a in numbered) - min(a["correlation"] for a in numbered)
    with path.open("w") as file:
        file.write('{"traceEvents":[')
        while file.tell() < SIZE:
            file.write(json.dumps(events, separators=(",", ":"))[1:-1] + ",\n")
            for event in events:
                event["ts"] = round(event["ts"] + period, 3)
            for arguments in numbered:
                arguments["correlation"] += count
        file.write("{}]}")


def nsight_export(path: Path) -> None:
    """A copy and 99 kernels a step. Rows are padded to the size of real ones."""
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5800000)"
    work = "i * 10000 + 6000 AS start, i * 10000 + 9000 AS end, 1 << 24 AS globalPid"
    work += ", i AS correlationId, 0 AS deviceId, 7 AS streamId"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"""
            CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
            INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'compute');
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL AS {rows}
                SELECT {work}, 2 AS demangledName, zeroblob(90) FROM n WHERE i % 100;
            CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY AS {rows}
                SELECT {work}, 4096 AS bytes, 1 AS copyKind, 1 AS srcKind, 2 AS dstKind
                FROM n WHERE NOT i % 100;
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME AS {rows}
                SELECT i * 10000 AS start, i * 10000 + 5000 AS end, 1 << 24 AS globalTid,
                       i AS correlationId, 1 AS nameId, zeroblob(16) FROM n;""")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin")
    options = parser.parse_args()
    board = Scoreboard()

    def measure(name: str, path: Path) -> None:
        for _ in range(3):
            cost = cost_of(options.bin / "gpuferry", "diagnose", "--offline", path)
            board.add(f"{name}: seconds", cost.seconds, high=10)
            board.add(f"{name}: MiB", cost.peak_mib, high=500)

    with tempfile.TemporaryDirectory() as folder:
        plain, zipped, export = (Path(folder) / name for name in ("t.json", "t.gz", "t.sqlite"))
        for name, source in (("PyTorch's profiler", "embed"), ("the recorder", "features")):
            repeat_trace(source, plain)
            measure(name, plain)
            with plain.open("rb") as text, gzip.open(zipped, "wb", compresslevel=4) as packed:
                shutil.copyfileobj(text, packed)
            measure(f"{name}, gzipped", zipped)
        nsight_export(export)
        measure(f"Nsight Systems, {export.stat().st_size / 1e9:.2f} GB", export)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
