"""The same script of 100 short PyTorch trials under `python` and under `inspan tune`."""

import json
import os
import shutil
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.report import Settings, compare
from benchmarks.tuning.warm import TRAINABLE, TRIALS, run_offline, verify

RAY = f"""
import json, os
from ray import tune
{TRAINABLE}
results = tune.Tuner(
    train,
    param_space={{"lr": tune.loguniform(1e-3, 1e-1)}},
    tune_config=tune.TuneConfig(
        metric="loss", mode="min", num_samples={TRIALS}, max_concurrent_trials=AT_ONCE
    ),
    run_config=tune.RunConfig(storage_path=os.path.abspath("ray")),
).fit()
with open("results.json", "w") as file:
    json.dump([(r.config["lr"], r.metrics["loss"]) for r in results], file)
"""
OPTUNA = f"""
import json, optuna
{TRAINABLE}
def objective(trial):
    return train({{"lr": trial.suggest_float("lr", 1e-3, 1e-1, log=True)}})["loss"]

study = optuna.create_study(storage="sqlite:///optuna.db")
study.optimize(objective, n_trials={TRIALS})
with open("results.json", "w") as file:
    json.dump([(t.params["lr"], t.value) for t in study.trials], file)
"""


def measure(scratch: Path, script: str, command: list[str], _round: int) -> float:
    folder = scratch / "search"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "search.py").write_text(script)
    seconds = run_offline([*command, "search.py"], folder)
    verify(json.loads((folder / "results.json").read_text()))
    return seconds / TRIALS


def run(settings: Settings) -> None:
    """Ray runs a trial on each core, and so does Inspan. Optuna runs one at a time."""
    ours = ["inspan", "tune", "--cpu", f"--python={sys.executable}"]
    on_all = [*ours, f"--parallel={len(os.sched_getaffinity(0))}"]
    of_optuna = partial(measure, settings.scratch, OPTUNA)
    contenders = {
        f"Optuna {version('optuna')} on SQLite": partial(of_optuna, [sys.executable]),
        "under inspan tune": partial(of_optuna, on_all),
        "the same, one trial at a time": partial(of_optuna, [*ours, "--parallel=1"]),
    }
    compare(contenders, 3, "a trial")
    for title, at_once in (("A trial on each core", "None"), ("One trial at a time", "1")):
        print(title)
        of_ray = partial(measure, settings.scratch, RAY.replace("AT_ONCE", at_once))
        # It takes minutes, so its one round stands for all three.
        alone = of_ray([sys.executable], 0)
        contenders = {
            "under inspan tune": partial(of_ray, on_all if at_once == "None" else ours),
            f"Ray Tune {version('ray')}": partial(lambda seconds, _: seconds, alone),
        }
        compare(contenders, 3, "a trial")
