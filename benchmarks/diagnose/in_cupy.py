"""An ordinary CuPy program, with the fixes that `diagnose` prints. See loop.py."""

import cupy
import cupyx
import loop
import numpy

from gpuferry import staged

SHAPE = (4096, 4096)


def spectrum(fix: str) -> loop.Step:
    """Filters images in the frequency domain."""
    empty = numpy.empty if fix in ("none", "stage") else cupyx.empty_pinned
    images = [empty(SHAPE, numpy.float32) for _ in range(3)]
    for image in images:
        image[:] = numpy.random.default_rng(0).random(SHAPE[1], numpy.float32)
    mask = cupy.linspace(1, 0, SHAPE[1] // 2 + 1, dtype=cupy.float32)

    def smooth(image: object) -> "cupy.ndarray":
        for _ in range(6):
            image = cupy.fft.irfft2(cupy.fft.rfft2(image) * mask)
        return image

    if fix == "none":
        return lambda i: smooth(cupy.asarray(images[i % 3])).get()
    if fix == "stage":
        return lambda i: staged.copy(
            numpy.empty(SHAPE, numpy.float32),
            smooth(staged.copy(cupy.empty(SHAPE, cupy.float32), images[i % 3])),
        )
    out = empty(SHAPE, numpy.float32)
    slots = [cupy.zeros(SHAPE, cupy.float32) for _ in range(2)]
    side = cupy.cuda.Stream(non_blocking=True)

    def step(i: int) -> object:
        if fix == "ahead":
            cupy.cuda.get_current_stream().wait_event(side.record())
            slots.reverse()
            side.wait_event(cupy.cuda.get_current_stream().record())
            slots[1].set(images[i % 3], stream=side)
        else:
            stream = cupy.cuda.get_current_stream() if fix == "async" else None
            slots[0].set(images[i % 3], stream=stream)
        return smooth(slots[0]).get(out=out)

    return step


if __name__ == "__main__":
    loop.main([spectrum], cupy.cuda.runtime.deviceSynchronize)
