"""Runs samplers on the same problems and seeds, and prints their scores side by side."""

import itertools
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version

from benchmarks.report import in_parallel
from benchmarks.tuning import searchers
from benchmarks.tuning.problems import Problem

BUDGETS = (25, 50, 60, 100)
Runs = list[tuple[Problem, list[float]]]


def auto_and_tpe() -> dict[str, searchers.Start]:
    return {
        "Inspan auto": searchers.inspan("auto"),
        f"Optuna {version('optuna')} TPE": searchers.optuna("TPESampler"),
    }


def best_score(problem: Problem, losses: Sequence[float]) -> float:
    return problem.score(min((loss for loss in losses if not math.isnan(loss)), default=math.inf))


def compare_scores(
    title: str,
    contenders: Mapping[str, searchers.Start],
    problems: Callable[[int], Sequence[Problem]],
    seeds: int,
    in_flight: int = 1,
) -> dict[str, Runs]:
    """Print the geometric mean over problems and seeds, and its ratio to the first contender's."""
    print(f"{f'{title}, {seeds} seeds':<34}" + "".join(f"{f'{n} trials':>17}" for n in BUDGETS))
    cases = [(problem, seed) for seed in range(seeds) for problem in problems(seed)]
    runs: dict[str, Runs] = {}
    ours: list[float] = []
    for name, start in contenders.items():
        losses = in_parallel(
            partial(searchers.search, start, *case, BUDGETS[-1], in_flight) for case in cases
        )
        runs[name] = [(case[0], each) for case, each in zip(cases, losses, strict=True)]
        row = [
            statistics.geometric_mean(best_score(p, each[:n]) for p, each in runs[name])
            for n in BUDGETS
        ]
        ours = ours or row
        cells = (
            f"{score:.3g} ({score / base:.2f}x)" for score, base in zip(row, ours, strict=True)
        )
        print(f"  {name:<32}" + "".join(f"{cell:>17}" for cell in cells), flush=True)
    return runs


def mean_scores(runs: Sequence[Sequence[float]]) -> list[float]:
    """At each trial, the geometric mean of the runs' best scores so far."""
    bests = [list(itertools.accumulate(scores, min)) for scores in runs]
    return [statistics.geometric_mean(each) for each in zip(*bests, strict=True)]


def time_to_reach(goal: float, scores: Sequence[float], times: Sequence[float]) -> float:
    """Between two of `times`, the score is taken to fall by a steady factor. Infinite for never."""
    for i, score in enumerate(scores):
        if score <= goal:
            part = math.log(goal / score) / math.log(scores[i - 1] / score) if i else 0
            return times[i] - part * (times[i] - times[i - 1])
    return math.inf
