"""1,000 trials of a trivial command, 10 parameters, TPE, every result durable in SQLite."""

import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import optuna

from benchmarks.report import Settings, check, compare

TRIALS = 1000
# `echo` prints its arguments, so the first parameter is also the metric.
NAMES = ["loss", *(f"x{i}" for i in range(1, 10))]


def verify(storage: str) -> None:
    trials = optuna.load_study(study_name="bench", storage=storage).trials
    check(len(trials) == TRIALS, f"the study has {TRIALS} trials")
    check(all(t.value == t.params["loss"] for t in trials), "each value is its first parameter")
    check(min(t.params["loss"] for t in trials) < -4.9, "the search finds the lower bound")


def with_inspan(scratch: Path, parallel: int, seed: int) -> float:
    storage = f"sqlite:///{scratch}/inspan-{parallel}-{seed}.db"
    options = f"--cpu -n {TRIALS} --minimize loss --sampler tpe --seed {seed} --parallel {parallel}"
    command = ["inspan", "tune", *options.split(), "--study", "bench", "--storage", storage]
    command += ["echo", *(f"{name}=uniform(-5,5)" for name in NAMES)]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    verify(storage)
    return seconds / TRIALS


def with_optuna(scratch: Path, seed: int) -> float:
    """Optuna starts no process and takes no lease: its objective is a function call."""
    storage = f"sqlite:///{scratch}/optuna-{seed}.db"
    sampler = optuna.samplers.TPESampler(seed=seed)

    def objective(trial: optuna.Trial) -> float:
        values = [trial.suggest_float(name, -5, 5) for name in NAMES]
        return values[0]

    start = time.perf_counter()
    study = optuna.create_study(study_name="bench", storage=storage, sampler=sampler)
    study.optimize(objective, n_trials=TRIALS)
    seconds = time.perf_counter() - start
    verify(storage)
    return seconds / TRIALS


def run(settings: Settings) -> None:
    """Optuna commits many times a trial, so the ratio grows with the cost of a sync."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        for title, folder in {"On disk": settings.scratch, "In memory": Path(memory)}.items():
            print(title)
            contenders = {
                "inspan tune, one trial at a time": partial(with_inspan, folder, 1),
                f"Optuna {optuna.__version__} on SQLite": partial(with_optuna, folder),
            }
            compare(contenders, 3, "a trial")
