"""The programs that accelerator.py times, written as people write them. The weights are random.

accelerated_programs.py FOLDER CPUS [pinned] reads programs' names, and answers each with a line of
JSON: the seconds for a step, and a checksum. A name that differs from the last sets its program up.
"""

import gc
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import accelerate
import numpy
import safetensors.torch
import torch
import transformers

FOLDER = Path(sys.argv[1])
PINNED = sys.argv[3:] == ["pinned"]
# It returns a checksum of its results.
Step = Callable[[], float]


def decoder(layers: int = 12, width: int = 2560) -> Any:
    """A Llama of 2.1 GiB, with tensors of 12.5 and 34 MiB."""
    config = transformers.LlamaConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=width // 4 * 11,
        num_attention_heads=width // 128,
    )
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def checksum(*tensors: Any) -> float:
    return float(torch.stack([each.sum(dtype=torch.float32) for each in tensors]).sum())


def on_host(tensor: Any) -> Any:
    return tensor.cpu().pin_memory() if PINNED else tensor.cpu()


def save() -> Step:
    """Writes the 8 GiB that the next two read."""
    decoder(layers=20, width=4096).save_pretrained(FOLDER)
    os.sync()
    return lambda: 0


def from_pretrained() -> Step:
    load = transformers.AutoModelForCausalLM.from_pretrained
    return lambda: checksum(*load(FOLDER, dtype=torch.bfloat16, device_map="cuda").parameters())


def load_file() -> Step:
    load = partial(safetensors.torch.load_file, device="cuda")
    return lambda: sum(checksum(*load(file).values()) for file in sorted(FOLDER.glob("*.safe*")))


def swap() -> Step:
    """A model leaves the GPU and comes back."""
    model = decoder()
    if not PINNED:
        return lambda: checksum(*model.to("cpu").to("cuda").parameters())
    places = [(weight, on_host(weight)) for weight in model.parameters()]

    def step() -> float:
        for weight, place in places:
            weight.data = place.copy_(weight)
        return checksum(*model.to("cuda").parameters())

    return step


def offload() -> Step:
    """Each layer's weights go to the GPU as it runs."""
    model = decoder().cpu()
    weights = {name: on_host(weight) for name, weight in model.state_dict().items()}
    accelerate.cpu_offload(model, "cuda", state_dict=weights)
    prompts = torch.randint(32000, (4, 256), device="cuda")
    return lambda: checksum(model(prompts).logits)


def generate() -> Step:
    """It makes no large copy."""
    model, prompt = decoder(), torch.randint(32000, (1, 64))
    options = {"min_new_tokens": 16, "max_new_tokens": 16, "do_sample": False}
    return lambda: checksum(model.generate(prompt.cuda(), **options))


def server() -> Step:
    """Four threads each answer eight requests of 28 MiB, on their own streams."""
    import torchvision

    model = torchvision.models.resnet18().eval().requires_grad_(False).cuda()
    clients = [(torch.cuda.Stream(), on_host(torch.rand(48, 3, 224, 224))) for _ in range(4)]
    pool = ThreadPoolExecutor(len(clients))

    def serve(client: tuple[Any, Any]) -> float:
        stream, images = client
        with torch.cuda.stream(stream):
            return sum(checksum(model(images.cuda()).argmax(1)) for _ in range(8))

    return lambda: sum(pool.map(serve, clients))


def cupy_filter() -> Step:
    """256 MiB go there and back."""
    import cupy

    volume = on_host(torch.rand(256, 512, 512)).numpy()
    out = on_host(torch.empty(volume.shape)).numpy() if PINNED else None
    return lambda: float(cupy.sqrt(cupy.asarray(volume)).get(out=out)[::7, ::61, ::67].sum())


def jax_batches() -> Step:
    """128 MiB go there and back."""
    import jax

    batch, layer = torch.rand(8192, 4096).numpy(), jax.jit(jax.numpy.tanh)
    return lambda: float(numpy.asarray(layer(batch))[::61, ::67].sum())


def send(mib: int) -> Step:
    """The source does not stay in the CPU's cache."""
    sources = on_host(torch.rand(512 // mib, mib << 18, device="cuda"))
    there = torch.empty_like(sources, device="cuda")

    def step() -> float:
        for to, source in zip(there, sources, strict=True):
            to.copy_(source)
        return checksum(there[:, :: 1 << 16])

    return step


# Each with the steps in one round.
PROGRAMS: dict[str, tuple[Callable[[], Step], int]] = {
    "save": (save, 1),
    "from_pretrained": (from_pretrained, 1),
    "load_file": (load_file, 1),
    "swap": (swap, 1),
    "offload": (offload, 1),
    "cupy_filter": (cupy_filter, 3),
    "server": (server, 2),
    "jax_batches": (jax_batches, 2),
    "generate": (generate, 1),
    "send_512": (partial(send, 512), 4),
    "send_32": (partial(send, 32), 4),
    "send_4": (partial(send, 4), 4),
}


def main() -> None:
    # After the imports, which would take long with every side on one CPU.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[2])])
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    ready: dict[str, Step] = {}
    for name in map(str.strip, sys.stdin):
        set_up, steps = PROGRAMS[name]
        if name not in ready:
            ready.clear()
            gc.collect()
            torch.cuda.empty_cache()
            torch.manual_seed(0)
            ready[name] = set_up()
        start = time.perf_counter()
        total = sum(ready[name]() for _ in range(steps))
        seconds = (time.perf_counter() - start) / steps
        print(json.dumps({"seconds": seconds, "checksum": total}), flush=True)


if __name__ == "__main__":
    main()
