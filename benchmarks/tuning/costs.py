"""Device time that a time budget saves on the tables, beside the same sampler blind to cost."""

import bisect
import itertools
import statistics
from functools import partial

from benchmarks.report import Settings, check, in_parallel
from benchmarks.tuning.problems import Point
from benchmarks.tuning.scoring import time_to_reach
from benchmarks.tuning.searchers import drive
from benchmarks.tuning.tables import Table, load_costs, load_whole_tables

# In a table's mean seconds for one training.
BUDGETS = (10, 20)
BLIND_BUDGET = 60
MOST_TRIALS = 150


def scores_by_time(
    table: Table, costs: dict[Point, float], seed: int, budget: int, knows_cost: bool
) -> list[float]:
    """After each whole number of mean trainings. A trial that runs past it does not count."""
    unit = statistics.fmean(costs.values())
    times, losses = [0.0], [max(table.losses.values())]
    with drive("auto", seed, [d.expression() for d in table.problem.dimensions]) as driver:
        if knows_cost:
            driver.send("plan none 0 0", f"{budget * unit:.3f}s")
        while times[-1] < budget * unit and len(times) <= MOST_TRIALS:
            point = driver.ask()
            driver.send("tell", len(times) - 1, costs[point], table.losses[point])
            times.append(times[-1] + costs[point])
            losses.append(table.losses[point])
    bests = list(itertools.accumulate(losses, min))
    return [
        table.problem.score(bests[bisect.bisect(times, n * unit) - 1]) for n in range(budget + 1)
    ]


def run(settings: Settings) -> None:
    tables = [(t, load_costs(settings, t, "train_seconds")) for t in load_whole_tables(settings)]

    def mean_scores(budget: int, knows_cost: bool) -> list[float]:
        runs = in_parallel(
            partial(scores_by_time, *table, 100 * seed + place, budget, knows_cost)
            for place, table in enumerate(tables)
            for seed in range(settings.seeds)
        )
        return [statistics.geometric_mean(each) for each in zip(*runs, strict=True)]

    blind = mean_scores(BLIND_BUDGET, knows_cost=False)
    check(blind[-1] < blind[1], "more time gives a better result")
    print(f"{len(tables)} tables, {settings.seeds} seeds; time is in mean trainings")
    for budget in BUDGETS:
        score = mean_scores(budget, knows_cost=True)[-1]
        needed = time_to_reach(score, blind, range(len(blind)))
        print(
            f"  a budget of {budget}: score {score:.1f}; blind to cost it is {blind[budget]:.1f}, "
            f"and gets there after {needed:.1f} ({needed / budget:.2f}x)"
        )
