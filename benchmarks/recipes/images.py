"""inspan.ImageLoader on one core and on two, beside torchvision, DALI and SPDL."""

import math
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from inspan._toolchain import fetch
from PIL import Image

from benchmarks.report import Settings, check, compare

CLASSES, FILES_A_CLASS = 1000, 1300
PEERS = ["torchvision v2", "DALI", "SPDL"]
# By default malloc gives large blocks back to the system, and the peers would fault them in again.
KEPT_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}
LISTING = """
import sys, time, inspan, torch, torchvision
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
before, start = peak(), time.perf_counter()
if sys.argv[1] == "Inspan":
    loader = inspan.ImageLoader(sys.argv[2], 1)
    images = loader.dataset
    loader.sampler.indices(loader.sampler.shard(), 0, 0)
else:
    images = torchvision.datasets.ImageFolder(sys.argv[2])
    next(iter(torch.utils.data.DistributedSampler(images, 1, 0)))
print(time.perf_counter() - start, len(images), peak() - before)
"""


def measure(words: Sequence[object], cores: int, environment: Mapping[str, str]) -> list[float]:
    """The numbers that Python prints with those arguments."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", allowed, sys.executable, *map(str, words)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    check(done.returncode == 0, f"{command} works; it said {done.stderr}")
    return [float(word) for word in done.stdout.split()]


def race_loaders(title: str, folder: Path, epochs: int, entries: Sequence[tuple[str, int]]) -> None:
    """Each entry is a loader and a number of cores."""
    answers: list[list[float]] = []

    def contender(name: str, cores: int) -> Callable[[int], float]:
        environment = os.environ | ({} if name.startswith("Inspan") else KEPT_MEMORY)
        if name == "SPDL":
            environment["LD_LIBRARY_PATH"] = str(fetch("ffmpeg", ["ffmpeg=8"]) / "lib")

        def seconds_an_image(_round: int) -> float:
            words = ["-m", "benchmarks.recipes.loaders", name, folder, cores, epochs]
            seconds, *moments = measure(words, cores, environment)
            answers.append(moments)
            agree = all(
                math.isclose(*pair, abs_tol=0.2) for pair in zip(moments, answers[0], strict=True)
            )
            check(agree, f"the means and deviations {answers} agree")
            return seconds

        return seconds_an_image

    print(title, flush=True)
    compare(
        {
            f"  {name}, {cores} core{'s' * (cores > 1)}": contender(name, cores)
            for name, cores in entries
        },
        3,
        "an image",
    )


def race_scripts(folder: Path) -> None:
    def contender(kind: str) -> Callable[[int], float]:
        def seconds_an_epoch(_round: int) -> float:
            # As under inspan run or torchrun.
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            seconds, loss = measure(
                ["-m", "benchmarks.recipes.loader_script", kind, folder], 2, environment
            )
            check(loss < 1.45, f"the script learns with {kind}, but its loss is {loss}")
            return seconds

        return seconds_an_epoch

    print("A script that is bound by its loader, on 2 cores", flush=True)
    compare({f"  {kind}": contender(kind) for kind in ("inspan", "torchvision")}, 3, "an epoch")


def write_mosaics(flowers: list[Path], folder: Path) -> None:
    """12 megapixels each, with the detail of downscaled photos, which is more than a camera's."""
    folder.mkdir(parents=True)
    dice = random.Random(0)
    for number in range(16):
        mosaic = Image.new("RGB", (4000, 3000))
        for tile in range(8 * 9):
            with Image.open(dice.choice(flowers)) as flower:
                mosaic.paste(flower.resize((500, 334)), (tile % 8 * 500, tile // 8 * 334))
        mosaic.save(folder / f"{number}.jpg", quality=90)


def race_listings(root: Path) -> None:
    for label in range(CLASSES):
        folder = root / f"n{label:08}"
        folder.mkdir(parents=True)
        first = folder / f"{folder.name}_10000.JPEG"
        first.touch()
        for number in range(1, FILES_A_CLASS):
            os.link(first, f"{folder}/{folder.name}_{10_000 + number}.JPEG")
    print(f"Listing and shuffling {CLASSES * FILES_A_CLASS:,} files", flush=True)
    for name in ("Inspan", "torchvision"):
        seconds, count, kibibytes = measure(["-c", LISTING, name, root], 1, os.environ)
        check(count == CLASSES * FILES_A_CLASS, f"{name} finds every file")
        print(f"  {name:<32}{seconds:>8.2f} s {kibibytes * 1024e-6:>6.0f} MB more at the peak")


def run(settings: Settings) -> None:
    flowers = settings.data_files("flowers/train/*/*.jpg")
    all_cores = range(1, min(len(os.sched_getaffinity(0)), 2) + 1)
    entries = [(name, cores) for cores in all_cores for name in ("Inspan", *PEERS)]
    race_loaders(
        "The flowers",
        flowers[0].parents[1],
        4,
        [*entries, ("Pillow", 1), *(("Inspan, from its cache", cores) for cores in all_cores)],
    )
    race_scripts(flowers[0].parents[1])
    landscapes = settings.scratch / "landscapes/all"
    landscapes.mkdir(parents=True)
    for number, file in enumerate(settings.data_files("odd-images/exif-orientation/*.jpg") * 7):
        shutil.copy(file, landscapes / f"{number}.jpg")
    race_loaders("Photos of 2 megapixels", landscapes.parent, 4, entries)
    write_mosaics(flowers, settings.scratch / "mosaics/all")
    race_loaders("Mosaics of 12 megapixels", settings.scratch / "mosaics", 6, entries)
    race_listings(settings.scratch / "imagenet")
