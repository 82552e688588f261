"""Images for the tests of the image loader and its recipe."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def reference_data(name):
    if "INSPAN_DATA" not in os.environ:
        pytest.skip(f"needs the reference data {name}; set INSPAN_DATA")
    return Path(os.environ["INSPAN_DATA"], name)


def photo(width, height, seed=0, grain=40):
    """Patches of colour, with grain that shows any shift."""
    random = np.random.default_rng(seed)
    patches = Image.fromarray(random.integers(0, 256, (6, 8, 3), dtype=np.uint8))
    smooth = np.asarray(patches.resize((width, height), Image.Resampling.BICUBIC))
    grainy = smooth + random.integers(-grain, grain + 1, smooth.shape)
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8))


def save(image, file, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    image.save(file, **options)
    return file


def write_colours(root, count, names=("blue", "green", "red"), seed=0):
    """Classes that any model learns in a few steps."""
    for name in names:
        for number in range(count):
            image = photo(40 + number, 36, seed=[seed, number, len(name)])
            tinted = Image.blend(image, Image.new("RGB", image.size, name), 0.7)
            save(tinted, root / name / f"{number:02}.{('jpg', 'png', 'webp')[number % 3]}")
    return root


def cut_short(file, fraction=0.9):
    content = file.read_bytes()
    file.write_bytes(content[: int(len(content) * fraction)])


def evaluation_transform(size, resized):
    from torchvision import transforms

    steps = [transforms.Resize(resized), transforms.CenterCrop(size), transforms.ToTensor()]
    return transforms.Compose([*steps, transforms.Normalize(MEAN, DEVIATION)])


def model_bytes(box, out):
    return (box.folder / out / "model.safetensors").read_bytes()
