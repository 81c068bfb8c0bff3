"""Runs the programs of one framework. A program takes the name of a fix and returns its step.

FILE run NAME [SECONDS]    the unchanged program, to be recorded
FILE time NAME:FIX,FIX...  seconds a step under each fix, as JSON
"""

import json
import statistics
import sys
import time
from collections.abc import Callable

Step = Callable[[int], object]
Program = Callable[[str], Step]
ROUNDS = 5


def seconds_a_step(step: Step, finish: Callable[[], object], seconds: float, fewest: int) -> float:
    start, steps = time.perf_counter(), 0
    while steps < fewest or time.perf_counter() - start < seconds:
        step(steps)
        steps += 1
    finish()
    return (time.perf_counter() - start) / steps


def main(programs: list[Program], finish: Callable[[], object]) -> None:
    by_name = {program.__name__: program for program in programs}
    if sys.argv[1] == "run":
        step = by_name[sys.argv[2]]("none")
        seconds_a_step(step, finish, 0, 2)
        seconds_a_step(step, finish, float(sys.argv[3]) if sys.argv[3:] else 1, 4)
        return
    figures = {}
    for request in sys.argv[2:]:
        name, fixes = request.split(":")
        steps = {fix: by_name[name](fix) for fix in fixes.split(",")}
        for step in steps.values():
            seconds_a_step(step, finish, 0, 3)
        rounds = [
            {fix: seconds_a_step(step, finish, 0.08, 2) for fix, step in steps.items()}
            for _ in range(ROUNDS)
        ]
        figures[name] = {fix: statistics.median(r[fix] for r in rounds) for fix in steps}
    print(json.dumps(figures))
