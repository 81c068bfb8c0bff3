#!/usr/bin/env python3
"""Sets the time of each program that `gpuferry code` writes against gpuferry's own, on a real GPU.

Each round measures a problem, and then runs its strategies' programs. It needs nvcc.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import BUILD, Programs, case, timed
from scoreboard import Scoreboard

PROBLEMS = {
    "chunks": (
        "run overlap --chunks 16 --kernel 3ms --memory pinned",
        ["pinned", "mapped", "streams", "streams-by-phase", "lanes", "graph"],
    ),
    "matmul": ("run overlap", ["pinned", "mapped", "streams", "default-stream", "lanes", "graph"]),
    "add": ("run overlap --workload add --sizes 8MiB", ["pageable", "managed", "mapped", "lanes"]),
}


def compiled(source: Path) -> Path:
    program = source.with_suffix("")
    subprocess.run(["nvcc", "-O2", "-std=c++17", "-arch=native", source, "-o", program], check=True)
    return program


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    programs = Programs(options.bin)
    board = Scoreboard()
    for _ in range(options.rounds):
        for name, (words, strategies) in PROBLEMS.items():
            run = programs.local.run(*words.split(), "--strategy", ",".join(strategies))
            sources = [programs.scratch / f"{strategy}.cu" for strategy in strategies]
            for source in sources:
                source.write_text(programs.local.text("code", run["id"], "--strategy", source.stem))
            with ThreadPoolExecutor() as pool:
                built = list(pool.map(compiled, sources))
            for program in built:
                seconds = float(timed(program)[1].split()[0]) / 1e3
                ratio = seconds / case(run, strategy=program.name)["median_seconds"]
                board.add(f"{name}, {program.name}: against gpuferry's time", ratio, 0.9, 1.1)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
