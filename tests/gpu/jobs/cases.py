"""Jobs that are healthy, or have one fault. usage: cases.py NAME"""

import functools
import itertools
import os
import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WIDE = 4096 if DEVICE == "cuda" else 256


def ready():
    print(f"ready {os.getpid()}", flush=True)


def stepper(width, layers=4):
    model = nn.Sequential(*(nn.Linear(width, width) for _ in range(layers))).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4)

    def step(batch):
        optimizer.zero_grad()
        model(batch.to(DEVICE)).square().mean().backward()
        optimizer.step()

    return step


def train(step, batches, between=lambda: None):
    for number, batch in enumerate(batches):
        step(batch)
        between()
        if number == 3:
            ready()


def large_model():
    train(stepper(WIDE), itertools.repeat(torch.randn(WIDE, WIDE, device=DEVICE)))


def small_model():
    """Narrow layers on many rows keep a GPU busy at little power."""
    rows = 1 << 19 if DEVICE == "cuda" else 1 << 12
    train(stepper(32), itertools.repeat(torch.randn(rows, 32, device=DEVICE)))


class Slow(Dataset):
    def __init__(self, wait):
        self.wait = wait

    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        self.wait()
        return torch.zeros(256)


def slow_decoding():
    train(stepper(256), DataLoader(Slow(lambda: sum(range(200_000))), 32, num_workers=1))


def slow_storage():
    train(stepper(256), DataLoader(Slow(lambda: time.sleep(0.004)), 32, num_workers=1))


def python_between_steps():
    train(stepper(256), itertools.repeat(torch.zeros(32, 256)), lambda: sum(range(500_000)))


def leak():
    kept, first_step = [], functools.cache(time.monotonic)

    def keep_more():
        # 200 MB a second, up to 8 GB.
        start = first_step()
        while len(kept) < 10 * min(time.monotonic() - start, 40):
            kept.append(torch.ones(20 << 20, dtype=torch.uint8, device=DEVICE))

    batches = itertools.repeat(torch.randn(WIDE, WIDE, device=DEVICE))
    train(stepper(WIDE, layers=1), batches, keep_more)


def hang():
    """On a GPU, a kernel spins as NCCL's does while it waits for a peer."""
    stepper(256)(torch.zeros(32, 256))
    ready()
    if DEVICE == "cuda":
        torch.cuda._sleep(120 * 10**9)
        torch.cuda.synchronize()
    time.sleep(600)


def notebook():
    stepper(256)(torch.zeros(32, 256))
    ready()
    time.sleep(600)


def greedy():
    kept = []
    while True:
        # A host would swap or kill before it refuses a reasonable size.
        kept.append(
            torch.empty(1 << (30 if DEVICE == "cuda" else 50), dtype=torch.uint8, device=DEVICE)
        )


if __name__ == "__main__":
    globals()[sys.argv[1]]()
