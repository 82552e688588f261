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


def time_hard_cases(points: list[Point]) -> None:
    """With the same trials as a history."""
    ranges = [d.expression() for d in SPACE]

    def show(name: str, driver: searchers.Driver, command: str) -> None:
        seconds = []
        for _ in range(20):
            driver.request(command)
            seconds.append(driver.seconds)
        print(f"{len(points):>6} trials, {name}: slowest {max(seconds) * 1e3:.1f} ms")

    with searchers.drive("auto", 0, ranges) as driver:
        driver.send("plan none 0 0 1000h")
        for trial, point in enumerate(points):
            driver.send("guess", *point)
            driver.send("tell", trial, 1 + point[2], loss(point), point[0], -point[3])
        show("3 objectives and a time budget", driver, "ask")
    with searchers.drive("auto", 0, ranges) as driver:
        driver.send("plan auto 1 50", len(points) // 8)
        for trial, point in enumerate(points):
            driver.send("guess", *point)
            steps = 50 if trial % 50 == 0 else 7 if trial % 5 == 0 else 4
            driver.send("curve", trial, *(sum(point) + 1 / step for step in range(1, steps + 1)))
        show("most of them paused", driver, "next")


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
    time_hard_cases(points)
