#!/usr/bin/env python3
"""Times the check, the recipes, staging and file reading on a real GPU.

The median over the rounds is what counts. benchmarks/README.md has the targets.
"""

import argparse
import json
import math
import os
import sys
from pathlib import Path

from programs import BUILD, Client, Json, Programs, finding, rate, timed
from scoreboard import Scoreboard

STAGED = "run transfer --case-time 0 --min-samples 5".split()


class Rounds:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.board = Scoreboard(options.save)
        self.programs = Programs(options.bin)
        (self.programs.scratch / "input").write_bytes(os.urandom(1 << 20) * 768)
        self.round = 0

    def run(self, *arguments: str, cpus: int | None = None) -> Json:
        first = sorted(os.sched_getaffinity(0))[:cpus]
        only = ["taskset", "--cpu-list", ",".join(map(str, first))] if cpus else []
        command = [*only, *self.programs.local.command, f"--data-dir={self.programs.scratch}"]
        return Client(command).run(*arguments)

    def check(self) -> None:
        bare = timed(self.options.start_cuda)[0]
        seconds = self.run("check")["seconds"]
        self.board.add("starting CUDA, s", bare)
        self.board.add("check, s", seconds)
        self.board.add("check against starting CUDA", seconds / bare, high=2.1)

    def recipes(self) -> None:
        listed = json.loads(self.programs.local.text("recipes", "--format=json"))
        for name in (recipe["name"] for recipe in listed["recipes"]):
            run = self.run("run", name)
            self.board.add(f"{name}, s", run["seconds"], high=10 if name == "big-file" else 6)
            if self.round == 0:
                print(f"{name}:", finding(run, "answer")["message"])

    def staged(self) -> None:
        for cpus in (4, 8, 16):
            # Pinned memory is wanted only with every CPU.
            cases = "--engine=copy,staged" if cpus == 16 else "--engine=staged --memory=pageable"
            run = self.run(*STAGED, "--sizes=512MiB", "--direction=h2d", *cases.split(), cpus=cpus)
            staged = rate(run, memory="pageable", engine="staged")
            self.board.add(f"staged with {cpus} CPUs, GB/s", staged)
            if cpus == 16:
                share = staged / rate(run, memory="pinned", engine="copy")
                self.board.add("staged with 16 CPUs, share of pinned", share, 0.8)

    def fresh(self) -> None:
        words = "--direction d2h --memory pageable,fresh,fresh-huge --engine copy,staged".split()
        run = self.run(*STAGED, *words, "--sizes=256MiB")
        for memory, least in (("pageable", -math.inf), ("fresh", 8), ("fresh-huge", -math.inf)):
            plain, staged = (rate(run, memory=memory, engine=e) for e in ("copy", "staged"))
            self.board.add(f"into {memory}: cudaMemcpy, GB/s", plain)
            self.board.add(f"into {memory}: staged, GB/s", staged)
            self.board.add(f"into {memory}: staged against cudaMemcpy", staged / plain, least)

    def file(self) -> None:
        words = "run file --file input --strategy chunked --case-time 0".split()
        one, many = (
            rate(self.run(*words, *readers), strategy="chunked", iterations=1)
            for readers in (["--readers=1"], [])
        )
        self.board.add("file with one reader, GB/s", one)
        self.board.add("file with all, GB/s", many)
        self.board.add("file, against one reader", many / one, 7)


PARTS = ["check", "recipes", "staged", "fresh", "file"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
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
