"""An ordinary DDP script, which knows nothing of Inspan. It tells bars from rings."""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def pictures(count, seed):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(3, (count,), generator=generator)
    y, x = torch.meshgrid(torch.arange(12.0), torch.arange(12.0), indexing="ij")
    places = torch.stack([x, y, torch.hypot(x - 6, y - 6)])[labels]
    phases = 6.3 * torch.rand(count, 1, 1, generator=generator)
    noise = torch.randn(count, 12, 12, generator=generator)
    return ((1.5 * places + phases).sin() + 0.7 * noise).unsqueeze(1), labels


parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=1e-2)
args = parser.parse_args()

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
print(f"{dist.get_world_size()} ranks on {device.type}, lease {os.getenv('INSPAN_LEASE')}")
torch.manual_seed(0)

data = TensorDataset(*pictures(1024, 0))
sampler = DistributedSampler(data)
layers = [nn.Conv2d(1, 16, 5), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3)]
network = nn.Sequential(*layers).to(device)
model = nn.parallel.DistributedDataParallel(network)
optimizer = torch.optim.Adam(model.parameters(), args.lr)
val_x, val_y = (tensor.to(device) for tensor in pictures(256, 1))
for epoch in range(4):
    sampler.set_epoch(epoch)
    for x, y in DataLoader(data, 32 // dist.get_world_size(), sampler=sampler):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x.to(device)), y.to(device)).backward()
        optimizer.step()
    with torch.no_grad():
        logits = network(val_x)
    loss = nn.functional.cross_entropy(logits, val_y)
    accuracy = (logits.argmax(1) == val_y).float().mean()
    if dist.get_rank() == 0:
        print(f"epoch={epoch} val_loss={loss:.6g} val_accuracy={accuracy:.4f}")
dist.barrier()
dist.destroy_process_group()
