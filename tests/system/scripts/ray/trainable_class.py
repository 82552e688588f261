"""A class that trains until it is stopped, with checkpoints of which few are kept."""

from pathlib import Path

from ray import tune


class Counter(tune.Trainable):
    def setup(self, config):
        self.total = 0

    def step(self):
        self.total += self.config["gain"]
        return {"total": self.total}

    def save_checkpoint(self, checkpoint_dir):
        Path(checkpoint_dir, "total").write_text(str(self.total))

    def load_checkpoint(self, checkpoint_dir):
        self.total = int(Path(checkpoint_dir, "total").read_text())


if __name__ == "__main__":
    folder = Path("results").absolute()
    run_config = tune.RunConfig(
        name="counter",
        storage_path=str(folder),
        stop={"training_iteration": 6},
        checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=2, num_to_keep=2),
    )
    results = tune.Tuner(
        Counter,
        run_config=run_config,
        tune_config=tune.TuneConfig(metric="total", mode="max"),
        param_space={"gain": tune.grid_search([1, 3, 2])},
    ).fit()
    best = results.get_best_result()
    assert len(list(Path(best.path).glob("checkpoint_*"))) == 2
    print("trials:", len(tune.ExperimentAnalysis(folder / "counter").trials))
    print("best:", best.config, Path(best.checkpoint.path, "total").read_text())
