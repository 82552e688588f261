"""torchvision's side of the epoch benchmark: the image recipe as a DDP script."""

import os
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, DistributedSampler
from torchvision import datasets, models, transforms

FINISH = [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
TRAINING = transforms.Compose(
    [transforms.RandomResizedCrop(224), transforms.RandomHorizontalFlip(), *FINISH]
)
EVALUATION = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224), *FINISH])


def loader_of(folder: Path, transform: Any, shuffle: bool) -> DataLoader[Any]:
    images = datasets.ImageFolder(folder, transform)
    sampler: DistributedSampler[Any] = DistributedSampler(images, shuffle=shuffle)
    size = 64 // dist.get_world_size()
    return DataLoader(images, size, sampler=sampler, num_workers=1, persistent_workers=True)


def train(folder: Path, epochs: int, out: Path, layout: torch.memory_format) -> None:
    dist.init_process_group("gloo")
    training = loader_of(folder / "train", TRAINING, shuffle=True)
    validation = loader_of(folder / "val", EVALUATION, shuffle=False)
    resnet = models.resnet18(num_classes=5, zero_init_residual=True).to(memory_format=layout)
    model: torch.nn.Module = torch.nn.parallel.DistributedDataParallel(resnet)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * len(training))
    criterion = torch.nn.functional.cross_entropy
    for epoch in range(1, epochs + 1):
        assert isinstance(training.sampler, DistributedSampler)
        training.sampler.set_epoch(epoch)
        model.train()
        for images, labels in training:
            optimizer.zero_grad()
            torch.autograd.backward(criterion(model(images.to(memory_format=layout)), labels))
            optimizer.step()
            schedule.step()
        model.eval()
        totals = torch.zeros(3)
        with torch.no_grad():
            for images, labels in validation:
                logits = resnet(images.to(memory_format=layout))
                loss = criterion(logits, labels, reduction="sum")
                totals += torch.tensor([loss, (logits.argmax(1) == labels).sum(), len(labels)])
        dist.all_reduce(totals)
        if dist.get_rank() == 0:
            torch.save({"model": resnet.state_dict(), "optimizer": optimizer.state_dict()}, out)
            loss, accuracy, _ = totals / totals[2]
            print(f"epoch={epoch} val_loss={loss} val_accuracy={accuracy}", flush=True)
    dist.barrier()
    # PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
    os._exit(0)


def main() -> None:
    folder, epochs, out, *more = sys.argv[1:]
    torch.manual_seed(0)
    layout = torch.channels_last if "channels-last" in more else torch.contiguous_format
    train(Path(folder), int(epochs), Path(out), layout)


if __name__ == "__main__":
    main()
