"""Counts the instructions that the accelerator adds to Python programs that use no CUDA.

It needs valgrind, whose callgrind counts them, and no GPU.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from programs import BUILD
from scoreboard import Scoreboard

PROGRAMS = {
    "parses JSON": """
import json
text = json.dumps([{"id": i, "name": f"user {i}", "tags": ["a", "bc"]} for i in range(5000)])
for _ in range(20):
    json.loads(text)""",
    "joins short strings": """
for i in range(200_000):
    ", ".join(f"{i} of {i + 1}".split())""",
    "only starts": "",
}


def instructions(script: str, preload: str) -> int:
    counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null"]
    done = subprocess.run(
        [*counter, sys.executable, "-c", script],
        env=os.environ | {"LD_PRELOAD": preload, "PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    return int(re.findall(r"Collected : (\d+)", done.stderr)[0])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin")
    library = parser.parse_args().bin.parent / "lib/gpuferry/libgpuferry-accelerator.so"
    board = Scoreboard()
    for name, script in PROGRAMS.items():
        ratio = instructions(script, str(library.resolve(strict=True))) / instructions(script, "")
        board.add(f"instructions added to one that {name}, %", 100 * (ratio - 1), high=1)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
