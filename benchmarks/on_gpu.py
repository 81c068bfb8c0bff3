#!/usr/bin/env python3
"""Shows on a real GPU what the simulator cannot: the recipes, the model and a steady verdict."""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from programs import BUILD, Daemon, Json, Programs, case, finding, resident_mib, timed
from scoreboard import Scoreboard

LONG_RUN = (
    "run transfer --sizes 64MiB..65MiB:20 --memory pinned --min-samples 1000 --detach".split()
)


def wait_until(holds: Callable[[], object]) -> bool:
    deadline = time.monotonic() + 20
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return bool(holds())


class Trials:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.programs = Programs(options.bin)
        self.local = self.programs.local
        self.board = Scoreboard()
        self.runs: dict[str, Json] = {}

    def run(self, name: str, command: str) -> Json:
        run = self.runs[name] = self.local.run(*command.split())
        if self.options.save:
            self.options.save.write_text(json.dumps(self.runs))
        return run

    def recipes(self) -> None:
        for recipe in json.loads(self.local.text("recipes", "--format=json"))["recipes"]:
            run = self.run(recipe["name"], f"run {recipe['name']}")
            self.board.add(f"{recipe['name']}, s", run["seconds"], high=30)
        self.run("advise", "advise --in 200MB --out 50MB --kernel 8ms")
        crossover = finding(self.runs["pinned-vs-pageable"], "crossover")
        self.board.add("pinned wins from, bytes", crossover["values"]["bytes"])
        order = ["streams", "pinned", "pageable", "mapped"]
        times = [case(self.runs["matmul-overlap"], strategy=s)["median_seconds"] for s in order]
        self.board.require(" < ".join(order), times == sorted(times))
        self.board.add("streams against pinned", times[1] / times[0], 1.5)

    def model(self) -> None:
        lanes = "run overlap --sizes 32MiB --jobs 16 --strategy lanes --ops-per-byte"
        for load, operations in (
            ("transfer-bound", 1),
            ("balanced", 1600),
            ("compute-bound", 6400),
        ):
            m = case(self.run(load, f"{lanes} {operations}"), strategy="lanes")
            ratio = m["predicted_seconds"] / m["median_seconds"]
            self.board.add(f"model against lanes, {load}", ratio, 0.9, 1.1)

    def verdicts(self) -> None:
        runs = [self.run(f"check-{i}", "check") for i in range(20)]
        verdicts = {finding(run, "verdict")["verdict"] for run in runs}
        self.board.add(f"verdicts in 20 checks ({', '.join(verdicts)})", len(verdicts), high=1)
        pairs = [
            ("compare", a["id"], b["id"], "--format=json")
            for a, b in zip(runs, runs[1:], strict=False)
        ]
        regressions = sum(json.loads(self.local.text(*pair))["regression"] for pair in pairs)
        self.board.add("regressions between neighbours", regressions, high=0)
        for run in runs:
            self.board.add("check, s", run["seconds"], high=1.5)

    def sizes(self) -> None:
        every = "--memory pageable,pinned,write-combined,registered,managed,managed-prefetch"
        quick = "--min-samples 1 --case-time 0"
        kinds = "--direction h2d,d2h,duplex,d2d --engine copy,kernel,staged"
        small = self.run("kinds", f"run transfer --sizes 1,4097,16MiB {every} {kinds} {quick}")
        huge = self.run("huge", f"run transfer --sizes 4294967297 --memory pinned {quick}")
        self.board.add("kinds of copy verified", sum(m["verified"] for m in small["measurements"]))
        self.board.add("2^32 + 1 bytes, GB/s", case(huge)["bytes_per_second"] / 1e9)

    def large_file(self) -> None:
        with self.programs.daemon() as daemon:
            run = daemon.client.run(
                *"run file --size 10GB --strategy chunked --min-samples 1".split()
            )
            peak = resident_mib(daemon.workers()[0], "VmHWM")
        self.board.add("10 GB chunked, GB/s", case(run, iterations=1)["bytes_per_second"] / 1e9)
        self.board.add("10 GB chunked, peak resident MiB", peak, high=1024)

    def _survives_a_kill(self, daemon: Daemon) -> bool:
        run = daemon.client.text(*LONG_RUN).strip()
        wait_until(lambda: daemon.client.run("runs", "show", run)["measurements"])
        os.kill(daemon.workers()[0], signal.SIGKILL)
        wait_until(lambda: "end_time" in daemon.client.run("runs", "show", run))
        cause = daemon.client.run("runs", "show", run)["error"]["message"]
        return "signal 9" in cause and bool(daemon.client.run("check")["measurements"])

    def neighbours(self) -> None:
        def gpu_processes() -> str:
            return timed("nvidia-smi", "--query-compute-apps=pid", "--format=csv,noheader")[1]

        with self.programs.daemon("--keep-warm=1s") as daemon:
            check = [*daemon.client.command, "check", "--when-busy=skip"]
            self.board.require("a killed worker is survived", self._survives_a_kill(daemon))
            own = [daemon.client.run("check", "--when-busy=skip") for _ in range(3)]
            own.append(self.local.run("check", "--when-busy=skip"))
            disturbed = any(m["disturbed"] for run in own for m in run["measurements"])
            self.board.require("our own runs are no disturbance", not disturbed)
            self.board.require(
                "an idle daemon has no context", wait_until(lambda: not gpu_processes())
            )
            with subprocess.Popen(
                [self.options.bandwidth_test, "--mode=shmoo"], stdout=subprocess.DEVNULL
            ) as load:
                wait_until(gpu_processes)
                status = subprocess.run(check, capture_output=True).returncode
                load.terminate()
            self.board.require("another process is detected", status == 5)

    def bandwidth_test_mode(self) -> None:
        def layout(program: Path, flags: str) -> list[str]:
            lines = timed(program, *flags.split())[1].splitlines()
            figures = r"\d+\.\d+|(?<=NOTE: ).*"
            return [re.sub(figures, "#", line) for line in lines]

        steps = "--mode=range --start=1000 --end=2001000 --increment=1000000"
        modes = ["", "--csv", steps, f"{steps} --csv --memory=pageable", "--wc --htod --cputiming"]
        modes += [
            "--device=all --dtod",
            "--device=7 --dtoh",
            "mode=shmoo dtod",
            "--mode=shmoo --dtod --csv",
        ]
        for flags in modes:
            theirs = layout(self.options.bandwidth_test, flags)
            ours = layout(self.programs.folder / "bandwidthTest", flags)
            self.board.require(
                f"layout of '{flags.replace(steps, '--mode=range ...')}'", theirs == ours
            )
            if theirs != ours:
                print(flags, sorted(set(theirs) ^ set(ours))[:6], file=sys.stderr)


PARTS = ["recipes", "model", "verdicts", "sizes", "neighbours", "bandwidth_test_mode", "large_file"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bandwidth-test", type=Path, required=True, help="NVIDIA's program")
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--save", type=Path, help="keep the runs in this JSON file")
    trials = Trials(parser.parse_args())
    for part in trials.options.only:
        try:
            getattr(trials, part)()
        except (RuntimeError, LookupError, StopIteration) as error:
            print(f"{part}: {error!r}", file=sys.stderr)
            trials.board.require(f"{part} ran to its end", False)
    return trials.board.report()


if __name__ == "__main__":
    sys.exit(main())
