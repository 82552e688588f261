"""A third of the space runs out of memory, and the optimum lies just beside it."""

import math
import statistics

from benchmarks.report import Settings
from benchmarks.tuning.problems import beside_a_cliff
from benchmarks.tuning.scoring import auto_and_tpe, compare_scores


def run(settings: Settings) -> None:
    runs = compare_scores("Best loss", auto_and_tpe(), beside_a_cliff, settings.seeds)
    for name, each in runs.items():
        share = statistics.fmean(math.isnan(loss) for _, losses in each for loss in losses[20:])
        print(f"{name}: {share:.1%} of trials 21 to 100 failed")
