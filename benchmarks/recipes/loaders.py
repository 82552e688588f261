"""Each image loader as a Python script uses it: a random crop to 224, a flip and normalising.

usage: loaders.py NAME FOLDER THREADS EPOCHS

It prints the seconds for an image, and the mean and the deviation of the values. Each peer is set
up in the fastest way that we found.
"""

import math
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

BATCH, SIZE = 32, 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SCALE = 1 / (255 * torch.tensor(DEVIATION).view(3, 1, 1))
OFFSET = -torch.tensor(MEAN).view(3, 1, 1) / torch.tensor(DEVIATION).view(3, 1, 1)
Batches = Iterator[torch.Tensor]


def normalised(images: torch.Tensor) -> torch.Tensor:
    """Of bytes. It is several times faster than ToDtype and Normalize on each image."""
    return images.to(torch.float32, memory_format=torch.contiguous_format).mul_(SCALE).add_(OFFSET)


def endless(loader: Iterable[Any]) -> Batches:
    while True:
        for images, _ in loader:
            yield images


def ours(folder: Path, threads: int, cache: int = 0) -> Batches:
    import inspan

    return endless(inspan.ImageLoader(folder, BATCH, SIZE, threads=threads, cache=cache))


def ours_cached(folder: Path, threads: int) -> Batches:
    return ours(folder, threads, 8 << 30)


def data_loader(images: Any, threads: int) -> Any:
    """One endless epoch, so that its workers never pause between two."""
    order = torch.utils.data.RandomSampler(images, num_samples=10**6)
    workers = 0 if threads == 1 else threads
    return torch.utils.data.DataLoader(images, BATCH, sampler=order, num_workers=workers)


def pillow(folder: Path, threads: int) -> Batches:
    from torchvision.datasets import ImageFolder

    from benchmarks.recipes.images_peer import TRAINING

    return endless(data_loader(ImageFolder(folder, TRAINING), threads))


def torchvision_v2(folder: Path, threads: int) -> Batches:
    from torchvision import datasets, io
    from torchvision.transforms import v2

    def decode(path: str) -> Any:
        return io.decode_jpeg(io.read_file(path), io.ImageReadMode.RGB)

    augment = v2.Compose([v2.RandomResizedCrop(SIZE), v2.RandomHorizontalFlip()])
    images = datasets.ImageFolder(folder, augment, loader=decode)
    return map(normalised, endless(data_loader(images, threads)))


def dali(folder: Path, threads: int) -> Batches:
    from nvidia.dali import Pipeline, fn, types

    pipeline = Pipeline(BATCH, num_threads=threads, device_id=None, seed=0)
    with pipeline:
        files, labels = fn.readers.file(file_root=str(folder), shuffle_after_epoch=True)
        images = fn.decoders.image_random_crop(files, random_area=[0.08, 1], device="cpu")
        images = fn.resize(images, size=[SIZE, SIZE], interp_type=types.INTERP_LINEAR)
        images = fn.crop_mirror_normalize(
            images,
            mean=[255 * value for value in MEAN],
            std=[255 * value for value in DEVIATION],
            mirror=fn.random.coin_flip(),
            dtype=types.FLOAT,
        )
        pipeline.set_outputs(images, labels)
    pipeline.build()
    while True:
        # One by one, since it gives no single tensor without a copy. That spares it the copy.
        yield [from_dlpack(image) for image in pipeline.run()[0]]  # type: ignore[misc]


def random_box(width: int, height: int) -> str:
    """As RandomResizedCrop draws it, for FFmpeg's crop filter."""
    for _ in range(10):
        area, ratio = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        w, h = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
        if w <= width and h <= height:
            return f"{w}:{h}:{random.randint(0, width - w)}:{random.randint(0, height - h)}"
    return f"{min(width, height)}:{min(width, height)}"


def spdl(folder: Path, threads: int) -> Batches:
    from spdl import io
    from spdl.pipeline import PipelineBuilder

    def paths() -> Iterator[str]:
        files = [str(file) for file in folder.glob("*/*")]
        while True:
            yield from random.sample(files, len(files))

    def decode(path: str) -> Any:
        packets = io.demux_image(path)
        box, flip = random_box(packets.width, packets.height), random.choice(["", "hflip,"])
        steps = f"crop={box},scale={SIZE}:{SIZE}:flags=bilinear,{flip}format=rgb24"
        return io.decode_packets(packets, filter_desc=steps)

    def collate(frames: list[Any]) -> torch.Tensor:
        return normalised(io.to_torch(io.convert_frames(frames)).permute(0, 3, 1, 2))

    # Its library aborts if two threads load it at once.
    decode(next(paths()))
    builder = PipelineBuilder().add_source(paths()).pipe(decode, concurrency=threads)
    pipeline = builder.aggregate(BATCH).pipe(collate).add_sink(2).build(num_threads=threads)
    with pipeline.auto_stop():
        yield from pipeline


LOADERS: dict[str, Callable[[Path, int], Batches]] = {
    "Inspan": ours,
    "Inspan, from its cache": ours_cached,
    "torchvision v2": torchvision_v2,
    "DALI": dali,
    "SPDL": spdl,
    "Pillow": pillow,
}


def main() -> None:
    name, folder, threads, epochs = sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:])
    torch.set_num_threads(1)
    batches, size = LOADERS[name](folder, threads), len(list(folder.glob("*/*")))

    def take(count: int) -> int:
        taken = 0
        while taken < count:
            taken += len(next(batches))
        return taken

    values = torch.cat([torch.stack(list(next(batches)))[..., ::4, ::4] for _ in range(6)])
    # Without a pause, since a loader that has run ahead would get those batches for nothing.
    take(max(size * (8 if name.endswith("cache") else 1), 4 * BATCH))
    start = time.perf_counter()
    taken = take(size * epochs)
    while time.perf_counter() - start < 3:
        taken += take(size)
    print(
        (time.perf_counter() - start) / taken, values.mean().item(), values.std().item(), flush=True
    )
    # The peers' workers do not all end cleanly in the middle of an epoch.
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)


if __name__ == "__main__":
    main()
