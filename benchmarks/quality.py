"""The rank of the best configuration found in tables of real runs. Lower is better."""

import statistics
import subprocess
from collections.abc import Callable
from functools import partial

import optuna

from benchmarks.report import Settings, check
from benchmarks.tables import Table, load_tables

BUDGETS = (25, 50, 100)
Search = Callable[[Table, int], list[float]]


def with_inspan(sampler: str, table: Table, seed: int) -> list[float]:
    command = ["inspan-bench-sampler", sampler, str(seed), str(BUDGETS[-1]), "pipe"]
    command += [dimension.expression() for dimension in table.dimensions]
    points = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        for line in run.stdout or ():
            points.append(tuple(map(int, line.split())))
            print(table.losses[points[-1]], file=run.stdin, flush=True)
    check(len(set(points)) == BUDGETS[-1], "no configuration is repeated")
    return [table.losses[point] for point in points]


def with_optuna(table: Table, seed: int) -> list[float]:
    losses = []

    def objective(trial: optuna.Trial) -> float:
        point = tuple(
            trial.suggest_categorical(d.name, range(d.size))
            if d.is_choice
            else trial.suggest_int(d.name, 0, d.size - 1)
            for d in table.dimensions
        )
        losses.append(table.losses[point])
        return losses[-1]

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, n_trials=BUDGETS[-1])
    return losses


def scores(search: Search, tables: list[Table], seeds: int) -> list[float]:
    """For each budget, the geometric mean of the best rank over tables and seeds."""
    runs = [(table, search(table, seed)) for table in tables for seed in range(seeds)]
    return [
        statistics.geometric_mean(table.rank(min(losses[:budget])) for table, losses in runs)
        for budget in BUDGETS
    ]


def run(settings: Settings) -> None:
    if settings.data is None:
        print("skipped: pass the folder that holds tuning/ as --data, or set INSPAN_DATA")
        return
    tables = load_tables(settings.data)
    searches: dict[str, Search] = {
        "Inspan TPE": partial(with_inspan, "tpe"),
        f"Optuna {optuna.__version__} TPE": with_optuna,
        "Random": partial(with_inspan, "random"),
    }
    heading = f"{len(tables)} tables, {settings.seeds} seeds"
    print(f"{heading:<24}" + "".join(f"{f'{budget} trials':>18}" for budget in BUDGETS))
    ours: list[float] = []
    for name, search in searches.items():
        row = scores(search, tables, settings.seeds)
        ours = ours or row
        cells = (
            f"{score:.1f} ({score / base:.2f}x)" for score, base in zip(row, ours, strict=True)
        )
        print(f"{name:<24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)
