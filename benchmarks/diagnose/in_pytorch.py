"""Ordinary PyTorch programs, each with the fixes that `diagnose` prints. See loop.py."""

from collections.abc import Callable
from typing import Any

import loop
import torch
import torchvision

from gpuferry import staged

PINNING = ("pin", "async", "ahead", "all")


def to_gpu(fix: str, x: Any) -> Any:
    if fix == "stage":
        return staged.copy(torch.empty_like(x, device="cuda"), x)
    return x.to("cuda", non_blocking=fix in ("async", "all"))


def inputs(fix: str, *shape: int) -> Callable[[int], Any]:
    """Gives each step's batch on the GPU."""
    data = [torch.randn(*shape, pin_memory=fix in PINNING) for _ in range(3)]
    if fix != "ahead":
        return lambda i: to_gpu(fix, data[i % 3])
    side = torch.cuda.Stream()
    upcoming = data[0].cuda()

    def fetch(i: int) -> Any:
        nonlocal upcoming
        torch.cuda.current_stream().wait_stream(side)
        batch = upcoming
        batch.record_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            upcoming = data[(i + 1) % 3].to("cuda", non_blocking=True)
        return batch

    return fetch


def train(fix: str) -> loop.Step:
    net = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    sgd = torch.optim.SGD(net.parameters(), lr=0.01)
    images = inputs(fix, 256, 3, 224, 224)
    targets = torch.randint(0, 1000, [256]).cuda()

    def step(i: int) -> object:
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(net(images(i)), targets)
        sgd.zero_grad()
        loss.backward()
        sgd.step()
        return loss.item()

    return step


def infer(fix: str) -> loop.Step:
    net = torchvision.models.resnet18().eval().requires_grad_(False)
    net.to("cuda", torch.half, memory_format=torch.channels_last)
    images = inputs(fix, 256, 3, 224, 224)
    return lambda i: net(images(i).half()).argmax(dim=1).cpu()


def denoise(fix: str) -> loop.Step:
    net = torch.nn.Sequential(
        torch.nn.Conv2d(3, 32, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(32, 3, 3, padding=1)
    )
    net.cuda().requires_grad_(False)
    frames = inputs(fix, 4, 3, 1080, 1920)
    if fix == "none":
        return lambda i: net(frames(i)).cpu()
    if fix == "stage":
        return lambda i: staged.copy(torch.empty(4, 3, 1080, 1920), net(frames(i)))
    out = torch.empty(4, 3, 1080, 1920, pin_memory=True)
    return lambda i: out.copy_(net(frames(i)))


def load(fix: str) -> loop.Step:
    """A checkpoint of 345 tensors and 1.4 GB."""
    sizes = 96 * [1 << 20] + 48 * [1 << 22] + 200 * [1024] + [50257 * 1024]
    weights = [torch.empty(size, pin_memory=fix in PINNING).fill_(0.5) for size in sizes]

    def step(_: int) -> object:
        if fix not in ("pack", "all"):
            return [to_gpu(fix, w) for w in weights]
        small = to_gpu(fix, torch.cat(weights[144:344])).split(1024)
        return small, [to_gpu(fix, w) for w in weights[:144] + weights[344:]]

    return step


def features(fix: str) -> loop.Step:
    columns = [torch.randn(512, pin_memory=fix in PINNING) for _ in range(400)]
    layer = torch.randn(400, 4096).cuda()

    def step(_: int) -> object:
        if fix == "pack":
            table = torch.stack(columns).cuda()
        else:
            table = torch.stack([c.to("cuda", non_blocking=fix == "async") for c in columns])
        return (table.T @ layer).sum().item()

    return step


def decode(fix: str) -> loop.Step:
    block = torch.nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    net = torch.nn.TransformerEncoder(block, 8).cuda().eval().requires_grad_(False)
    tokens = inputs(fix, 1, 64, 512)
    return lambda i: net(tokens(i))[0, -1].argmax().item()


def solve(fix: str) -> loop.Step:
    a = torch.randn(8192, 8192, device="cuda") / 90
    vectors = inputs(fix, 8192)
    return lambda i: (a @ a @ vectors(i)).norm().item()


def embed(fix: str) -> loop.Step:
    """A two-layer network over rows of features, with all its outputs kept on the host."""
    net = torch.nn.Sequential(
        torch.nn.Linear(512, 2048), torch.nn.GELU(), torch.nn.Linear(2048, 384)
    )
    net.cuda().requires_grad_(False)
    rows = inputs(fix, 32768, 512)
    out = torch.zeros(32768, 384, pin_memory=fix in PINNING)
    if fix == "stage":
        return lambda i: staged.copy(out, net(rows(i)))
    return lambda i: out.copy_(net(rows(i)))


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    loop.main([train, infer, denoise, load, features, decode, solve, embed], torch.cuda.synchronize)
