"""Training steps that a search with pruning takes to reach a loss, on real learning curves."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from numpy.typing import NDArray

from benchmarks.report import Settings, check, in_parallel
from benchmarks.tuning.problems import Point, unit_cube
from benchmarks.tuning.searchers import Optuna, drive

PARAMETERS = 8
# In full trainings, of 51 steps.
BUDGETS = (10, 20, 40)
PRUNERS = ("MedianPruner", "SuccessiveHalvingPruner", "HyperbandPruner")


@dataclass(frozen=True)
class Task:
    """Random configurations, on the unit cube by the rank of each parameter, and their curves."""

    places: NDArray[np.float64]
    curves: NDArray[np.float64]
    once: bool

    def curve(self, point: Point, taken: list[int]) -> list[float]:
        """That of the nearest configuration. With `once`, of the nearest that is not yet taken."""
        distances = np.square(self.places - point).sum(axis=1)
        if self.once:
            distances[taken] = np.inf
        taken.append(int(distances.argmin()))
        return list(self.curves[taken[-1]])

    def regret(self, loss: float) -> float:
        """0 for the table's best final loss, and 1 for its median or worse."""
        finals = np.nan_to_num(self.curves[:, -1], nan=np.inf)
        return min(float((loss - finals.min()) / (np.median(finals) - finals.min())), 1)


def load_task(file: Path, once: bool) -> Task:
    table = np.loadtxt(file, delimiter=",", skiprows=1)
    ranks = table[:, :PARAMETERS].argsort(axis=0).argsort(axis=0)
    return Task((ranks + 0.5) / len(table), table[:, PARAMETERS:], once)


# Yields each trial's curve, as far as it was trained.
Search = Callable[[Task, int], Iterator[list[float]]]


def with_inspan(task: Task, seed: int) -> Iterator[list[float]]:
    taken: list[int] = []
    with drive("auto", seed, [d.expression() for d in unit_cube(PARAMETERS)]) as driver:
        while True:
            curve = task.curve(driver.ask(), taken)
            (steps,) = driver.request(f"train {len(curve)} {' '.join(map(str, curve))}")
            yield curve[: int(steps)]


def with_optuna(pruner: str, task: Task, seed: int) -> Iterator[list[float]]:
    searcher = Optuna("TPESampler", unit_cube(PARAMETERS), seed, getattr(optuna.pruners, pruner)())
    taken: list[int] = []
    while True:
        curve = task.curve(searcher.ask(), taken)
        for step, loss in enumerate(curve[:-1]):
            searcher.newest.report(loss, step)
            if searcher.newest.should_prune():
                searcher.study.tell(searcher.newest, state=optuna.trial.TrialState.PRUNED)
                yield curve[: step + 1]
                break
        else:
            searcher.newest.report(curve[-1], len(curve) - 1)
            searcher.tell(searcher.newest.number, curve[-1])
            yield curve


def regret_by_step(search: Search, task: Task, seed: int) -> list[float]:
    """Only a trial that was trained to its end has a result."""
    length = task.curves.shape[1]
    regrets = [1.0]
    for curve in search(task, seed):
        regrets += regrets[-1:] * len(curve)
        if len(curve) == length and np.isfinite(curve[-1]):
            regrets[-1] = min(regrets[-1], task.regret(curve[-1]))
        if len(regrets) > BUDGETS[-1] * length:
            break
    return regrets[: BUDGETS[-1] * length + 1]


def mean_regrets(search: Search, tasks: list[Task], seeds: int) -> list[float]:
    runs = in_parallel(partial(regret_by_step, search, t, s) for t in tasks for s in range(seeds))
    return [statistics.fmean(regrets) for regrets in zip(*runs, strict=True)]


def compare_steps(tasks: list[Task], seeds: int) -> None:
    steps = [budget * tasks[0].curves.shape[1] for budget in BUDGETS]
    searches: dict[str, Search] = {"Inspan auto, asha": with_inspan}
    searches |= {f"Optuna TPE, {name}": partial(with_optuna, name) for name in PRUNERS}
    print(f"{len(tasks)} tasks, {seeds} seeds; mean regret after so many steps")
    print(" " * 38 + "".join(f"{count:>10}" for count in steps))
    regrets = {}
    for name, search in searches.items():
        regrets[name] = mean_regrets(search, tasks, seeds)
        print(f"{name:<38}" + "".join(f"{regrets[name][n]:>10.3f}" for n in steps), flush=True)

    ours, *peers = regrets.values()
    check(ours[-1] < 1, "Inspan finds better than a median configuration")
    for count in steps:
        goal = min(peer[count] for peer in peers)
        needed = next((n for n, regret in enumerate(ours) if regret <= goal), None)
        verdict = f"after {needed} steps, {count / needed:.2f}x fewer" if needed else "never"
        print(f"Inspan reaches the best peer's regret at {count} steps {verdict}")


def run(settings: Settings) -> None:
    files = settings.data_files("tuning/taskset/*.csv")
    for once, title in [(True, "nearest untried"), (False, "nearest")]:
        print(f"A proposal stands for the {title} configuration")
        compare_steps([load_task(file, once) for file in files], settings.few_seeds)
