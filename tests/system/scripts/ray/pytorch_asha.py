"""As in PyTorch's tutorial: tune.run, checkpoints, ASHA with its own metric, and a reporter."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from ray import tune
from ray.tune import CLIReporter
from ray.tune.schedulers import ASHAScheduler
from sklearn.datasets import load_digits


def network(width):
    return torch.nn.Sequential(torch.nn.Linear(64, width), torch.nn.Linear(width, 10))


def train(config, scale):
    images, labels = map(torch.tensor, load_digits(return_X_y=True))
    images, model = images.float() / scale, network(config["width"])
    optimizer = torch.optim.Adam(model.parameters(), lr=config["lr"])
    for _ in range(100):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        accuracy = (model(images).argmax(1) == labels).float().mean().item()
        with tempfile.TemporaryDirectory() as folder:
            torch.save(model.state_dict(), Path(folder, "model.pt"))
            checkpoint = tune.Checkpoint.from_directory(folder)
            tune.report({"loss": loss.item(), "accuracy": accuracy}, checkpoint=checkpoint)


def main():
    result = tune.run(
        partial(train, scale=16),
        resources_per_trial={"cpu": 2, "gpu": 1},
        config={
            "width": tune.sample_from(lambda _: 2 ** np.random.randint(2, 7)),
            "lr": tune.loguniform(1e-4, 1e-1),
            "batch_size": tune.choice([2, 4, 8]),
        },
        num_samples=6,
        scheduler=ASHAScheduler(metric="loss", mode="min", max_t=4, reduction_factor=2),
        progress_reporter=CLIReporter(metric_columns=["loss", "accuracy", "training_iteration"]),
    )
    best = result.get_best_trial("accuracy", "max", "last")
    with result.get_best_checkpoint(best, "accuracy", "max").as_directory() as folder:
        network(best.config["width"]).load_state_dict(torch.load(Path(folder, "model.pt")))
    print("trials:", len(result.dataframe()))
    print("best:", best.config, best.last_result["accuracy"])


if __name__ == "__main__":
    main()
