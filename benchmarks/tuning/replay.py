"""Searches that stop or pause trials, replayed on a table of curves one step at a time."""

import contextlib
import datetime
import math
import random
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol

from benchmarks.tuning.curves import LENGTH, Task
from benchmarks.tuning.problems import Point, unit_cube
from benchmarks.tuning.searchers import Driver, Optuna, drive


class Scheduler(Protocol):
    def next(self) -> Point | int | None:
        """For a free worker: a new trial's point, a trial to resume, or nothing for now."""

    def report(self, trial: int, step: int, loss: float) -> bool:
        """Whether the trial goes on. Steps count from 1."""


@dataclass(frozen=True)
class Contender:
    # From the number of parameters, the seed and the budget in full trainings.
    start: Callable[[int, int, int], AbstractContextManager[Scheduler]]
    knows_budget: bool
    # Whether a trial that is resumed has to repeat its steps.
    starts_over: bool = False


def replay(contender: Contender, task: Task, seed: int, budget: int, workers: int) -> list[float]:
    """The regret after each step. Only a trial that was trained to its end has a result."""
    curves: list[list[float]] = []
    taken: list[int] = []
    steps: dict[int, int] = {}
    running: dict[int, int] = {}  # the steps that each has yet to repeat
    regrets = [1.0]
    with contender.start(task.places.shape[1], seed, budget) as scheduler:
        while len(regrets) <= budget * LENGTH:
            while len(running) < workers and (work := scheduler.next()) is not None:
                if isinstance(work, int):
                    running[work] = steps[work] if contender.starts_over else 0
                else:
                    running[len(curves)] = steps[len(curves)] = 0
                    curves.append(task.curve(work, taken))
            if not running:
                break
            for trial in list(running):
                regrets.append(regrets[-1])
                if running[trial] > 0:
                    running[trial] -= 1
                    continue
                steps[trial] += 1
                loss = curves[trial][steps[trial] - 1]
                if steps[trial] == LENGTH and math.isfinite(loss):
                    regrets[-1] = min(regrets[-1], task.regret(loss))
                if not scheduler.report(trial, steps[trial], loss) or steps[trial] == LENGTH:
                    del running[trial]
    return (regrets + regrets[-1:] * budget * LENGTH)[: budget * LENGTH + 1]


class InspanScheduler:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def next(self) -> Point | int | None:
        kind, *rest = self.driver.request("next")
        return tuple(rest) if kind == 0 else int(rest[0]) if kind == 1 else None

    def report(self, trial: int, step: int, loss: float) -> bool:
        return self.driver.request(f"report {trial} {loss} {int(step == LENGTH)}") == (1,)


def inspan(*, resumes: bool, is_told_length: bool = True) -> Contender:
    @contextlib.contextmanager
    def start(parameters: int, seed: int, budget: int) -> Iterator[Scheduler]:
        with drive("auto", seed, [d.expression() for d in unit_cube(parameters)]) as driver:
            driver.send("plan auto", int(resumes), LENGTH * is_told_length, budget)
            yield InspanScheduler(driver)

    return Contender(start, knows_budget=True)


class OptunaScheduler:
    def __init__(self, pruner: str, parameters: int, seed: int) -> None:
        made = getattr(import_module("optuna").pruners, pruner)()
        self.searcher = Optuna("TPESampler", unit_cube(parameters), seed, made)
        self.trials: list[Any] = []

    def next(self) -> Point:
        point = self.searcher.ask()
        self.trials.append(self.searcher.newest)
        return point

    def report(self, trial: int, step: int, loss: float) -> bool:
        own = self.trials[trial]
        own.report(loss, step - 1)
        if step == LENGTH:
            self.searcher.tell(trial, loss)
        elif own.should_prune():
            self.searcher.study.tell(own, state=self.searcher.optuna.trial.TrialState.PRUNED)
            return False
        return True


def optuna(pruner: str) -> Contender:
    def start(parameters: int, seed: int, _budget: int) -> AbstractContextManager[Scheduler]:
        return contextlib.nullcontext(OptunaScheduler(pruner, parameters, seed))

    return Contender(start, knows_budget=False)


