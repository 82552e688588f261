"""What `inspan train images` reaches on the flowers and on Fashion-MNIST, on 2 CPU ranks."""

import gzip
import json
import subprocess
import time
from pathlib import Path

from PIL import Image

from benchmarks.report import MissingDataError, Settings, check
from benchmarks.training.ranks import rank_environment

FASHION = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28


def train(settings: Settings, title: str, folder: Path, options: str) -> float:
    out = settings.scratch / title
    command = f"inspan train images {folder} --cpu --nproc-per-node 2 --out {out} {options}"
    start = time.perf_counter()
    subprocess.run(command.split(), env=rank_environment(settings), check=True)
    accuracy = float(json.loads((out / "metrics.json").read_text())["val_accuracy"])
    print(f"{title}: accuracy {accuracy:.4f} in {time.perf_counter() - start:.0f} s", flush=True)
    return accuracy


def accuracy_in_timm(out: Path, folder: Path) -> float:
    import timm
    import torch
    from timm.data.config import resolve_data_config
    from timm.data.transforms_factory import create_transform
    from torchvision.datasets import ImageFolder

    model = timm.create_model(f"local-dir:{out}", pretrained=True).eval()
    config = resolve_data_config(model=model)  # type: ignore[no-untyped-call]
    images = ImageFolder(folder, create_transform(**config))
    with torch.no_grad():
        right = sum(int(model(image[None]).argmax()) == label for image, label in images)
    return float(right / len(images))


def write_fashion(root: Path) -> None:
    for part, prefix in {"train": "train", "val": "t10k"}.items():
        labels = gzip.decompress((FASHION / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[8:]
        pixels = gzip.decompress((FASHION / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[16:]
        for label in set(labels):
            (root / part / str(label)).mkdir(parents=True)
        for number, label in enumerate(labels):
            start = number * SIDE**2
            image = Image.frombytes("L", (SIDE, SIDE), pixels[start : start + SIDE**2])
            image.save(root / part / str(label) / f"{number}.png")


def run(settings: Settings) -> None:
    flowers = settings.data_files("flowers")[0]
    logged = train(settings, "flowers", flowers, "--weights timm/resnet18.a1_in1k")
    theirs = accuracy_in_timm(settings.scratch / "flowers", flowers / "val")
    print(f"flowers: accuracy {theirs:.4f} with timm's loader and model", flush=True)
    check(abs(logged - theirs) < 0.007, "timm differs by one image at most")
    if not FASHION.exists():
        raise MissingDataError("Fashion-MNIST needs Debian's package dataset-fashion-mnist")
    write_fashion(settings.scratch / "clothes")
    options = f"--model cnn --size {SIDE} --augment none --epochs 2"
    train(settings, "Fashion-MNIST", settings.scratch / "clothes", options)
