"""DDP with mixed precision on an image folder. It spawns a rank for each GPU that it sees.

usage: spawn_amp.py FOLDER
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.multiprocessing.spawn import start_processes
from torch.utils.data import DataLoader, DistributedSampler
from torchvision import datasets, models, transforms

ON_GPU = torch.cuda.is_available()


def train(rank: int, ranks: int, folder: str) -> None:
    device = torch.device(f"cuda:{rank}" if ON_GPU else "cpu")
    if ON_GPU:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if ON_GPU else "gloo", rank=rank, world_size=ranks)
    crop = transforms.Compose([transforms.RandomResizedCrop(64), transforms.ToTensor()])
    images = datasets.ImageFolder(folder, crop)
    sampler: DistributedSampler[int] = DistributedSampler(images)
    resnet = models.resnet18(num_classes=len(images.classes)).to(device)
    model = nn.parallel.DistributedDataParallel(resnet)
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch in range(2):
        sampler.set_epoch(epoch)
        for x, y in DataLoader(images, 32, sampler=sampler):
            with torch.autocast(device.type, torch.bfloat16):
                loss = nn.functional.cross_entropy(model(x.to(device)), y.to(device))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        print(f"rank={rank} epoch={epoch} loss={loss.item():.3f}", flush=True)
    dist.barrier()
    # PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
    os._exit(0)


if __name__ == "__main__":
    count = torch.cuda.device_count() if ON_GPU else 2
    os.environ["MASTER_ADDR"] = "127.0.0.1"
    os.environ["MASTER_PORT"] = os.environ.get("INSPAN_PORT", "12355")
    start_processes(train, (count, sys.argv[1]), count)  # type: ignore[no-untyped-call]
