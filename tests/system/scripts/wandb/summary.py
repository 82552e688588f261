"""A metric that is only in the summary, a partial, and two agents of one sweep."""

import functools

import wandb


def train(target):
    run = wandb.init()
    run.summary["error"] = abs(run.config["rate"] - target)
    run.finish()


sweep_id = wandb.sweep(
    {
        "method": "bayes",
        "metric": {"name": "error"},
        "parameters": {"rate": {"distribution": "log_uniform_values", "min": 1e-4, "max": 1}},
        "early_terminate": {"type": "hyperband", "min_iter": 3},
    }
)
for count in (1, 2):
    wandb.agent(sweep_id, functools.partial(train, 0.01), count=count)
