"""Runs the gpuferry programs for the benchmarks."""

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
BUILD = Path(__file__).resolve().parent.parent / "build"


def timed(*command: str | Path) -> tuple[float, str]:
    """Returns the whole command's seconds, and what it printed."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    # Status 1 is a verdict, which is for the caller to judge. So is 4, from compare.
    if done.returncode not in (0, 1) and (done.returncode != 4 or "compare" not in command):
        raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr}")
    return seconds, done.stdout


def resident_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith(field))


@dataclass
class Client:
    """The gpuferry command, with the options that choose its daemon."""

    command: list[str]

    def text(self, *arguments: str) -> str:
        return timed(*self.command, *arguments)[1]

    def run(self, *arguments: str) -> Json:
        """Returns the verified run, with the whole command's time added as "seconds"."""
        seconds, text = timed(*self.command, *arguments, "--format", "json")
        run: Json = json.loads(text)
        if not all(m["verified"] for m in run["measurements"] if "median_seconds" in m):
            raise RuntimeError(f"run {run['id']} has a result that was not verified")
        return run | {"seconds": seconds}


@dataclass
class Daemon:
    pid: int
    address: str
    metrics: str
    client: Client
    start_seconds: float

    def scrape(self) -> str:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://{self.metrics}/metrics") as page:
            return str(page.read().decode())

    def workers(self) -> list[int]:
        found = subprocess.run(["pgrep", "-P", str(self.pid)], capture_output=True, text=True)
        return [int(pid) for pid in found.stdout.split()]


class Programs:
    """The programs in one folder, with a history of their own."""

    def __init__(self, folder: Path, simulate: str | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="gpuferry-benchmark-")
        self.scratch = Path(self._scratch.name)
        os.environ["XDG_STATE_HOME"] = str(self.scratch)
        self.folder = folder.resolve()
        self._simulate = ["--simulate", simulate] if simulate else []
        self.local = Client([str(self.folder / "gpuferry"), "--local", *self._simulate])

    @contextmanager
    def daemon(self, *options: str) -> Iterator[Daemon]:
        command = [str(self.folder / "gpuferryd"), "--log-level=error", *self._simulate, *options]
        command += ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                grpc, metrics = (w.split("=")[1] for w in process.stdout.readline().split()[1:])
                client = Client([str(self.folder / "gpuferry"), "--server", grpc])
                yield Daemon(process.pid, grpc, metrics, client, time.perf_counter() - start)
            finally:
                process.terminate()


def case(run: Json, **fields: object) -> Json:
    """The first measurement whose fields are these; enum values are spelled as flags are."""

    def matches(m: Json, name: str, wanted: object) -> bool:
        if isinstance(wanted, str):
            return m.get(name) == f"{name}_{wanted}".upper().replace("-", "_")
        return m.get(name) == wanted or m.get(name) == str(wanted)

    return next(m for m in run["measurements"] if all(matches(m, *f) for f in fields.items()))


def rate(run: Json, **fields: object) -> float:
    """In GB/s."""
    return float(case(run, **fields)["bytes_per_second"]) / 1e9


def finding(run: Json, code: str) -> Json:
    return next(f for f in run["findings"] if f["code"] == code)
