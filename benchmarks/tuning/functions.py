"""The best loss found on continuous functions, in percent of a random point's. Lower is better."""

import statistics
from functools import partial

from benchmarks.report import Settings
from benchmarks.tuning.problems import functions
from benchmarks.tuning.scoring import auto_and_tpe, best_score, compare_scores


def run(settings: Settings) -> None:
    for title, noise, in_flight in [
        ("Exact", 0, 1),
        ("Noisy", 0.2, 1),
        ("Noisy, 8 in flight", 0.2, 8),
    ]:
        problems = partial(functions, noise=noise)
        runs = compare_scores(title, auto_and_tpe(), problems, settings.few_seeds, in_flight)
        for name in (problem.name for problem in functions(0)):
            ours, peer = (
                statistics.geometric_mean(best_score(*run) for run in each if run[0].name == name)
                for each in runs.values()
            )
            print(f"    {name:<14} at the end: {ours:.3g} and {peer:.3g} ({peer / ours:.2f}x)")
