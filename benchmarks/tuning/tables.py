"""Complete tables of real training runs, on which a search can be scored without training."""

import bisect
import csv
import json
import statistics
from dataclasses import dataclass
from pathlib import Path

from benchmarks.report import Settings
from benchmarks.tuning.problems import Dimension, Point, Problem

FAMILIES = ("hpobench", "hpolib", "nasbench201")


@dataclass(frozen=True)
class Table:
    family: str
    problem: Problem
    losses: dict[Point, float]  # in the order of the file


def load_table(file: Path) -> Table:
    """Scored by the rank in the table: 1 for the optimum, and the lowest among ties."""
    space = json.loads((file.parent / "space.json").read_text())
    dimensions = [
        Dimension(name, "choice" if isinstance(values[0], str) else "index", len(values))
        for name, values in space["choices"].items()
    ]
    sign = 1 if space["direction"] == "minimize" else -1
    losses: dict[Point, float] = {}
    with file.open() as lines:
        for row in csv.DictReader(lines):
            point = tuple(int(row.pop(dimension.name)) for dimension in dimensions)
            losses[point] = sign * statistics.fmean(float(v) for v in row.values() if v)
    ordered = sorted(losses.values())
    problem = Problem(
        file.stem, dimensions, losses.__getitem__, lambda x: bisect.bisect_left(ordered, x) + 1
    )
    return Table(file.parent.name, problem, losses)


def load_whole_tables(settings: Settings) -> list[Table]:
    files = [file for family in FAMILIES for file in settings.data_files(f"tuning/{family}/*.csv")]
    return [load_table(file) for file in files]


def load_tables(settings: Settings) -> list[Problem]:
    return [table.problem for table in load_whole_tables(settings)]


def load_costs(settings: Settings, table: Table, *columns: str) -> dict[Point, float]:
    """The first of `columns` that is known for that table."""
    (file,) = settings.data_files(f"tuning-costs/{table.problem.name}.csv")
    with file.open() as lines:
        rows = list(csv.DictReader(lines))
    column = next(each for each in columns if each in rows[0])
    return dict(zip(table.losses, (float(row[column]) for row in rows), strict=True))
