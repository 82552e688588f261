"""Trials that recover from their checkpoints, one that fails for good, and a callback."""

import tempfile
from pathlib import Path

from ray import tune


def train(config):
    start = 0
    if checkpoint := tune.get_checkpoint():
        with checkpoint.as_directory() as folder:
            start = int(Path(folder, "step").read_text()) + 1
    for step in range(start, 4):
        if config["kind"] == "broken" or (config["kind"] == "flaky" and step == 2 and start == 0):
            raise ValueError(f"{config['kind']} at step {step}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "step").write_text(str(step))
            tune.report({"start": start}, checkpoint=tune.Checkpoint.from_directory(folder))


class Counting(tune.Callback):
    results = 0

    def on_trial_result(self, iteration, trials, trial, result, **info):
        Counting.results += 1


results = tune.Tuner(
    train,
    param_space={"kind": tune.grid_search(["sound", "flaky", "broken"])},
    run_config=tune.RunConfig(
        failure_config=tune.FailureConfig(max_failures=1), callbacks=[Counting()]
    ),
).fit()
assert [isinstance(error, ValueError) for error in results.errors] == [True]
assert Counting.results == 8
print("trials:", len(results))
print("best:", results.get_best_result("start", "max").config)
