"""The first page of Ray Tune's manual."""

from ray import tune


def objective(config):
    return {"score": (config["a"] - 0.1) ** 2 + config["model"]["b"]}


space = {"a": tune.grid_search([0.01, 0.1, 1.0]), "model": {"b": tune.grid_search([2, 1])}}
results = tune.Tuner(objective, param_space=space).fit()
best = results.get_best_result(metric="score", mode="min")
print("trials:", len(results.get_dataframe()))
print("best:", best.config, best.metrics["score"])
