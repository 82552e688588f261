"""A grid with nested parameters that override the script's defaults."""

import wandb

DEFAULTS = {"epochs": 3, "width": 1, "optimizer": {"lr": 1.0}}
SWEEP = {
    "name": "widths",
    "method": "grid",
    "metric": {"name": "val/accuracy", "goal": "maximize"},
    "parameters": {
        "width": {"values": [8, 16]},
        "optimizer": {"parameters": {"lr": {"values": [1e-5, 1e-2]}}},
    },
}


def train():
    wandb.init(config=DEFAULTS)
    config = wandb.config
    for epoch in range(config.epochs):
        wandb.log({"val/accuracy": epoch * config["optimizer"]["lr"] / config.width})


wandb.agent(wandb.sweep(SWEEP, project="widths"), train)
