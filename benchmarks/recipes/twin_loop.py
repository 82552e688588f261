"""The training loop that the recipes' Python twins share, with PyTorch's fastest eager options."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn

Batch = list[Tensor]
RANK, RANKS = int(os.getenv("RANK", "0")), int(os.getenv("WORLD_SIZE", "1"))


@dataclass(frozen=True)
class Recipe:
    amp: str
    epochs: int
    steps: int  # of an epoch
    lr: float
    weight_decay: float
    max_grad_norm: float = 0


def own_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(int(os.getenv("LOCAL_RANK", "0")))
    return torch.device("cuda", torch.cuda.current_device())


def fit(
    model: nn.Module,
    batches: Iterator[Batch],
    loss_of: Callable[[nn.Module, Batch], Tensor],
    recipe: Recipe,
) -> None:
    """Print a line for each epoch, as a recipe does."""
    device = own_device()
    parameters = list(model.to(device).parameters())
    if RANKS > 1:
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
        model = nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    groups = [
        {"params": [p for p in parameters if p.dim() > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in parameters if p.dim() <= 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, recipe.lr, fused=True)
    total = recipe.epochs * recipe.steps
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / total)
    scaler = torch.GradScaler(device.type, enabled=recipe.amp == "fp16")
    dtype = torch.float16 if recipe.amp == "fp16" else torch.bfloat16
    for epoch in range(1, recipe.epochs + 1):
        losses = torch.zeros((), device=device)
        start = time.perf_counter()
        for _ in range(recipe.steps):
            batch = [tensor.to(device, non_blocking=True) for tensor in next(batches)]
            optimizer.zero_grad()
            with torch.autocast(device.type, dtype, enabled=recipe.amp != "off"):
                loss = loss_of(model, batch)
            torch.autograd.backward(scaler.scale(loss))
            if recipe.max_grad_norm > 0:
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(parameters, recipe.max_grad_norm, foreach=True)
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            losses += loss.detach()
        mean = losses.item() / recipe.steps
        if RANK == 0:
            print(f"epoch={epoch} train_loss={mean} all_seconds={time.perf_counter() - start}")
        # The recipe's loader runs ahead while it validates and saves, so this one may too.
        time.sleep(1 if device.type == "cuda" else 0)
    if RANKS > 1:
        dist.destroy_process_group()
