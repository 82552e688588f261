"""The slowest suggestion of `auto` as a study grows, with 8 trials in flight and some failing."""

import math
import statistics
import time

from benchmarks.report import Settings, check
from benchmarks.tuning import searchers
from benchmarks.tuning.problems import Dimension, Point, unit_cube

SIZES = (100, 1000, 10_000)
IN_FLIGHT = 8
SPACE = [*unit_cube(16), *(Dimension(f"c{i}", "choice", 4) for i in range(4))]


def loss(point: Point) -> float:
    fails = point[0] > 0.8 or math.sin(1e4 * point[1]) > 0.99
    return math.nan if fails else sum((x - 0.4) ** 2 for x in point)


def run(_settings: Settings) -> None:
    points: list[Point] = []
    seconds = []
    with searchers.drive("auto", 0, [d.expression() for d in SPACE]) as driver:
        for trial in range(SIZES[-1]):
            if trial >= IN_FLIGHT:
                driver.tell(trial - IN_FLIGHT, loss(points[-IN_FLIGHT]))
            points.append(driver.ask())
            seconds.append(driver.seconds)
    check(len(set(points)) == len(points), "no configuration is repeated")

    # Optuna gets the same history.
    peer = searchers.Optuna("TPESampler", SPACE, 0)
    for size in SIZES:
        for point in points[len(peer.study.trials) : size]:
            peer.add(point, loss(point))
        theirs = []
        for _ in range(5):
            start = time.perf_counter()
            peer.ask()
            theirs.append(time.perf_counter() - start)
        ours, tpe = statistics.median(seconds[size - 50 : size]), statistics.median(theirs)
        print(
            f"{size:>6} trials: slowest so far {max(seconds[:size]) * 1e3:.1f} ms, "
            f"median {ours * 1e3:.1f} ms; Optuna's TPE {tpe * 1e3:.1f} ms ({tpe / ours:.1f}x)"
        )
