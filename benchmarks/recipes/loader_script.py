"""A training script as people write it, whose small model leaves the loader as its bottleneck.

usage: loader_script.py (inspan | torchvision) FOLDER

It prints the median seconds of an epoch after the first, and the last epoch's loss.
"""

import os
import statistics
import sys
import time
from collections.abc import Iterable

import inspan
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

from benchmarks.recipes.images_peer import TRAINING


def main() -> None:
    kind, folder = sys.argv[1:]
    torch.manual_seed(0)
    loader: Iterable[tuple[torch.Tensor, torch.Tensor]]
    if kind == "inspan":
        loader = inspan.ImageLoader(folder, 32)
    else:
        workers = len(os.sched_getaffinity(0))
        loader = DataLoader(ImageFolder(folder, TRAINING), 32, shuffle=True, num_workers=workers)
    # A GPU would leave the cores to the loader, so this model takes little of them too.
    model = nn.Sequential(
        nn.AvgPool2d(1, 14),
        nn.Conv2d(3, 16, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 5),
    )
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    times = []
    for _ in range(6):
        start, losses = time.perf_counter(), []
        for images, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            torch.autograd.backward(loss)
            optimizer.step()
            losses.append(loss.item())
        times.append(time.perf_counter() - start)
    print(statistics.median(times[1:]), statistics.mean(losses))


if __name__ == "__main__":
    main()
