#!/usr/bin/env python3
"""Times the commands that read a whole fleet's saved checks, on simulated hosts and with no GPU."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from programs import BUILD, Programs
from scoreboard import Scoreboard

# Checks of one machine, which differ by drift. Each host gets one, under names of its own.
TEMPLATES = 40
COMMANDS: dict[str, Callable[[Path, Path], list[str | Path]]] = {
    "export": lambda before, after: ["export", after],
    "fleet compare": lambda before, after: ["fleet", "compare", after],
    "compare": lambda before, after: ["compare", before, after, "--any-order"],
    "report, a group a host": lambda before, after: ["report", after, "--group-by=rack", "-o-"],
}


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    lines: int


def cost_of(*command: str | Path) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        counted = subprocess.run(["wc", "-l"], stdin=process.stdout, capture_output=True)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - start
    # 1 and 4 are verdicts.
    if process.returncode not in (0, 1, 4):
        raise RuntimeError(f"{command} exited with {process.returncode}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Cost(seconds, cpu_seconds, usage.ru_maxrss / 1024, int(counted.stdout))


def as_template(check: str) -> str:
    """With @host@ and @run@ in place of what tells one host's check from another's."""
    run = json.loads(check)
    check = re.sub(r'"host": "[^"]*"', '"host": "node@host@"', check)
    check = check.replace(run["id"], "r@run@").replace("{", '{\n "target": "node@host@:7461",', 1)
    for gpu in run["environment"]["devices"]:
        check = check.replace(gpu["uuid"], f"GPU-000@host@-0000-0000-0000-{gpu['index']:012}")
    return check


def save_fleet(folder: Path, templates: list[str], hosts: int, seed: int) -> int:
    """Returns how many measurements the hosts have."""
    counts = {template: len(json.loads(template)["measurements"]) for template in templates}
    chosen = random.Random(seed).choices(templates, k=hosts)
    folder.mkdir()
    for host, template in enumerate(chosen):
        text = template.replace("@host@", f"{host:05}").replace("@run@", f"{seed}{host:010}")
        (folder / f"node{host:05}.json").write_text(text)
    return sum(counts[template] for template in chosen)


def fleets(options: argparse.Namespace, gpus: int, board: Scoreboard) -> None:
    programs = Programs(options.bin, f"h100,gpus={gpus},drift=0.02")
    with programs.daemon() as daemon:
        checks = [
            daemon.client.text("check", "--label=rack=@host@", "--format=json")
            for _ in range(TEMPLATES)
        ]
    templates = [as_template(check) for check in checks]
    before, after = programs.scratch / "before", programs.scratch / "after"
    seconds: dict[str, list[float]] = {name: [] for name in options.only}
    for hosts in (options.hosts // 10, options.hosts):
        save_fleet(before, templates, hosts, seed=1)
        measurements = save_fleet(after, templates, hosts, seed=2)
        # Or the kernel would write the files to disk during the timing.
        os.sync()
        for name in options.only:
            command = [programs.folder / "gpuferry", *COMMANDS[name](before, after)]
            costs = [cost_of(*command) for _ in range(options.rounds)]
            title = f"{name}, {hosts:,} simulated {gpus}-GPU hosts"
            for cost in costs:
                assert name != "export" or cost.lines == measurements + 1
                board.add(f"{title}, s", cost.seconds, high=5 * hosts / 1000)
                board.add(f"{title}, CPU s", cost.cpu_seconds)
                board.add(f"{title}, peak MiB", cost.peak_mib, high=1024)
            seconds[name].append(median(cost.seconds for cost in costs))
        for folder in (before, after):
            shutil.rmtree(folder)
    for name, (few, many) in seconds.items():
        board.add(f"{name}, ten times the {gpus}-GPU hosts, times as long", many / few, high=12)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin", help="gpuferry's programs")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    parser.add_argument("--hosts", type=int, default=1000, help="with 8 GPUs, 200 kB of disk each")
    parser.add_argument("--gpus", type=int, nargs="+", default=[1, 8], help="in each host")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    board = Scoreboard()
    for gpus in options.gpus:
        fleets(options, gpus, board)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
