"""Which samples make up each batch of a rank, and where in its epochs a loader is."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from inspan._images.library import library

# A script may ask for a loader's length before it joins the other ranks, and Horovod never tells
# torch.distributed.
_RANK_VARIABLES = (
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
)
# A script that takes more in a row gets all its batches that way, so they have to differ.
_MOST_LOOKS = 8


def find_ranks() -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for rank, size in _RANK_VARIABLES:
        if os.environ.get(rank, "").isdigit() and os.environ.get(size, "").isdigit():
            return int(os.environ[rank]), int(os.environ[size])
    return 0, 1


@dataclass(frozen=True)
class Shard:
    """One rank's part of each epoch, as positions in the epoch's order of the samples."""

    samples: int
    batch_size: int
    rank: int
    ranks: int
    drop_last: bool
    is_evaluation: bool

    @property
    def size(self) -> int:
        if self.is_evaluation:
            return self.samples // self.ranks + (self.rank < self.samples % self.ranks)
        return -(-self.samples // self.ranks)

    @property
    def steps(self) -> int:
        """The same on all ranks, unless a rank has too few samples to evaluate."""
        most = -(-self.samples // self.ranks)
        if self.drop_last:
            return most // self.batch_size
        return min(-(-most // self.batch_size), self.size)

    def positions(self, step: int) -> range:
        """In training they can pass the last sample, and then stand for the first ones again."""
        if self.is_evaluation:
            first = self.samples // self.ranks * self.rank + min(
                self.rank, self.samples % self.ranks
            )
            # Each batch leaves a sample for each of the batches after it.
            start, end = (
                min(at * self.batch_size, self.size - (self.steps - at)) for at in (step, step + 1)
            )
            return range(first + start, first + end)
        count = min(self.batch_size, self.size - step * self.batch_size)
        start = step * self.batch_size * self.ranks + self.rank * count
        return range(start, start + count)


class Sampler:
    """What a loader's `sampler` is. It has the `set_epoch` and `len` of a DistributedSampler."""

    def __init__(
        self,
        samples: int,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        seed: int,
        ranks: tuple[int, int] | None,
    ) -> None:
        self._samples, self._batch_size, self._ranks = samples, batch_size, ranks
        self._shuffle, self._drop_last, self.seed = shuffle, drop_last, seed
        # Of the batch after the last one that was given.
        self.epoch, self._step = 0, 0
        # Where the next loop starts, if that is not the start of the next epoch.
        self._restart: tuple[int, int] | None = None
        self._looks = 0
        self._orders: dict[int, bytearray] = {}

    def shard(self) -> Shard:
        rank, ranks = self._ranks or find_ranks()
        is_evaluation = not self._shuffle and not self._drop_last
        return Shard(self._samples, self._batch_size, rank, ranks, self._drop_last, is_evaluation)

    def __len__(self) -> int:
        return self.shard().size

    def set_epoch(self, epoch: int) -> None:
        """The next loop gives that epoch, or the rest of it after `load_state_dict`."""
        if self._restart is None or self._restart[0] != epoch:
            self.epoch, self._step, self._restart = int(epoch), 0, None

    def indices(self, shard: Shard, epoch: int, step: int) -> list[int]:
        order = self._order(epoch)
        return [order[at % self._samples] for at in shard.positions(step)]

    def _order(self, epoch: int) -> range | memoryview:
        if not self._shuffle:
            return range(self._samples)
        if epoch not in self._orders:
            order = bytearray(8 * self._samples)
            address = (ctypes.c_char * len(order)).from_buffer(order)
            library().inspan_shuffle(address, self._samples, self.seed, epoch)
            self._orders = {key: self._orders[key] for key in self._orders if key == epoch - 1}
            self._orders[epoch] = order
        return memoryview(self._orders[epoch]).cast("q")

    def start_loop(self) -> tuple[int, int]:
        """The epoch and the step at which a loop starts."""
        # A loop that was left early has used up its epoch.
        self.epoch, self._step = self._restart or (self.epoch + (self._step > 0), 0)
        self._restart = None
        return self.epoch, self._step

    def note_given(self, shard: Shard, epoch: int, step: int, is_first: bool) -> None:
        self.epoch, self._step = (epoch, step + 1) if step + 1 < shard.steps else (epoch + 1, 0)
        # A look at a first batch, such as rank 0 takes to plot it, must not put that rank an epoch
        # ahead of the others or lose a resumed place.
        may_be_look = is_first and (shard.ranks > 1 or step > 0) and step + 1 < shard.steps
        self._looks = self._looks + may_be_look if is_first else 0
        self._restart = (epoch, step) if may_be_look and self._looks <= _MOST_LOOKS else None

    def note_left(self) -> None:
        """A loop has been left before its end."""
        if self._looks and self._restart:
            self.epoch, self._step = self._restart

    def _settings(self) -> dict[str, int]:
        return {
            "samples": self._samples,
            "seed": self.seed,
            "shuffle": self._shuffle,
            "drop_last": self._drop_last,
        }

    def state_dict(self) -> dict[str, int]:
        global_batch = self._batch_size * self.shard().ranks
        place = {"epoch": self.epoch, "step": self._step, "global_batch_size": global_batch}
        return {"format": 1, **place, **self._settings()}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        if state.get("format") != 1:
            raise ValueError("this state is not an ImageLoader's, or is from a newer Inspan")
        shard, settings = self.shard(), self._settings()
        step = 0 if shard.is_evaluation else state["step"]
        if step > 0:
            settings["global_batch_size"] = self._batch_size * shard.ranks
        for name, value in settings.items():
            if state[name] != value:
                raise ValueError(f"cannot resume: {name} was {state[name]}, and is now {value}")
        self.epoch, self._step = self._restart = state["epoch"], step
        self._looks = 0


def places_from(shard: Shard, epoch: int, step: int) -> Iterator[tuple[int, int]]:
    """In training they go on into the next epoch, so that no epoch starts with a wait."""
    for later in range(epoch, epoch + (1 if shard.is_evaluation else 2)):
        for at in range(step if later == epoch else 0, shard.steps):
            yield later, at
