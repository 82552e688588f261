"""What all benchmarks share: their settings, their checks, and the table of medians."""

import multiprocessing
import os
import statistics
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

BUILD = Path(__file__).parents[1] / "build/release"
T = TypeVar("T")
_jobs: list[Callable[[], object]] = []


class MissingDataError(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    scratch: Path
    data: Path | None
    seeds: int
    takes_gpus: bool = False

    @property
    def few_seeds(self) -> int:
        """For where a peer is slow."""
        return max(self.seeds // 3, 1)

    def data_files(self, pattern: str) -> list[Path]:
        if self.data is None:
            top = Path(pattern).parts[0]
            raise MissingDataError(f"pass the folder with {top}/ as --data, or set INSPAN_DATA")
        if files := sorted(self.data.glob(pattern)):
            return files
        raise SystemExit(f"error: {self.data} has no {pattern}")


def _run_job(index: int) -> Any:
    return _jobs[index]()


def in_parallel(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """For what is scored and not timed. The workers are forks, so a job need not be picklable."""
    _jobs[:] = jobs
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        return pool.map(_run_job, range(len(_jobs)), chunksize=1)


def check(holds: bool, claim: str) -> None:
    if not holds:
        raise SystemExit(f"error: a benchmark gave a wrong answer; expected that {claim}")


def compare(contenders: Mapping[str, Callable[[int], float]], rounds: int, unit: str) -> None:
    """Print each contender's median seconds, and its ratio to the first.

    They take turns, so that a slow spell of the machine hits them alike. Each gets the number of
    the round.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name, measure in contenders.items():
            times[name].append(measure(number))
    ours = statistics.median(next(iter(times.values())))
    for name, seconds in times.items():
        median = statistics.median(seconds)
        spread = f"({min(seconds) * 1e3:.4g} to {max(seconds) * 1e3:.4g})"
        print(f"{name:<34}{median * 1e3:>10.4g} ms {unit}  {median / ours:>7.2f}x  {spread}")
