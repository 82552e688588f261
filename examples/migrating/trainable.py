"""A trainable as Ray Tune takes one, and its search."""

from typing import Any

import inspan
from classifier import fit


def train(config: dict[str, Any]) -> None:
    for accuracy in fit(config["lr"], config["batch_size"], config["epochs"]):
        inspan.report({"accuracy": accuracy})


if __name__ == "__main__":
    space = {"epochs": "int(2,6)", "lr": "loguniform(1e-4,1e-1)", "batch_size": [32, 64, 128]}
    search = inspan.tune(train, space, trials=10, maximize="accuracy", gpus=1, warm=True)
    print("Best configuration:", search.best.params)
