#!/usr/bin/env python3
"""Times a check of eight simulated GPUs against one, with a real H100's costs for setting up.

The simulator sleeps for as long as it says that things take, so whole commands can be timed.
"""

import argparse
import sys
from pathlib import Path

from programs import BUILD, Programs
from scoreboard import Scoreboard

# Measured on an H100 VM, each with its release: cuInit, a context, and cudaHostAlloc.
H100 = "h100,pace=1,start=0.166,context=0.145,pinning=1.9e9"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    board = Scoreboard()
    for number in range(options.rounds):
        seconds = {}
        for gpus in (1, 8)[:: 1 if number % 2 else -1]:
            programs = Programs(options.bin, f"{H100},gpus={gpus}")
            seconds[gpus] = programs.local.run("check")["seconds"]
            board.add(f"simulated check of {gpus}, s", seconds[gpus])
        board.add("simulated: eight against one", seconds[8] / seconds[1], high=3)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
