"""PyTorch's side of the training benchmarks, with training_driver.cpp's arguments and output."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

ON_GPU = torch.cuda.is_available()
DEVICE = f"cuda:{os.environ['LOCAL_RANK']}" if ON_GPU else "cpu"


def median_seconds(count: int, work: Callable[[], object]) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        if ON_GPU:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median_high(times[count // 4 :])


def time_all_reduce(size: int, calls: int) -> tuple[float, float]:
    tensor = torch.zeros(size // 4, device=DEVICE)
    seconds = median_seconds(calls, lambda: dist.all_reduce(tensor))
    dist.all_reduce(tensor.fill_(dist.get_rank() + 1))
    return seconds, tensor.double().mean().item()


def cnn() -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in zip((3, 32, 64, 128, 256), (32, 64, 128, 256, 512), strict=True):
        layers += [nn.Conv2d(before, after, 3, padding=2), nn.BatchNorm2d(after)]
        layers += [nn.LeakyReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 5))


def time_steps(is_cnn: bool, steps: int, channels_last: bool) -> tuple[float, float]:
    layers = cnn() if is_cnn else nn.Sequential(nn.Linear(20, 64), nn.ReLU(), nn.Linear(64, 1))
    torch.manual_seed(1 + dist.get_rank())
    inputs = torch.randn(8, 3, 224, 224) if is_cnn else torch.randn(32, 20)
    target = torch.randint(5, (8,)) if is_cnn else torch.randn(32, 1)
    layers, inputs, target = layers.to(DEVICE), inputs.to(DEVICE), target.to(DEVICE)
    if channels_last:
        layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.Adam(model.parameters())
    criterion = nn.functional.cross_entropy if is_cnn else nn.functional.mse_loss
    losses = []

    def step() -> None:
        optimizer.zero_grad()
        loss = criterion(model(inputs), target)
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.detach())

    return median_seconds(steps, step), losses[2].item()


def peak_kibibytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def time_blocks(steps: int, recomputes: bool) -> tuple[float, float]:
    blocks = [
        nn.Sequential(nn.LayerNorm(128), nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))
        for _ in range(16)
    ]
    inputs = torch.randn(8192, 128)
    # Its first call imports much, which is no part of a step's memory.
    checkpoint(torch.sin, torch.ones(1, requires_grad=True), use_reentrant=False)
    before = peak_kibibytes()

    def step() -> None:
        x = inputs
        for block in blocks:
            x = x + (checkpoint(block, x, use_reentrant=False) if recomputes else block(x))
        torch.autograd.backward(x.square().mean())

    seconds = median_seconds(steps, step)
    print(peak_kibibytes() - before, end=" ")
    gradient = next(blocks[0].parameters()).grad
    assert gradient is not None
    return seconds, gradient.norm().item()


def main() -> None:
    work, number = sys.argv[1], int(sys.argv[2])
    if ON_GPU:
        torch.cuda.set_device(DEVICE)
    dist.init_process_group("nccl" if ON_GPU else "gloo")
    torch.manual_seed(0)
    if work == "all-reduce":
        result = time_all_reduce(number, int(sys.argv[3]))
    elif work == "blocks":
        result = time_blocks(number, sys.argv[-1] == "recompute")
    else:
        result = time_steps(work == "cnn", number, sys.argv[-1] == "channels-last")
    if dist.get_rank() == 0:
        print(*result, flush=True)
    dist.barrier()
    # PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
