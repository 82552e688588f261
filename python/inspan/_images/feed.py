"""Keeps the next batches of a loader under way."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from inspan._images.copier import Copier, Delivery
from inspan._images.drawer import Blocks, Drawer, Order
from inspan._images.image_set import ImageSet
from inspan._images.library import ImageError, library
from inspan._images.sampler import Sampler, Shard, places_from


def _default_threads(ranks: int) -> int:
    cores = int(library().inspan_cores_of_rank())
    # Ranks that a script starts itself, as with mp.spawn, are not told their share.
    if ranks > 1 and cores == os.cpu_count():
        cores //= min(ranks, torch.cuda.device_count() or ranks)
    return max(min(cores, 32), 1)


class Feed:
    """All of a loader that belongs to one process."""

    def __init__(self, images: ImageSet, sampler: Sampler, options: Mapping[str, Any]) -> None:
        self._sampler, self._options = sampler, options
        self._dtype = torch.float32 if options["dtype"] is None else options["dtype"]
        if self._dtype not in (torch.float32, torch.uint8):
            raise ValueError(f"dtype must be torch.float32 or torch.uint8 (got {self._dtype!r})")
        self._device = torch.device("cpu" if options["device"] is None else options["device"])
        as_bytes = self._dtype == torch.uint8 or self._device.type != "cpu"
        size = options["batch_size"] * 3 * options["size"] ** 2 * (1 if as_bytes else 4)
        blocks = None if self._device.type == "cuda" else Blocks(size, options["prefetch"] + 2)
        native = {**options, "dtype": None, "device": None, "as_bytes": as_bytes}
        self.drawer = Drawer(images, native, blocks)
        # It is made at the first batch, by which time the script has chosen its GPU.
        self._copier: Copier | None = None
        self._ahead: dict[tuple[Shard, int, int], Order | Delivery | ImageError] = {}

    def take(self, shard: Shard, epoch: int, step: int) -> Delivery:
        # A batch that is prepared during validation may be trained on.
        with torch.inference_mode(False):
            places = itertools.islice(
                places_from(shard, epoch, step), self._options["prefetch"] + 1
            )
            keys = [(shard, *place) for place in places]
            self._ahead = {key: self._ahead[key] for key in keys if key in self._ahead}
            for key in keys:
                if key not in self._ahead:
                    self._ahead[key] = self._order(self._sampler.indices(*key), key[1])
            batch = self._deliver(self._ahead.pop(keys[0]))
            # The other ranks wait for this one's step, and drop_last promises full batches.
            least = (
                shard.batch_size if shard.drop_last else shard.ranks > 1 and not shard.is_evaluation
            )
            if len(batch.labels) < least:
                batch = self._fill(
                    batch, self._sampler.indices(shard, epoch, step), shard.samples, epoch
                )
            if self._copier and len(keys) > 1:
                self._send_early(keys[1])
            return batch

    def _order(self, indices: Sequence[int], epoch: int) -> Order:
        if not self.drawer.has_threads:
            self.drawer.start(
                self._options["threads"] or _default_threads(self._sampler.shard().ranks)
            )
        # Pinning opens the current GPU, which is GPU 0 in a script that has not chosen one.
        is_gpu = self._device.type == "cuda"
        with torch.cuda.device(self._device) if is_gpu else contextlib.nullcontext():
            return Order(self.drawer, indices, self._sampler.seed, epoch)

    def _deliver(self, order: Order | Delivery | ImageError) -> Delivery:
        if isinstance(order, ImageError):
            raise order
        if isinstance(order, Delivery):
            return order
        images, labels = order.collect()
        batch = Delivery(images, labels, len(labels) < order.size)
        if self._device.type == "cpu":
            return batch
        if self._copier is None:
            mean, std = self._options["mean"], self._options["std"]
            self._copier = Copier(self._device, mean, std, self._dtype)
        return self._copier.send(batch)

    def _send_early(self, key: tuple[Shard, int, int]) -> None:
        order = self._ahead[key]
        if isinstance(order, Order) and order.is_ready():
            del self._ahead[key]
            try:
                self._ahead[key] = self._deliver(order)
            except ImageError as error:
                self._ahead[key] = error

    def _fill(self, batch: Delivery, indices: Sequence[int], samples: int, epoch: int) -> Delivery:
        """With the files that follow its first one in the list."""
        parts, start, last_found = [batch.accept()], indices[0] + 1, indices[0] + 1
        while missing := len(indices) - sum(len(labels) for _, labels in parts):
            if start - last_found >= samples:
                raise self.nothing_usable()
            order = self._order([index % samples for index in range(start, start + missing)], epoch)
            start += missing
            if len((part := self._deliver(order)).labels) > 0:
                parts.append(part.accept())
                last_found = start
        images, labels = (torch.cat(tensors) for tensors in zip(*parts))
        layout = torch.channels_last if self._options["channels_last"] else torch.contiguous_format
        return Delivery(images.contiguous(memory_format=layout), labels, is_short=True)

    def nothing_usable(self) -> ImageError:
        path, reason = next(iter(self.drawer.skipped().items()))
        return ImageError(f"none of the images is usable; {path} was skipped, as {reason}")
