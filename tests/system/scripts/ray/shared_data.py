"""ray.init, data that goes by with_parameters and ray.put, and half a GPU."""

import numpy as np
import ray
from ray import tune


def train(config, data, offset):
    extra = ray.get(config["extra"])
    for step in range(3):
        tune.report(
            {"loss": float(abs(data.mean() + offset + extra - config["x"])) + 1 / (step + 1)}
        )


ray.init(num_cpus=4, ignore_reinit_error=True)
trainable = tune.with_parameters(train, data=np.ones(1000), offset=ray.put(1))
tuner = tune.Tuner(
    tune.with_resources(trainable, {"gpu": 0.5}),
    tune_config=tune.TuneConfig(metric="loss", mode="min", num_samples=5),
    param_space={"x": tune.quniform(0, 5, 0.5), "n": tune.randint(1, 4), "extra": ray.put(1)},
)
results = tuner.fit()
best = results.get_best_result()
assert list(best.metrics_dataframe["training_iteration"]) == [1, 2, 3]
print("trials:", len(results))
print("best:", best.config["x"], best.metrics["loss"])
ray.shutdown()
