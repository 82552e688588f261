"""HyperOpt's searcher with first points, under a limit on concurrency."""

from ray import tune
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.hyperopt import HyperOptSearch


def objective(config):
    for step in range(config["steps"]):
        tune.report({"mean_loss": (config["width"] - 7) ** 2 + 1 / (step + 1)})


if __name__ == "__main__":
    searcher = HyperOptSearch(points_to_evaluate=[{"width": 7, "act": "relu"}], n_initial_points=3)
    results = tune.Tuner(
        objective,
        tune_config=tune.TuneConfig(
            metric="mean_loss",
            mode="min",
            search_alg=ConcurrencyLimiter(searcher, max_concurrent=2),
            num_samples=7,
        ),
        param_space={
            "steps": 3,
            "width": tune.uniform(0, 20),
            "act": tune.choice(["relu", "tanh"]),
        },
    ).fit()
    print("trials:", len(results))
    print("best:", results.get_best_result().config["width"])
