"""The image loader on one core, and listing a large folder, beside torchvision's ImageFolder."""

import math
import os
import random
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from benchmarks.report import Settings, check, compare

OURS = ["inspan-bench-images"]
PEER = [sys.executable, str(Path(__file__).with_name("images_peer.py"))]
CLASSES, FILES_A_CLASS = 1000, 1300


def measure(command: list[str]) -> list[float]:
    """The numbers that it prints."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
    done = subprocess.run(pinned, capture_output=True, text=True, check=False)
    check(done.returncode == 0, f"{command} works; it said {done.stderr}")
    return [float(word) for word in done.stdout.split()]


def race_loaders(title: str, folder: Path, epochs: int, with_cache: bool = False) -> None:
    means: list[float] = []

    def contender(program: list[str], work: str) -> Callable[[int], float]:
        def seconds_an_image(_round: int) -> float:
            seconds, mean = measure([*program, work, str(folder), str(epochs)])
            means.append(mean)
            check(math.isclose(mean, means[0], abs_tol=0.15), f"the mean values {means} agree")
            return seconds

        return seconds_an_image

    print(title, flush=True)
    contenders = {"  Inspan": contender(OURS, "load"), "  torchvision": contender(PEER, "load")}
    if with_cache:
        contenders["  Inspan, from its cache"] = contender(OURS, "load-cached")
    compare(contenders, 3, "an image")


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
    for name, program in {"Inspan": OURS, "torchvision": PEER}.items():
        seconds, count, kibibytes = measure([*program, "list", str(root)])
        check(count == CLASSES * FILES_A_CLASS, f"{name} finds every file")
        print(f"  {name:<32}{seconds:>8.2f} s {kibibytes * 1024e-6:>6.0f} MB at the peak")


def run(settings: Settings) -> None:
    flowers = settings.data_files("flowers/train/*/*.jpg")
    race_loaders("The flowers", flowers[0].parents[1], 5, with_cache=True)
    landscapes = settings.scratch / "landscapes/all"
    landscapes.mkdir(parents=True)
    for number, file in enumerate(settings.data_files("odd-images/exif-orientation/*.jpg") * 7):
        shutil.copy(file, landscapes / f"{number}.jpg")
    race_loaders("Photos of 2 megapixels", landscapes.parent, 3)
    write_mosaics(flowers, settings.scratch / "mosaics/all")
    race_loaders("Mosaics of 12 megapixels", settings.scratch / "mosaics", 3)
    race_listings(settings.scratch / "imagenet")
