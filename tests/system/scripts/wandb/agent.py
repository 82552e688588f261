"""The first page of W&B's guide to sweeps."""

import wandb

sweep = {
    "method": "random",
    "metric": {"goal": "minimize", "name": "score"},
    "parameters": {"x": {"max": 0.1, "min": 0.01}, "y": {"values": [1, 3, 7]}},
}


def main():
    with wandb.init(project="first-sweep") as run:
        run.log({"score": run.config.x**3 + run.config.y})


if __name__ == "__main__":
    wandb.login()
    sweep_id = wandb.sweep(sweep=sweep, project="first-sweep")
    wandb.agent(sweep_id, function=main, count=3)
