"""A structured config, a job that changes its folder, and a metric that is printed."""

from dataclasses import dataclass
from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore


@dataclass
class Config:
    lr: float = 0.1
    layers: int = 1


ConfigStore.instance().store(name="config", node=Config)


@hydra.main(version_base="1.1", config_path=None, config_name="config")
def train(cfg):
    Path("model.txt").write_text(f"{cfg.layers}")
    print(f"val_loss: {cfg.lr * cfg.layers:.9f}")


train()
