"""A Ray Tune script, which knows nothing of Inspan."""

from typing import Any

from classifier import fit
from ray import tune


def train(config: dict[str, Any]) -> None:
    for accuracy in fit(config["lr"], config["batch_size"], config["epochs"]):
        tune.report({"accuracy": accuracy})


if __name__ == "__main__":
    space = {
        "epochs": tune.randint(2, 7),
        "lr": tune.loguniform(1e-4, 1e-1),
        "batch_size": tune.choice([32, 64, 128]),
    }
    settings = tune.TuneConfig(num_samples=10, metric="accuracy", mode="max")
    tuner = tune.Tuner(
        tune.with_resources(train, {"gpu": 1}), param_space=space, tune_config=settings
    )
    print("Best configuration:", tuner.fit().get_best_result().config)
