"""PyTorch jobs on CPUs, each healthy or written with one fault. They train until they are ended.

usage: diagnosis_jobs.py NAME

Each rank writes its process id to ready.RANK in the working folder after its first step.
"""

import itertools
import mmap
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

RANK = int(os.environ.get("RANK", "0"))
WIDTH = 512
BATCH = 64
Batches = Iterable[Tensor]
Hook = Callable[[int, nn.Module, Tensor], object]


class Samples(Dataset[Tensor]):
    def __init__(self, cost: Callable[[], object] = int, count: int = 1 << 20) -> None:
        self.cost, self.count = cost, count
        self.table = torch.randn(256, WIDTH)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Tensor:
        self.cost()
        return self.table[index % 256]


def decode() -> int:
    return sum(i * i for i in range(20_000))


def read_from_slow_server() -> None:
    with Path("data.bin").open("rb") as file:
        time.sleep(0.004)
        file.read(4096)


def read_past_the_cache() -> None:
    file = os.open("data.bin", os.O_RDONLY | os.O_DIRECT)
    with mmap.mmap(-1, 1 << 20) as buffer:
        for _ in range(4):
            os.preadv(file, [buffer], int(torch.randint(31, ())) << 20)
    os.close(file)


def loader(cost: Callable[[], object] = int, count: int = 1 << 20, **options: Any) -> Batches:
    if cost in (read_from_slow_server, read_past_the_cache):
        Path("data.bin").write_bytes(os.urandom(32 << 20))
    return DataLoader(Samples(cost, count), batch_size=BATCH, **options)


def fixed_batch(rows: int = BATCH) -> Batches:
    return itertools.repeat(torch.randn(rows, WIDTH))


def network() -> nn.Module:
    layers = [nn.Linear(WIDTH, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(1024, WIDTH))


def epochs_of(batches: Batches) -> Iterator[Tensor]:
    while True:
        yield from batches


def announce() -> None:
    Path(f"draft.{RANK}").write_text(str(os.getpid()))
    Path(f"draft.{RANK}").rename(f"ready.{RANK}")


def train(batches: Batches, after_step: Hook | None = None, model: nn.Module | None = None) -> None:
    model = network() if model is None else model
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for step, batch in enumerate(epochs_of(batches)):
        loss = (model(batch) - batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 0:
            announce()
        if after_step:
            after_step(step, model, loss)


def every(steps: int, action: Callable[[nn.Module], object]) -> Hook:
    """On rank 0, while any others wait."""

    def hook(step: int, model: nn.Module, _loss: Tensor) -> None:
        if step % steps == steps - 1 and RANK == 0:
            action(getattr(model, "module", model))

    return hook


def evaluate(model: nn.Module) -> None:
    outputs, end = [], time.monotonic() + 1
    with torch.no_grad():
        while time.monotonic() < end:
            outputs.append(model(torch.randn(BATCH, WIDTH)))


def save(model: nn.Module) -> None:
    with Path("checkpoint.pt").open("wb") as file:
        torch.save([model.state_dict(), torch.zeros(25_000_000)], file)
        file.flush()
        os.fsync(file.fileno())


def start_up() -> None:
    """Asked about while it reads its data into memory."""
    announce()
    table = [torch.randn(4096, WIDTH) for _ in range(80)]
    train(itertools.cycle(rows[:BATCH] for rows in table))


def sum_of_losses(model: nn.Module) -> None:
    total = torch.zeros(())

    def add(_step: int, _model: nn.Module, loss: Tensor) -> None:
        nonlocal total
        total += loss

    train(fixed_batch(), add, model)


def evaluation_with_graphs() -> None:
    model, total = network(), torch.zeros(())
    announce()
    for batch in fixed_batch(8):
        total += model(batch).square().mean()


def with_threads(count: int) -> None:
    torch.set_num_threads(count)
    train(fixed_batch(256))


def hang(step: int, _model: nn.Module, _loss: Tensor) -> None:
    if step == 1 and int(os.environ.get("WORLD_SIZE", "1")) - 1 == RANK:
        threading.Event().wait()


CALLS = itertools.count()


def hang_later() -> None:
    if next(CALLS) == 2 * BATCH:
        threading.Event().wait()


def lag(delay: Callable[[], object]) -> Hook:
    return lambda *_: delay() if RANK == 1 else None


class Branches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Linear(4, 4) for _ in range(WIDTH // 4))

    def forward(self, batch: Tensor) -> Tensor:
        pieces = zip(self.branches, batch.split(4, dim=1), strict=True)  # type: ignore[no-untyped-call]
        return torch.cat([branch(piece) for branch, piece in pieces], dim=1)


JOBS: dict[str, Callable[[], None]] = {
    "plain": lambda: train(fixed_batch()),
    "no-workers": lambda: train(loader()),
    "workers": lambda: train(loader(num_workers=2)),
    "short-epochs": lambda: train(loader(count=100 * BATCH, num_workers=1)),
    "evaluation": lambda: train(loader(num_workers=1), every(150, evaluate)),
    "checkpoints": lambda: train(loader(num_workers=1), every(150, save)),
    "pauses": lambda: train(fixed_batch(), every(150, lambda _: time.sleep(1))),
    "start-up": start_up,
    "slow-decoding": lambda: train(loader(decode, num_workers=1)),
    "slow-decoding-2": lambda: train(loader(decode, num_workers=2)),
    "slow-decoding-forkserver": lambda: train(
        loader(decode, num_workers=1, multiprocessing_context="forkserver")
    ),
    "slow-decoding-no-workers": lambda: train(loader(decode)),
    "slow-server": lambda: train(loader(read_from_slow_server, num_workers=2)),
    "slow-server-no-workers": lambda: train(loader(read_from_slow_server)),
    "slow-disk": lambda: train(loader(read_past_the_cache, num_workers=1)),
    "many-threads": lambda: with_threads(32 * len(os.sched_getaffinity(0))),
    "twice-the-threads": lambda: with_threads(2 * len(os.sched_getaffinity(0))),
    "sum-of-losses": lambda: sum_of_losses(network()),
    "sum-of-losses-quick-steps": lambda: sum_of_losses(nn.Linear(WIDTH, WIDTH)),
    "evaluation-with-graphs": evaluation_with_graphs,
    "hang": lambda: train(fixed_batch(), hang),
    "hung-worker": lambda: train(loader(hang_later, num_workers=1)),
    "busy-rank": lambda: train(fixed_batch(), lag(lambda: [decode() for _ in range(60)])),
    "sleepy-rank": lambda: train(fixed_batch(), lag(lambda: time.sleep(0.06))),
    "branches": lambda: train(fixed_batch(2), model=Branches()),
}

if __name__ == "__main__":
    JOBS[sys.argv[1]]()
