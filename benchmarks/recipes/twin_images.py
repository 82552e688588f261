"""`inspan train images` in Python: ResNet-18, with Pillow in DataLoader's workers.

usage: twin_images.py FOLDER AMP EPOCHS BATCH_SIZE SIZE

It needs no torchvision, and does less on the host than torchvision's transforms would: it crops
and resizes in one pass, and normalises on the device.
"""

import math
import os
import random
import sys
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler

from benchmarks.recipes.twin_loop import RANKS, Batch, Recipe, fit, own_device


class Photos(Dataset[tuple[Tensor, int]]):
    def __init__(self, root: Path, size: int) -> None:
        self.classes = sorted(root.iterdir())
        self.files = [(f, n) for n, folder in enumerate(self.classes) for f in folder.iterdir()]
        self.size = size

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        file, label = self.files[index]
        with Image.open(file) as whole:
            area = whole.width * whole.height * random.uniform(0.08, 1)
            ratio = math.exp(random.uniform(math.log(3 / 4), math.log(4 / 3)))
            width = min(math.sqrt(area * ratio), whole.width)
            height = min(math.sqrt(area / ratio), whole.height)
            left = random.randint(0, int(whole.width - width))
            top = random.randint(0, int(whole.height - height))
            box = (left, top, left + width, top + height)
            image = whole.resize((self.size, self.size), Image.Resampling.BILINEAR, box)
        if random.random() < 0.5:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8)
        return pixels.view(self.size, self.size, 3), label


def normed(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs)]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            *normed(inputs, outputs, 3, stride), nn.ReLU(inplace=True), *normed(outputs, outputs, 3)
        )
        self.shortcut = nn.Sequential(*(normed(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu_(self.path(x).add_(self.shortcut(x)))


def resnet18(classes: int) -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = [*normed(3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes)]
    model = nn.Sequential(*stem, *map(Block, widths, widths[1:]), *head)
    return nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)


def main() -> None:
    folder, amp = sys.argv[1:3]
    epochs, batch_size, size = map(int, sys.argv[3:])
    device = own_device()
    torch.backends.cudnn.benchmark = True
    photos = Photos(Path(folder, "train"), size)
    # One pass for all epochs, so that the workers never start again.
    loader = DataLoader(
        photos,
        batch_size // RANKS,
        sampler=RandomSampler(photos, num_samples=epochs * len(photos) // RANKS),
        num_workers=min(max(int(os.environ["INSPAN_DEVICE_CORES"]) - 1, 1), 32),
        pin_memory=device.type == "cuda",
    )
    deviation = torch.tensor([0.229, 0.224, 0.225], device=device).view(3, 1, 1)
    offset = -torch.tensor([0.485, 0.456, 0.406], device=device).view(3, 1, 1) / deviation
    scale = 1 / (255 * deviation)

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        images = batch[0].permute(0, 3, 1, 2).mul(scale).add_(offset)
        return nn.functional.cross_entropy(model(images), batch[1])

    recipe = Recipe(amp, epochs, len(photos) // batch_size, lr=1e-3, weight_decay=0.05)
    fit(resnet18(len(photos.classes)), iter(loader), loss_of, recipe)


if __name__ == "__main__":
    main()