class Promotion:
    """Random configurations pause at each rung, and the best quarter of a rung is resumed.

    It keeps enough of the budget back to finish its best paused trial.
    """

    RUNGS = (2, 6, 17, LENGTH)

    def __init__(self, parameters: int, seed: int, budget: int, starts_over: bool) -> None:
        self.parameters, self.random, self.starts_over = (
            parameters,
            random.Random(seed),
            starts_over,
        )
        self.left = budget * LENGTH  # once the running trials have reached their rungs
        self.results: list[dict[int, float]] = [{} for _ in self.RUNGS]
        self.paused: dict[int, int] = {}  # at which rung
        self.goals: list[int] = []  # each trial's next rung

    def _cost(self, trial: int, rung: int) -> int:
        return self.RUNGS[rung] - (0 if self.starts_over else self.RUNGS[self.paused[trial]])

    def _resume(self, trial: int, rung: int) -> int:
        self.left -= self._cost(trial, rung)
        self.goals[trial] = rung
        del self.paused[trial]
        return trial

    def _standing(self, trial: int) -> tuple[int, float]:
        return -self.paused[trial], self.results[self.paused[trial]][trial]

    def next(self) -> Point | int | None:
        last = len(self.RUNGS) - 1
        best = min(self.paused, key=self._standing, default=None)
        spare = self.left - (0 if best is None else self._cost(best, last))
        for rung in reversed(range(last)):
            results = self.results[rung]
            for trial in sorted(results, key=results.__getitem__)[: len(results) // 4]:
                if self.paused.get(trial) == rung and self._cost(trial, rung + 1) <= spare:
                    return self._resume(trial, rung + 1)
        if spare >= self.RUNGS[0]:
            self.left -= self.RUNGS[0]
            self.goals.append(0)
            return tuple(self.random.random() for _ in range(self.parameters))
        return self._resume(best, last) if best is not None and spare >= 0 else None

    def report(self, trial: int, step: int, loss: float) -> bool:
        if step in self.RUNGS:
            self.results[self.RUNGS.index(step)][trial] = math.inf if math.isnan(loss) else loss
        if step == self.RUNGS[self.goals[trial]] < LENGTH:
            self.paused[trial] = self.goals[trial]
        return trial not in self.paused


def promotion(*, resumes: bool) -> Contender:
    def start(parameters: int, seed: int, budget: int) -> AbstractContextManager[Scheduler]:
        return contextlib.nullcontext(Promotion(parameters, seed, budget, not resumes))

    return Contender(start, knows_budget=True, starts_over=not resumes)


class SyneTune:
    """Its ASHA with conformal quantile regression. Its first check is at step 2, as Optuna's is."""

    def __init__(self, parameters: int, seed: int) -> None:
        uniform = import_module("syne_tune.config_space").uniform
        self.names = [d.name for d in unit_cube(parameters)]
        self.scheduler = import_module("syne_tune.optimizer.baselines").ASHACQR(
            {name: uniform(0, 1) for name in self.names},
            metric="loss",
            time_attr="step",
            max_t=LENGTH,
            grace_period=2,
            random_seed=seed,
        )
        self.trials: list[Any] = []

    def next(self) -> Point:
        config = self.scheduler.suggest().config
        make = import_module("syne_tune.backend.trial_status").Trial
        self.trials.append(make(len(self.trials), config, datetime.datetime.now()))
        self.scheduler.on_trial_add(self.trials[-1])
        return tuple(float(config[name]) for name in self.names)

    def report(self, trial: int, step: int, loss: float) -> bool:
        # Its regression takes only finite numbers.
        result = {"step": step, "loss": min(loss, 1e6) if math.isfinite(loss) else 1e6}
        if self.scheduler.on_trial_result(self.trials[trial], result) == "CONTINUE":
            return True
        self.scheduler.on_trial_complete(self.trials[trial], result)
        return False


def syne_tune() -> Contender:
    def start(parameters: int, seed: int, _budget: int) -> AbstractContextManager[Scheduler]:
        return contextlib.nullcontext(SyneTune(parameters, seed))

    return Contender(start, knows_budget=False)
