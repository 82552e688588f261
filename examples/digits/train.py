"""Train a small classifier on scikit-learn's handwritten digits with DistributedDataParallel.

Start it with torchrun or any launcher that sets the same variables:

    torchrun --nproc-per-node 2 train.py --lr 3e-3

With --checkpoint FILE it saves each epoch, and goes on from that file if it is started again.
"""

import argparse
import os
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=3e-3)
    parser.add_argument("--width", type=int, default=16)
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--batch-size", type=int, default=64, help="over all ranks")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--checkpoint", type=Path)
    return parser.parse_args()


def load_data() -> tuple[TensorDataset, Tensor, Tensor]:
    images, labels = load_digits(return_X_y=True)
    train_x, val_x, train_y, val_y = train_test_split(
        images.astype("float32") / 16, labels, test_size=0.25, stratify=labels, random_state=0
    )
    train = TensorDataset(torch.from_numpy(train_x), torch.from_numpy(train_y))
    return train, torch.from_numpy(val_x), torch.from_numpy(val_y)


def make_network(width: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, width, 3, padding=1),
        nn.GroupNorm(4, width),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(width, 2 * width, 3, padding=1),
        nn.GroupNorm(4, 2 * width),
        nn.ReLU(),
        nn.Flatten(),
        nn.Dropout(dropout),
        nn.Linear(2 * width * 4 * 4, 10),
    )


def save(file: Path, parts: dict[str, Any], epoch: int) -> None:
    """Under another name first, so that a signal never leaves half a checkpoint."""
    state = {name: part.state_dict() for name, part in parts.items()}
    torch.save(state | {"epoch": epoch}, file.with_suffix(".new"))
    file.with_suffix(".new").replace(file)


def load(file: Path, parts: dict[str, Any]) -> int:
    state = torch.load(file, map_location="cpu")
    for name, part in parts.items():
        part.load_state_dict(state[name])
    return int(state["epoch"])


def main() -> None:
    args = parse_arguments()
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        dist.init_process_group("nccl", device_id=device)
    else:
        dist.init_process_group("gloo")
    torch.manual_seed(0)

    train, val_x, val_y = load_data()
    val_x, val_y = val_x.to(device), val_y.to(device)
    sampler: DistributedSampler[TensorDataset] = DistributedSampler(train)
    loader = DataLoader(train, args.batch_size // dist.get_world_size(), sampler=sampler)
    network = make_network(args.width, args.dropout).to(device)
    model = DistributedDataParallel(network)
    optimizer = torch.optim.Adam(model.parameters(), args.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    criterion = nn.CrossEntropyLoss()

    parts: dict[str, Any] = {"network": network, "optimizer": optimizer, "schedule": schedule}
    done = load(args.checkpoint, parts) if args.checkpoint and args.checkpoint.exists() else 0

    for epoch in range(done + 1, args.epochs + 1):
        torch.manual_seed(epoch)
        sampler.set_epoch(epoch)
        network.train()
        for x, y in loader:
            optimizer.zero_grad()
            criterion(model(x.to(device)), y.to(device)).backward()
            optimizer.step()
        schedule.step()

        if dist.get_rank() == 0:
            network.eval()
            with torch.no_grad():
                logits = network(val_x)
            loss = criterion(logits, val_y)
            accuracy = (logits.argmax(1) == val_y).float().mean()
            print(f"epoch={epoch} val_loss={loss:.4f} val_accuracy={accuracy:.4f}")
            if args.checkpoint:
                save(args.checkpoint, parts, epoch)

    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
