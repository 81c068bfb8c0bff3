#!/usr/bin/env python3
"""Times the check, the recipes, staging and file reading on a real GPU, beside an earlier release.

Each round runs both builds back to back, in alternating order. The median over the rounds is what
counts. benchmarks/README.md has the targets.
"""

import argparse
import json
import math
import os
import sys
from pathlib import Path

from programs import BUILD, Client, Json, Programs, rate, timed
from scoreboard import Scoreboard

STAGED = "run transfer --case-time 0 --min-samples 5".split()


def answer_of(run: Json) -> str:
    """Its answer, or for a release that gave none, its first findings."""
    findings = [f for f in run["findings"] if f["code"] == "answer"] or run["findings"][:6]
    return " ".join(finding["message"] for finding in findings)


class Build:
    """One build's private daemon, with a history of its own."""

    def __init__(self, name: str, folder: Path, data: Path) -> None:
        self.name = name
        self._programs = Programs(folder)
        self._command = [*self._programs.local.command, f"--data-dir={data}"]

    def recipes(self) -> list[str]:
        listed = json.loads(Client(self._command).text("recipes", "--format=json"))
        return [recipe["name"] for recipe in listed["recipes"]]

    def run(self, *arguments: str, cpus: int | None = None) -> Json:
        first = sorted(os.sched_getaffinity(0))[:cpus]
        only = ["taskset", "--cpu-list", ",".join(map(str, first))] if cpus else []
        return Client([*only, *self._command]).run(*arguments)


class Rounds:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.board = Scoreboard(options.save)
        self._data = Programs(options.bin)
        (self._data.scratch / "input").write_bytes(os.urandom(1 << 20) * 768)
        self.ours = Build("this build", options.bin, self._data.scratch)
        self.release = Build("release", options.release, self._data.scratch)
        self.round = 0

    def both(self) -> list[Build]:
        return [self.ours, self.release][:: 1 if self.round % 2 else -1]

    def add(
        self, build: Build, name: str, value: float, low: float = -math.inf, high: float = math.inf
    ) -> None:
        """Only this build is held to a target."""
        limits = (low, high) if build is self.ours else ()
        self.board.add(f"{name}, {build.name}", value, *limits)

    def check(self) -> None:
        for build in self.both():
            bare = timed(self.options.start_cuda)[0]
            seconds = build.run("check")["seconds"]
            self.board.add("starting CUDA, s", bare)
            self.add(build, "check, s", seconds)
            self.add(build, "check against starting CUDA", seconds / bare, high=2.1)

    def recipes(self) -> None:
        # The release's recipes take over a minute, so only the first round has them.
        for build in self.both() if self.round == 0 else [self.ours]:
            for name in build.recipes():
                most = 10 if name == "big-file" else 6
                run = build.run("run", name)
                self.add(build, f"{name}, s", run["seconds"], high=most)
                if self.round == 0:
                    print(f"{name}, {build.name}:", answer_of(run))

    def staged(self) -> None:
        for cpus in (4, 8, 16):
            # Pinned memory is wanted only with every CPU.
            cases = "--engine=copy,staged" if cpus == 16 else "--engine=staged --memory=pageable"
            rates = {}
            for build in self.both():
                words = f"--sizes=512MiB --direction=h2d {cases}".split()
                run = build.run(*STAGED, *words, cpus=cpus)
                rates[build] = rate(run, memory="pageable", engine="staged")
                self.add(build, f"staged with {cpus} CPUs, GB/s", rates[build])
                if cpus == 16:
                    share = rates[build] / rate(run, memory="pinned", engine="copy")
                    self.add(build, "staged with 16 CPUs, share of pinned", share, 0.8)
            gain = rates[self.ours] / rates[self.release]
            least = 1.15 if cpus < 16 else -math.inf
            self.board.add(f"staged with {cpus} CPUs, against the release", gain, least)

    def fresh(self) -> None:
        words = "--direction d2h --memory pageable,fresh,fresh-huge --engine copy,staged".split()
        run = self.ours.run(*STAGED, *words, "--sizes=256MiB")
        for memory, least in (("pageable", -math.inf), ("fresh", 8), ("fresh-huge", -math.inf)):
            plain, staged = (rate(run, memory=memory, engine=e) for e in ("copy", "staged"))
            self.board.add(f"into {memory}: cudaMemcpy, GB/s", plain)
            self.board.add(f"into {memory}: staged, GB/s", staged)
            self.board.add(f"into {memory}: staged against cudaMemcpy", staged / plain, least)

    def file(self) -> None:
        words = "run file --file input --strategy chunked --case-time 0".split()
        for build in self.both():
            one, many = (
                rate(build.run(*words, *readers), strategy="chunked", iterations=1)
                for readers in (["--readers=1"], [])
            )
            self.add(build, "file with one reader, GB/s", one)
            self.add(build, "file with all, GB/s", many)
            self.add(build, "file, against one reader", many / one, 7)


PARTS = ["check", "recipes", "staged", "fresh", "file"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--release", type=Path, required=True, help="those of the earlier release")
    parser.add_argument("--start-cuda", type=Path, required=True, help="start_cuda.cu, built")
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--save", type=Path, help="keep every round's figures in this JSON file")
    rounds = Rounds(parser.parse_args())
    for number in range(rounds.options.rounds):
        rounds.round = number
        for part in rounds.options.only:
            getattr(rounds, part)()
    return rounds.board.report()


if __name__ == "__main__":
    sys.exit(main())
