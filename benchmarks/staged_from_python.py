"""Sets gpuferry.staged.copy against PyTorch's own copies. It needs an idle GPU.

staged_from_python.py [--rounds 10]
"""

import argparse
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from scoreboard import Scoreboard

from gpuferry import staged

MIB = 1 << 20
LARGE = (128, 1024)
SIZES = (1, 2, 4, 8, 32, *LARGE)
NO_SLOWER = 1 / 1.1
# Longer than any thread spins, ours or OpenMP's, so that each copy has to wake them.
PAUSE_SECONDS = 0.02

Copy = Callable[[Any], Any]
# The ratio that a large copy must reach, and PyTorch's way.
TO_GPU: dict[str, tuple[float, Copy]] = {
    '.to("cuda")': (6, lambda x: x.to("cuda")),
    ".pin_memory().to()": (1.8, lambda x: x.pin_memory().to("cuda")),
}
FROM_GPU: dict[str, tuple[float, Copy]] = {".cpu()": (6, lambda x: x.cpu())}


def ours(x: Any) -> Any:
    return staged.copy(torch.empty_like(x, device="cpu" if x.is_cuda else "cuda"), x)


def seconds_of(copy: Copy, sources: list[Any], pause: float) -> float:
    """The median over the sources, with the allocation of the result. The last result is checked:
    its memory held the one before, which differs."""
    times = []
    result = None
    for source in sources:
        del result
        if pause:
            time.sleep(pause)
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = copy(source)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    assert result is not None
    if not torch.equal(result.cuda(), sources[-1].cuda()):
        raise RuntimeError("a copy gave wrong data")
    return median(times)


def compare(board: Scoreboard, mib: int, sources: list[Any], rounds: int, pause: float) -> None:
    rivals = FROM_GPU if sources[0].is_cuda else TO_GPU
    copies = {"staged": ours} | {name: copy for name, (_, copy) in rivals.items()}
    title = f"{mib} MiB {'from' if sources[0].is_cuda else 'to'} the GPU"
    title += ", after a pause" if pause else ""
    if mib in LARGE and rivals is TO_GPU:
        pinned = {id(x): x.pin_memory() for x in sources}
        copies["already pinned"] = lambda x: pinned[id(x)].to("cuda")
    for copy in copies.values():
        seconds_of(copy, sources[:1], 0)
    for turn in range(rounds):
        seconds = {}
        for name in list(copies)[:: 1 if turn % 2 else -1]:
            seconds[name] = seconds_of(copies[name], sources, pause)
        for name in copies:
            board.add(f"{title}: {name}, GB/s", mib * MIB / seconds[name] / 1e9)
        for name, (target, _) in rivals.items():
            least = target if mib in LARGE else NO_SLOWER
            ratio = seconds[name] / seconds["staged"]
            board.add(f"{title}: times {name}", ratio, low=least)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    board = Scoreboard()
    for mib in SIZES:
        count = 2 if mib in LARGE else 5
        on_gpu = [torch.randn(mib * MIB // 4, device="cuda") for _ in range(count)]
        for sources in ([x.cpu() for x in on_gpu], on_gpu):
            for pause in (0,) if mib > 4 else (0, PAUSE_SECONDS):
                compare(board, mib, sources, rounds, pause)
    return board.report()


if __name__ == "__main__":
    sys.exit(main())
