#!/usr/bin/env python3
"""Measures the daemon and the client themselves, on the simulator and with no GPU."""

import argparse
import os
import sqlite3
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import grpc
from programs import BUILD, Daemon, Json, Programs, resident_mib, timed
from scoreboard import Scoreboard

sys.path.insert(0, str(BUILD.parent / "python"))
from gpuferry.v1 import service_pb2 as api
from gpuferry.v1 import service_pb2_grpc

STORED_RUNS = 100_000
SIZES = "4KiB,64KiB,1MiB,16MiB,64MiB,256MiB,512MiB,1GiB"


def connect(daemon: Daemon) -> Any:
    """Over a connection of its own."""
    channel = grpc.insecure_channel(daemon.address, [("grpc.use_local_subchannel_pool", 1)])
    return service_pb2_grpc.BenchmarkServiceStub(channel)


def add_times(board: Scoreboard, name: str, call: Callable[[], object], high: float) -> None:
    for _ in range(50):
        start = time.perf_counter()
        call()
        board.add(name, (time.perf_counter() - start) * 1000, high=high)


def watchers(folder: Path, board: Scoreboard) -> None:
    programs = Programs(folder)
    busy = programs.scratch / "busy"
    busy.touch()
    with programs.daemon(f"--simulate=v100,busy-file={busy}") as daemon:
        run = daemon.client.text("run", "transfer", "--detach").strip()
        stubs = [connect(daemon) for _ in range(1000)]
        streams = [stub.WatchRun(api.WatchRunRequest(id=run)) for stub in stubs]
        seen = [[next(stream).event] for stream in streams]
        threads = len(os.listdir(f"/proc/{daemon.pid}/task"))
        busy.unlink()
        for events, stream in zip(seen, streams, strict=True):
            events += (response.event for response in stream)
        stored = [response.event for response in stubs[0].WatchRun(api.WatchRunRequest(id=run))]
    board.add(f"watchers that got all {len(stored)} events", seen.count(stored), low=1000)
    board.add("the daemon's threads, with 1,000 watchers", threads)


def multiply_history(path: Path, run_id: str) -> None:
    """Copies the history's one run, with its events, until there are STORED_RUNS."""

    def rename(record: bytes, number: int) -> bytes:
        """A record starts with a tag of two bytes, and the CRC-32 of the rest."""
        body = record[6:].replace(run_id.encode(), b"r%011d" % number)
        return record[:2] + zlib.crc32(body).to_bytes(4, "little") + body

    with closing(sqlite3.connect(path)) as database:
        database.create_function("renamed", 2, rename)
        database.executescript(f"""
            CREATE TEMP TABLE copies AS WITH RECURSIVE up(n) AS
              (SELECT 2 UNION ALL SELECT n + 1 FROM up WHERE n < {STORED_RUNS}) SELECT n FROM up;
            INSERT INTO runs SELECT n, printf('r%011d', n), NULL, created + n, simulated,
              experiment, recipe, state, 0, last_sequence, measurements, renamed(summary, n)
              FROM copies CROSS JOIN runs WHERE serial = 1;
            INSERT INTO events SELECT n, sequence, renamed(body, n)
              FROM copies CROSS JOIN events WHERE run = 1;
            INSERT INTO labels SELECT n, key, value FROM copies CROSS JOIN labels WHERE run = 1;
            INSERT INTO checks SELECT n, n, gpu_uuid, standard, verdict, renamed(body, n)
              FROM copies CROSS JOIN checks WHERE run = 1;
        """)


def history(folder: Path, board: Scoreboard) -> None:
    programs = Programs(folder, "v100")
    with programs.daemon() as daemon:
        run_id = daemon.client.run("check", "--label=zone=a")["id"]
    path = programs.scratch / "gpuferry/daemon/history.db"
    multiply_history(path, run_id)
    board.add("100,000 checks: the history, MB", path.stat().st_size / 1e6)
    with programs.daemon() as daemon:
        board.add("100,000 checks: start-up that verifies them, s", daemon.start_seconds)
    for _ in range(5):
        with programs.daemon() as daemon:
            board.add("100,000 checks: start-up, s", daemon.start_seconds, high=1)
    pages: dict[str, Json] = {
        "the first page": {},
        "a page from the middle": {"page_token": str(STORED_RUNS // 2)},
        "a page by label": {"labels": {"zone": "a"}},
        "a page by state": {"state": "RUN_STATE_SUCCEEDED"},
    }
    with programs.daemon() as daemon:
        stub = connect(daemon)
        for name, fields in pages.items():
            page = partial(stub.ListRuns, api.ListRunsRequest(**fields))
            assert len(page().runs) == 50
            add_times(board, f"100,000 checks: {name}, ms", page, high=20)


def memory(folder: Path, board: Scoreboard) -> None:
    with Programs(folder, "v100").daemon() as daemon:
        board.add("resident and idle, MiB", resident_mib(daemon.pid), high=50)
        stub = connect(daemon)
        request = api.ExecuteRunRequest(spec={"transfer": {"sizes": [4096]}})
        resident = []
        for _ in range(10):
            for _ in range(1000):
                assert not list(stub.ExecuteRun(request))[-1].event.ended.HasField("error")
            resident.append((resident_mib(daemon.pid), resident_mib(daemon.workers()[0])))
    board.add("resident after 10,000 runs, MiB", resident[-1][0], high=50)
    for name, early, late in zip(("daemon", "worker"), resident[1], resident[-1], strict=True):
        board.add(f"the {name}'s growth from run 2,000 to 10,000, MiB", late - early, high=2)


def scrape(folder: Path, board: Scoreboard) -> None:
    with Programs(folder, "v100,gpus=8").daemon() as daemon:
        daemon.client.run("check")
        ways = "--direction=h2d,d2h,duplex,d2d"
        daemon.client.run("run", "transfer", "--gpu=all", ways, f"--sizes={SIZES}")
        series = sum(line.startswith("gpuferry_") for line in daemon.scrape().splitlines())
        add_times(board, f"a scrape of 8 GPUs, {series} series, ms", daemon.scrape, high=10)


def large_files(folder: Path, board: Scoreboard) -> None:
    programs = Programs(folder, "v100")
    text, run, page = (programs.scratch / name for name in ("rows.txt", "run.json", "run.html"))
    row = "bandwidthTest-H2D-Pinned, Bandwidth = 9.5 GB/s, Time = 0.1 s, Size = {} bytes, {}\n"
    commands: dict[str, list[str | Path]] = {
        "import as JSON": ["import", text, "--format=json"],
        "import as a table": ["import", text, "--plot"],
        "report": ["report", run, "-o", page],
        "compare": ["compare", run, run],
        "fleet compare": ["fleet", "compare", run],
    }
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for count in (10_000, 100_000):
        text.write_text("".join(row.format(1000 + i, "NumDevsUsed = 1") for i in range(count)))
        for name, words in commands.items():
            taken, output = timed(folder / "gpuferry", *words)
            if "--format=json" in words:
                run.write_text(output)
            seconds[name].append(taken)
    for name, (few, many) in seconds.items():
        board.add(f"100,000 cases: {name}, s", many)
        board.add(f"100,000 cases: {name}, times as long as a tenth", many / few, high=15)


def main() -> int:
    parts = {part.__name__: part for part in (watchers, history, memory, scrape, large_files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    board = Scoreboard()
    for name in options.only:
        parts[name](options.bin, board)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
