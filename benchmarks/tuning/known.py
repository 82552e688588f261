"""Trials that a guess or an earlier study saves on the tables, and what a wrong one costs."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version

from benchmarks.report import Settings, check, in_parallel
from benchmarks.tuning.problems import Point
from benchmarks.tuning.scoring import mean_scores, time_to_reach
from benchmarks.tuning.searchers import Driver, Optuna, drive
from benchmarks.tuning.tables import Table, load_whole_tables

TRIALS = 32
GOAL_AT = 25
# Returns the trials that it has started.
Prepare = Callable[[Driver, Table, int], list[Point]]


def search(table: Table, seed: int, trials: int, prepare: Prepare, sign: int = 1) -> list[Point]:
    with drive("auto", seed, [d.expression() for d in table.problem.dimensions]) as driver:
        points = prepare(driver, table, seed)
        for trial in range(trials):
            if trial == len(points):
                points.append(driver.ask())
            driver.tell(trial, sign * table.losses[points[trial]])
    return points


def knowing_nothing(_driver: Driver, _table: Table, _seed: int) -> list[Point]:
    return []


def guess_for(table: Table, seed: int, sign: int) -> Point:
    """The best of 25 random configurations, or with a negative sign the worst."""
    drawn = random.Random(seed).sample(list(table.losses), 25)
    return min(drawn, key=lambda point: sign * table.losses[point])


def with_guess(sign: int, driver: Driver, table: Table, seed: int) -> list[Point]:
    driver.send("guess", *(guess := guess_for(table, seed, sign)))
    return [guess]


def with_study(
    tables: list[Table], sign: int, driver: Driver, table: Table, seed: int
) -> list[Point]:
    """50 trials on another table of the family. A misleading study has searched for its worst."""
    other = random.Random(seed).choice(
        [t for t in tables if t.family == table.family and t is not table]
    )
    for point in search(other, seed + 1_000_000, 50, knowing_nothing, sign):
        driver.send("earlier", sign * other.losses[point], *point)
    return []


def optuna_with_guess(table: Table, seed: int) -> list[Point]:
    peer = Optuna("TPESampler", table.problem.dimensions, seed)
    points = [guess_for(table, seed, 1)]
    peer.add(points[0], table.losses[points[0]])
    for trial in range(1, TRIALS):
        points.append(peer.ask())
        peer.tell(trial, table.losses[points[-1]])
    return points


def compare_starts(
    tables: Sequence[Table], seeds: int, searches: dict[str, Callable[[Table, int], list[Point]]]
) -> None:
    print(f"{len(tables)} tables, {seeds} seeds: the score after 10 and {GOAL_AT} trials")
    cases = [(table, 100 * s + t) for t, table in enumerate(tables) for s in range(seeds)]
    goal = 0.0
    for name, run_one in searches.items():
        runs = in_parallel(partial(run_one, *case) for case in cases)
        scores = mean_scores(
            [
                [table.problem.score(table.losses[point]) for point in points]
                for (table, _), points in zip(cases, runs, strict=True)
            ]
        )
        goal = goal or scores[GOAL_AT - 1]
        check(scores[-1] < scores[0], f"{name} improves on its first trial")
        trials = range(1, TRIALS + 1)
        needed = time_to_reach(goal, scores, trials)
        print(
            f"  {name:<34}{scores[9]:>7.0f}{scores[GOAL_AT - 1]:>7.1f}; the first row's after "
            f"{needed:.1f} trials ({GOAL_AT / needed:.2f}x fewer), and 60 after "
            f"{time_to_reach(60, scores, trials):.1f}",
            flush=True,
        )


def run(settings: Settings) -> None:
    tables = load_whole_tables(settings)

    def inspan(prepare: Prepare) -> Callable[[Table, int], list[Point]]:
        return lambda table, seed: search(table, seed, TRIALS, prepare)

    guesses = {
        "Inspan": inspan(knowing_nothing),
        "with a good guess": inspan(partial(with_guess, 1)),
        "with a bad guess": inspan(partial(with_guess, -1)),
        f"Optuna {version('optuna')} TPE, good guess": optuna_with_guess,
    }
    compare_starts(tables, settings.seeds, guesses)
    related = [t for t in tables if sum(other.family == t.family for other in tables) > 1]
    studies = {
        "Inspan": inspan(knowing_nothing),
        "with a related study": inspan(partial(with_study, tables, 1)),
        "with a misleading study": inspan(partial(with_study, tables, -1)),
    }
    compare_starts(related, settings.seeds, studies)
