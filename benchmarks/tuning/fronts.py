"""How much of a table's Pareto front a search finds: the result against model size or seconds."""

import math
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from benchmarks.report import Settings, check, in_parallel
from benchmarks.tuning.problems import Point
from benchmarks.tuning.searchers import Optuna, drive
from benchmarks.tuning.tables import Table, load_costs, load_whole_tables

COUNTS = (25, 50, 100)


def hypervolume(spots: Iterable[tuple[float, float]]) -> float:
    """Of what they dominate below (1, 1)."""
    volume, lowest = 0.0, 1.0
    for x, y in sorted(spots):
        if x < 1 and y < lowest:
            volume, lowest = volume + (1 - x) * (lowest - y), y
    return volume


@dataclass(frozen=True)
class Tradeoff:
    table: Table
    costs: dict[Point, float]
    # The loss from the table's best to its median, and the cost on a log scale from end to end.
    spots: dict[Point, tuple[float, float]]
    whole: float

    def values(self, point: Point) -> tuple[float, float]:
        return self.table.losses[point], self.costs[point]


def load_tradeoff(settings: Settings, table: Table) -> Tradeoff:
    costs = load_costs(settings, table, "model_size", "train_seconds")
    best, middle = min(table.losses.values()), statistics.median(table.losses.values())
    least, most = min(costs.values()), max(costs.values())
    spots = {
        point: ((loss - best) / (middle - best), math.log(costs[point] / least, most / least))
        for point, loss in table.losses.items()
    }
    return Tradeoff(table, costs, spots, hypervolume(spots.values()))


def with_inspan(tradeoff: Tradeoff, seed: int) -> list[Point]:
    points = []
    with drive("auto", seed, [d.expression() for d in tradeoff.table.problem.dimensions]) as driver:
        for trial in range(COUNTS[-1]):
            points.append(driver.ask())
            driver.send("tell", trial, 0, *tradeoff.values(points[-1]))
    return points


def with_optuna(sampler: str, tradeoff: Tradeoff, seed: int) -> list[Point]:
    peer = Optuna(sampler, tradeoff.table.problem.dimensions, seed, objectives=2)
    points = []
    for trial in range(COUNTS[-1]):
        points.append(peer.ask())
        peer.study.tell(trial, tradeoff.values(points[-1]))
    return points


def run(settings: Settings) -> None:
    tradeoffs = [load_tradeoff(settings, table) for table in load_whole_tables(settings)]
    optuna = f"Optuna {version('optuna')}"
    searches: dict[str, tuple[Callable[[Tradeoff, int], list[Point]], int]] = {
        "Inspan auto": (with_inspan, settings.seeds),
        f"{optuna} TPE": (partial(with_optuna, "TPESampler"), settings.seeds),
        f"{optuna} NSGA-II": (partial(with_optuna, "NSGAIISampler"), settings.seeds),
        f"{optuna} GPSampler": (partial(with_optuna, "GPSampler"), max(settings.seeds // 10, 1)),
    }
    print(f"{'Share of the whole hypervolume after':<40}" + "".join(f"{n:>9}" for n in COUNTS))
    shares = {}
    for name, (search, seeds) in searches.items():
        cases = [(each, 100 * s + t) for t, each in enumerate(tradeoffs) for s in range(seeds)]
        runs = list(zip(cases, in_parallel(partial(search, *case) for case in cases), strict=True))
        shares[name] = [
            statistics.fmean(
                hypervolume(each.spots[point] for point in points[:count]) / each.whole
                for (each, _), points in runs
            )
            for count in range(1, COUNTS[-1] + 1)
        ]
        cells = "".join(f"{shares[name][count - 1]:>9.3f}" for count in COUNTS)
        print(f"  {f'{name}, {seeds} seeds':<38}{cells}", flush=True)
    ours, *peers = shares.values()
    check(0 < ours[-1] <= 1, "Inspan's front lies within the table's")
    goal = max(peer[-1] for peer in peers)
    needed = next((str(n) for n, share in enumerate(ours, 1) if share >= goal), "more than 100")
    print(f"Inspan reaches the best peer's volume at {COUNTS[-1]} trials after {needed}")
