"""An ordinary JAX program, with the fixes that `diagnose` prints. See loop.py."""

from typing import Any

import jax
import loop
import numpy


def score(fix: str) -> loop.Step:
    batches = [numpy.full((16384, 2048), i, numpy.float32) for i in range(3)]
    weights = jax.numpy.eye(2048)

    def forward(x: Any) -> Any:
        for _ in range(12):
            x = jax.numpy.tanh(x @ weights)
        return x.sum()

    model = jax.jit(forward)
    upcoming = jax.device_put(batches[0])

    def step(i: int) -> object:
        nonlocal upcoming
        if fix == "none":
            return float(model(jax.device_put(batches[i % 3])))
        result = model(upcoming)
        upcoming = jax.device_put(batches[i % 3])
        return float(result)

    return step


if __name__ == "__main__":
    loop.main([score], jax.effects_barrier)
