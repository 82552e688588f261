"""Keeps the next batches of a loader under way."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from inspan._images.copier import Copier, Delivery
from inspan._images.drawer import Blocks, Drawer, Order
from inspan._images.image_set import ImageSet
from inspan._images.library import ImageError
from inspan._images.sampler import Sampler, Shard, places_from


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
        self.drawer = Drawer(images, native, options["threads"], blocks)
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
            if len(batch.labels) == 0 and shard.ranks > 1 and not shard.is_evaluation:
                batch = self._replacement(shard, epoch, step)
            if self._copier and len(keys) > 1:
                self._send_early(keys[1])
            return batch

    def _order(self, indices: Sequence[int], epoch: int) -> Order:
        return self.drawer.order(indices, self._sampler.seed, epoch)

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

    def _replacement(self, shard: Shard, epoch: int, step: int) -> Delivery:
        """The files that follow in the list, since the other ranks wait for this one's step."""
        lost = self._sampler.indices(shard, epoch, step)
        for start in range(lost[0] + 1, lost[0] + 1 + shard.samples, len(lost)):
            indices = [index % shard.samples for index in range(start, start + len(lost))]
            batch = self._deliver(self._order(indices, epoch))
            if len(batch.labels) > 0:
                batch.is_short = True
                return batch
        raise self.nothing_usable()

    def nothing_usable(self) -> ImageError:
        path, reason = next(iter(self.drawer.skipped().items()))
        return ImageError(f"none of the images is usable; {path} was skipped, as {reason}")
