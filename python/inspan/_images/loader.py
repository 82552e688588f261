"""The loader as scripts see it."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from inspan._images.image_set import ImageSet, Source
from inspan._images.sampler import Sampler

if TYPE_CHECKING:
    import torch

    from inspan._images.feed import Feed

_MOST_NAMED = 100


def _whole(name: str, value: Any, least: int, most: int = 2**31 - 1) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be one whole number (got {value!r})")
    if not least <= operator.index(value) <= most:
        raise ValueError(f"{name} must be from {least} to {most} (got {value})")
    return operator.index(value)


def _real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number (got {value!r})")
    return float(value)


def _colours(name: str, values: Sequence[float]) -> list[float]:
    if not hasattr(values, "__len__") or len(values) != 3:
        raise ValueError(f"{name} needs three numbers, for red, green and blue (got {values!r})")
    return [_real(name, value) for value in values]


def _given_ranks(rank: int | None, world_size: int | None) -> tuple[int, int] | None:
    if rank is None and world_size is None:
        return None
    if world_size is None or (rank is None and world_size != 1):
        raise ValueError("rank and world_size go together, unless world_size is 1")
    world_size = _whole("world_size", world_size, 1)
    return _whole("rank", rank or 0, 0, world_size - 1), world_size


class ImageLoader:
    """Gives batches of `(images, labels)` from image files, on threads that do not hold the GIL.

    It replaces ImageFolder, its transforms, DistributedSampler and DataLoader.

    Args:
        folder: A folder with a subfolder for each class, or pairs of a path and a label.
        batch_size: The samples in each batch of this rank.
        size: The side of each image, in pixels.
        augment: "crop" for random resized crops with random flips, "flip" for the centre with
            random flips, and "none" for the centre.
        shuffle: By default, true unless `augment` is "none". Without it and without `drop_last`,
            the ranks together give each sample exactly once, as evaluation needs.
        drop_last: Give only full batches.
        seed: Decides the order and the augmentation. Every rank needs the same one.
        classes: The names that labels stand for. Pass the training loader's for validation.
        device: Batches go there as bytes, ahead of time, and are normalised there.
        dtype: torch.float32 for normalised values, or torch.uint8 for bytes from 0 to 255.
        channels_last: Store batches in that memory format.
        mean, std: The normalisation, for values from 0 to 1.
        crop_fraction: The fraction of the shorter side that the centre crop covers.
        min_crop: The smallest fraction of the area that a random crop covers.
        cache: Bytes of memory for files and decoded images, as a number or such as "8G".
        threads: By default, this rank's share of the cores, up to 32.
        prefetch: How many batches are loaded ahead.
        strict: Raise ImageError at a file that is no usable image, instead of leaving it out.
        max_pixels: A larger image is not usable.
        rank, world_size: By default those of torch.distributed, or else of the launcher.
    """

    # Lightning reads this from any loader that has a `sampler`.
    batch_sampler = None

    def __init__(
        self,
        folder: Source,
        batch_size: int,
        size: int = 224,
        augment: str = "crop",
        *,
        shuffle: bool | None = None,
        drop_last: bool = False,
        seed: int = 0,
        classes: Sequence[str] | None = None,
        device: torch.device | str | int | None = None,
        dtype: torch.dtype | None = None,
        channels_last: bool = False,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
        crop_fraction: float = 0.875,
        min_crop: float = 0.08,
        cache: int | str = 0,
        threads: int | None = None,
        prefetch: int = 2,
        strict: bool = False,
        max_pixels: int = 128_000_000,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self._options: dict[str, Any] = {
            "batch_size": _whole("batch_size", batch_size, 1),
            "drop_last": bool(drop_last),
            "size": _whole("size", size, 1),
            "augment": str(augment) if augment is not None else "none",
            "device": device,
            "dtype": dtype,
            "channels_last": bool(channels_last),
            "mean": _colours("mean", mean),
            "std": _colours("std", std),
            "crop_fraction": _real("crop_fraction", crop_fraction),
            "min_crop": _real("min_crop", min_crop),
            "cache": cache if isinstance(cache, str) else _cache_size(cache or 0),
            "threads": None if threads is None else _whole("threads", threads, 1, 1024),
            "prefetch": _whole("prefetch", prefetch, 0, 1024),
            "strict": bool(strict),
            "max_pixels": _whole("max_pixels", max_pixels, 1, 2**63 - 1),
        }
        ranks, seed = _given_ranks(rank, world_size), _whole("seed", seed, 0, 2**64 - 1)
        self.dataset = ImageSet(folder, classes)
        self.classes = self.dataset.classes
        shuffle = self._options["augment"] != "none" if shuffle is None else bool(shuffle)
        self.sampler = Sampler(
            len(self.dataset), self.batch_size, shuffle, self.drop_last, seed, ranks
        )
        self._own_feed: Feed | None = None
        self._named: set[str] = set()
        self._warn_of_skips()
        names = {name.lower() for name in self.classes}
        if len(names) <= 4 and "train" in names and names & {"val", "valid", "validation", "test"}:
            problem = f"the classes {self.classes} look like parts of a data set"
            warnings.warn(f"{problem}; pass the folder of one part", stacklevel=2)

    @property
    def batch_size(self) -> int:
        return int(self._options["batch_size"])

    @property
    def drop_last(self) -> bool:
        return bool(self._options["drop_last"])

    @property
    def _feed(self) -> Feed:
        # PyTorch is needed only from here on.
        from inspan._images.feed import Feed

        if self._own_feed is None or self._own_feed.drawer.handle.is_inherited:
            self._own_feed = Feed(self.dataset, self.sampler, self._options)
        return self._own_feed

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_own_feed": None}

    def __len__(self) -> int:
        """The batches in one epoch of this rank."""
        return self.sampler.shard().steps

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        shard = self.sampler.shard()
        if self.drop_last and shard.steps == 0:
            raise ValueError(
                f"drop_last leaves no batch: this rank has {shard.size} samples, "
                f"and batch_size is {self.batch_size}"
            )
        epoch, first = self.sampler.start_loop()
        has_given = False
        for step in range(first, shard.steps):
            batch = self._feed.take(shard, epoch, step)
            self.sampler.note_given(shard, epoch, step, is_first=not has_given)
            if batch.is_short:
                self._warn_of_skips()
            if len(batch.labels) > 0:
                has_given = True
                try:
                    yield batch.accept()
                except GeneratorExit:
                    if step == first:
                        self.sampler.note_left()
                    raise
            del batch
        if not has_given and first == 0 and shard.ranks == 1:
            raise self._feed.nothing_usable()

    @property
    def skipped(self) -> dict[str, str]:
        """The files that this process has left out so far, each with the reason."""
        return self._feed.drawer.skipped()

    def _warn_of_skips(self) -> None:
        if len(self._named) > _MOST_NAMED:
            return
        for path, reason in self.skipped.items():
            if path in self._named:
                continue
            self._named.add(path)
            if len(self._named) > _MOST_NAMED:
                warnings.warn("more files are skipped, which loader.skipped names", stacklevel=3)
                return
            warnings.warn(f"skipped {path!r}: {reason}", stacklevel=3)

    def set_epoch(self, epoch: int) -> None:
        """Make the next loop give that epoch. Without it, each loop gives the next one."""
        self.sampler.set_epoch(epoch)

    def state_dict(self) -> dict[str, int]:
        """The place after the last batch that was given. It is the same on every rank."""
        return self.sampler.state_dict()

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Make the next loop go on from that place, with the very same batches."""
        self.sampler.load_state_dict(state)


def _cache_size(size: float) -> str:
    """As the library reads it. People write 8e9 too."""
    if size < 0 or 0 < size < 4096:
        raise ValueError(f'cache takes a number of bytes or a size such as "8G" (got {size!r})')
    return f"{size / 2**20:.9f}M"
