"""Optuna's searcher with a space that a function defines, and its own metric."""

from ray import tune
from ray.tune.search.optuna import OptunaSearch


def space(trial):
    if trial.suggest_categorical("act", ["relu", "tanh"]) == "relu":
        trial.suggest_float("slope", 0, 1)
    return {"steps": 2}


def objective(config):
    for step in range(config["steps"]):
        yield {"score": config.get("slope", 0.5) + step}


searcher = OptunaSearch(space, metric="score", mode="max", seed=1)
analysis = tune.run(objective, search_alg=searcher, num_samples=6, max_concurrent_trials=2)
print("trials:", len(analysis.trials))
print("best:", analysis.get_best_config("score", "max"))
