"""What all benchmarks share: their settings, their checks, and the table of medians."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).parents[1] / "build/release"


@dataclass(frozen=True)
class Settings:
    scratch: Path
    data: Path | None
    seeds: int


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
        spread = f"({min(seconds) * 1e3:.3g} to {max(seconds) * 1e3:.4g})"
        print(f"{name:<34}{median * 1e3:>10.3f} ms {unit}  {median / ours:>7.1f}x  {spread}")
