"""Sets what `top` shows against what programs really move, and measures what sampling costs.

It needs an idle GPU and PyTorch, and takes three minutes.

- Accuracy: a program copies in a loop, and notes when each copy ends. The mean of two readings of
  5 s, in the busy direction, is divided by its own rate in those 10 s.
- Processor time: that of the daemon and its sampler, while the last of those programs runs.
- Slowdown: a small transformer trains while sampling is turned on and off in turn. Each round
  compares the steps a second in 3 s of each.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from programs import BUILD, Daemon, Json, Programs
from scoreboard import Scoreboard

COPY_BYTES = 256 << 20
# Each prints the time at the end of every step.
COPIER = f"""
import sys, time, torch
memory, direction, pause = sys.argv[1:]
host = torch.ones({COPY_BYTES}, dtype=torch.uint8, pin_memory=memory == "pinned")
device = host.cuda()
while True:
    device.copy_(host) if direction == "h2d" else host.copy_(device)
    print(time.monotonic(), flush=True)
    time.sleep(float(pause))"""
TRAINER = """
import time, torch
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 4).cuda()
optimiser = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 256, 1024).pin_memory()
while True:
    loss = model(batch.cuda(non_blocking=True)).square().mean()
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    loss.item()
    print(time.monotonic(), flush=True)"""
CASES = [(memory, way, 0.0) for memory in ("pinned", "pageable") for way in ("h2d", "d2h")]
CASES += [("pinned", "h2d", 0.05), ("pinned", "d2h", 0.05)]


@contextmanager
def running(script: str, log: Path, *arguments: object) -> Iterator[None]:
    command = [sys.executable, "-c", script, *map(str, arguments)]
    with log.open("w") as out, subprocess.Popen(command, stdout=out) as process:
        try:
            while log.stat().st_size == 0:
                if process.poll() is not None:
                    raise RuntimeError("the program has failed")
                time.sleep(0.1)
            yield
        finally:
            process.kill()


@contextmanager
def watching(daemon: Daemon) -> Iterator[Iterator[Json]]:
    command = [*daemon.client.command, "top", "--format=jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as top:
        try:
            yield (json.loads(line)["gpus"][0] for line in top.stdout or [])
        finally:
            top.kill()


def steps_per_second(log: Path, start: float, end: float) -> float:
    ends = [each for each in map(float, log.read_text().split()) if start <= each <= end]
    return (len(ends) - 1) / (ends[-1] - ends[0])


def processor_seconds(daemon: Daemon) -> float:
    stats = [Path(f"/proc/{pid}/stat").read_text() for pid in (daemon.pid, *daemon.workers())]
    ticks = sum(int(field) for stat in stats for field in stat.rpartition(")")[2].split()[11:13])
    return ticks / os.sysconf("SC_CLK_TCK")


def measure_accuracy(programs: Programs, board: Scoreboard) -> None:
    log = programs.scratch / "copies"
    with programs.daemon("--keep-warm=0") as daemon:
        daemon.client.run("check")
        for memory, way, pause in CASES:
            name = f"{memory} {way}{' in bursts' if pause else ''}"
            with running(COPIER, log, memory, way, pause):
                with watching(daemon) as stream:
                    readings = [next(stream) for _ in range(11)]
                now = time.monotonic()
                real = COPY_BYTES * steps_per_second(log, now - 10, now)
                shown = sum(each[f"{way}_bytes_per_second"] for each in readings[5::5]) / 2
                board.add(f"{name}: moved, GB/s", real / 1e9)
                board.add(f"{name}: shown over moved", shown / real, low=0.9, high=1.1)
                board.add(f"{name}: share of the ceiling", readings[-1]["share"])
                print(name, readings[-1]["source"], readings[-1]["state"], flush=True)
                if (memory, way, pause) == CASES[-1]:
                    before = processor_seconds(daemon)
                    time.sleep(20)
                    percent = 100 * (processor_seconds(daemon) - before) / 20
                    board.add("processor time for a busy GPU, % of a core", percent, high=1)


def measure_slowdown(programs: Programs, board: Scoreboard) -> None:
    log = programs.scratch / "steps"

    def speed() -> float:
        start = time.monotonic()
        time.sleep(3)
        return steps_per_second(log, start, time.monotonic())

    with programs.daemon("--no-traffic-metrics") as daemon, running(TRAINER, log):
        speed()  # This warms it up.
        for _ in range(8):
            with watching(daemon) as stream:
                next(stream)
                sampled = speed()
            while daemon.workers():
                time.sleep(0.1)
            alone = speed()
            board.add("a training step, ms", 1000 / alone)
            board.add("its slowdown while sampled, %", 100 * (alone / sampled - 1), high=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=BUILD / "bin")
    parser.add_argument("--only", choices=["accuracy", "slowdown"])
    options = parser.parse_args()
    programs, board = Programs(options.bin), Scoreboard()
    if options.only != "slowdown":
        measure_accuracy(programs, board)
    if options.only != "accuracy":
        measure_slowdown(programs, board)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
