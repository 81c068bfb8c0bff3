"""Times programs as they are, under gpuferry accelerate, and with pinned memory.

It needs an idle GPU, 16 CPUs, 9 GiB in TMPDIR, and what accelerated_programs.py imports. Each side
is a process that stays up, and the sides take turns in each round, in an order that rotates. A
second as-is side gives the noise: the most that the two differed in any round.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, mean

from programs import BUILD, Json
from scoreboard import Scoreboard

HEADLINE = ("from_pretrained", "swap", "load_file", "offload", "cupy_filter")
OTHERS = ("send_512", "send_32", "send_4", "server", "generate", "jax_batches")
PINNABLE = ("swap", "offload", "cupy_filter", "send_512", "send_32", "send_4", "server")


@dataclass
class Condition:
    programs: tuple[str, ...]
    cpus: int = 16
    busy_processes: int = 0
    processes: int = 1
    cold: bool = False
    # For the geometric mean of HEADLINE. Without it, the programs only have to be no slower.
    least_gain: float | None = None


CONDITIONS = {
    "16-cpus": Condition(HEADLINE + OTHERS, least_gain=3.5),
    "4-cpus": Condition(HEADLINE, cpus=4, least_gain=2.5),
    "1-cpu": Condition(HEADLINE, cpus=1),
    "busy": Condition(HEADLINE, busy_processes=16),
    "cold": Condition(("from_pretrained", "load_file"), cold=True),
    # Twelve processes have no room for 8 GiB each on an H100.
    "4-processes": Condition(("swap", "offload", "cupy_filter"), processes=4),
}


class Side:
    """Processes that run the same program at once."""

    def __init__(self, stack: ExitStack, command: list[str], condition: Condition) -> None:
        own = {"OMP_NUM_THREADS": str(condition.cpus), "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        pipe = subprocess.PIPE
        self._processes = [
            stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | own)
            )
            for _ in range(condition.processes)
        ]

    def start(self, program: str) -> None:
        for process in self._processes:
            print(program, file=process.stdin, flush=True)

    def finish(self) -> list[Json]:
        return [json.loads(each.stdout.readline()) for each in self._processes if each.stdout]


@contextmanager
def busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def evict(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def command_for(folder: Path, condition: Condition) -> list[str]:
    script = Path(__file__).with_name("accelerated_programs.py")
    return [sys.executable, str(script), str(folder), str(condition.cpus)]


def time_sides(
    sides: dict[str, Side], program: str, rounds: int, condition: Condition, folder: Path
) -> dict[str, list[float]]:
    """Each side's seconds in each round, after a warm-up."""
    for side in sides.values():
        side.start(program)
    checksums = {result["checksum"] for side in sides.values() for result in side.finish()}
    names = list(sides)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    with busy_processes(condition.busy_processes):
        for turn in range(rounds):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                if condition.cold:
                    evict(folder)
                sides[name].start(program)
                results = sides[name].finish()
                seconds[name].append(max(result["seconds"] for result in results))
                checksums |= {result["checksum"] for result in results}
    if len(checksums) > 1:
        raise RuntimeError(f"{program} gave different checksums: {checksums}")
    return seconds


def score(board: Scoreboard, title: str, seconds: dict[str, list[float]]) -> list[float]:
    """Returns each round's gain."""
    as_is = list(zip(seconds["as is"], seconds["as is, again"], strict=True))
    noise = max(max(pair) / min(pair) for pair in as_is)
    gains = []
    for turn, pair in enumerate(as_is):
        accelerated = seconds["accelerated"][turn]
        gains.append(mean(pair) / accelerated)
        board.add(f"{title}: as is, ms", 1e3 * mean(pair))
        board.add(f"{title}: accelerated, ms", 1e3 * accelerated)
        board.add(f"{title}: gain", gains[-1], low=1 / noise)
        if "pinned" in seconds:
            least = 0.75 if title == "16-cpus, send_512" else -math.inf
            board.add(f"{title}: pinned, ms", 1e3 * seconds["pinned"][turn])
            board.add(f"{title}: share of pinned", seconds["pinned"][turn] / accelerated, low=least)
    return gains


def measure(board: Scoreboard, name: str, rounds: int, folder: Path, gpuferry: Path) -> None:
    condition = CONDITIONS[name]
    plain = command_for(folder, condition)
    commands = {
        "as is": plain,
        "accelerated": [str(gpuferry), "accelerate", "--", *plain],
        "as is, again": plain,
    }
    if condition.least_gain:
        commands["pinned"] = [*plain, "pinned"]
    gains = {}
    with ExitStack() as stack:
        sides = {side: Side(stack, command, condition) for side, command in commands.items()}
        for program in condition.programs:
            taking_part = {k: v for k, v in sides.items() if k != "pinned" or program in PINNABLE}
            seconds = time_sides(taking_part, program, rounds, condition, folder)
            gains[program] = score(board, f"{name}, {program}", seconds)
    if condition.least_gain:
        for each in zip(*(gains[program] for program in HEADLINE), strict=True):
            board.add(f"{name}: geometric mean", geometric_mean(each), low=condition.least_gain)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin")
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--only", nargs="+", choices=CONDITIONS, default=CONDITIONS)
    parser.add_argument("--save", type=Path, help="a JSON file for every round's figures")
    options = parser.parse_args()
    board = Scoreboard(options.save)
    with tempfile.TemporaryDirectory(prefix="gpuferry-benchmark-") as scratch:
        saver = command_for(Path(scratch), Condition(()))
        subprocess.run(saver, input=b"save\n", stdout=subprocess.DEVNULL, check=True)
        for name in options.only:
            measure(board, name, options.rounds, Path(scratch), options.bin / "gpuferry")
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
