"""Complete tables of real training runs, on which a search can be scored without training."""

import bisect
import csv
import json
import statistics
from dataclasses import dataclass
from pathlib import Path

FAMILIES = ("hpobench", "hpolib", "nasbench201")


@dataclass(frozen=True)
class Dimension:
    """A numeric parameter is searched as an integer index, and a textual one as a choice."""

    name: str
    size: int
    is_choice: bool

    def expression(self) -> str:
        if self.is_choice:
            return f"{self.name}=choice({','.join(map(str, range(self.size)))})"
        return f"{self.name}=int(0,{self.size - 1})"


class Table:
    def __init__(self, file: Path) -> None:
        space = json.loads((file.parent / "space.json").read_text())
        self.name = file.stem
        self.dimensions = [
            Dimension(name, len(values), isinstance(values[0], str))
            for name, values in space["choices"].items()
        ]
        sign = 1 if space["direction"] == "minimize" else -1
        self.losses: dict[tuple[int, ...], float] = {}
        with file.open() as lines:
            for row in csv.DictReader(lines):
                point = tuple(int(row.pop(dimension.name)) for dimension in self.dimensions)
                self.losses[point] = sign * statistics.fmean(float(v) for v in row.values() if v)
        self._sorted = sorted(self.losses.values())

    def rank(self, loss: float) -> int:
        """1 for the optimum. Ties take the lowest rank."""
        return bisect.bisect_left(self._sorted, loss) + 1


def load_tables(data: Path) -> list[Table]:
    files = [f for family in FAMILIES for f in sorted((data / "tuning" / family).glob("*.csv"))]
    if not files:
        raise SystemExit(f"error: {data} has no tables under tuning/")
    return [Table(file) for file in files]
