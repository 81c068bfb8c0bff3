"""An ordinary Numba program, with the fixes that `diagnose` prints. See loop.py."""

import math
from typing import Any

import loop
import numpy
from numba import cuda

from gpuferry import staged

COUNT = 1 << 24


def orbit(x: Any, out: Any) -> None:
    i = cuda.grid(1)
    value = x[i]
    for _ in range(100):
        value = math.sin(value) + x[i]
    out[i] = value


def iterate(fix: str) -> loop.Step:
    empty = numpy.empty if fix in ("none", "stage") else cuda.pinned_array
    inputs = [empty(COUNT, numpy.float32) for _ in range(3)]
    for x in inputs:
        x[:] = 0.5
    out = empty(COUNT, numpy.float32)
    slots = [cuda.to_device(x) for x in inputs[:2]]
    result = cuda.device_array_like(out)
    side, stream, sent, done = cuda.stream(), cuda.stream(), cuda.event(), cuda.event()
    kernel = cuda.jit(orbit)

    def step(i: int) -> object:
        if fix in ("none", "pin"):
            slots[0].copy_to_device(inputs[i % 3])
            kernel[COUNT // 256, 256](slots[0], result)
            return result.copy_to_host(None if fix == "none" else out)
        if fix == "stage":
            kernel[COUNT // 256, 256](staged.copy(slots[0], inputs[i % 3]), result)
            return staged.copy(numpy.empty(COUNT, numpy.float32), result)
        if fix == "ahead":
            sent.wait(stream)
            slots.reverse()
            done.record(stream)
            done.wait(side)
            slots[1].copy_to_device(inputs[i % 3], stream=side)
            sent.record(side)
        else:
            slots[0].copy_to_device(inputs[i % 3], stream=stream)
        kernel[COUNT // 256, 256, stream](slots[0], result)
        result.copy_to_host(out, stream=stream)
        return stream.synchronize()

    return step


if __name__ == "__main__":
    loop.main([iterate], cuda.synchronize)
