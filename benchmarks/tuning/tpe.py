"""TPE alone: 1,000 trials of a 10-dimensional sphere, in memory."""

import time
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

from benchmarks.report import Settings, check, compare
from benchmarks.tuning.searchers import drive

TRIALS = 1000
NAMES = [f"x{i}" for i in range(10)]
# The best of 1,000 random points is about 17.
GOOD_LOSS = 5


def with_inspan(seed: int) -> float:
    with drive("tpe", seed, [f"{name}=uniform(-5,5)" for name in NAMES]) as driver:
        (best,) = driver.request(f"sphere {TRIALS}")
    check(best < GOOD_LOSS, f"Inspan gets below {GOOD_LOSS} (got {best})")
    return driver.seconds / TRIALS


def with_peer(package: str, seed: int) -> float:
    """Rustuna has Optuna's interface."""
    peer = import_module(package)

    def objective(trial: Any) -> float:
        return float(sum(trial.suggest_float(name, -5, 5) ** 2 for name in NAMES))

    study = peer.create_study(sampler=peer.samplers.TPESampler(seed=seed, multivariate=True))
    start = time.perf_counter()
    study.optimize(objective, n_trials=TRIALS)
    seconds = time.perf_counter() - start
    best = study.best_trial.values[0]
    check(best < GOOD_LOSS, f"{package} gets below {GOOD_LOSS} (got {best})")
    return seconds / TRIALS


def run(_settings: Settings) -> None:
    peers = {f"{p.title()} {version(p)}": partial(with_peer, p) for p in ("rustuna", "optuna")}
    compare({"Inspan": with_inspan, **peers}, 5, "a trial")
