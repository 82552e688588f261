"""Mean regret after a budget of 5, 10 and 20 full trainings, on learning curves."""

import statistics
from collections.abc import Mapping
from functools import partial
from importlib.metadata import version

from benchmarks.report import Settings, check, in_parallel
from benchmarks.tuning import replay
from benchmarks.tuning.curves import LENGTH, Task, load_tasks

BUDGETS = (5, 10, 20)
# By task and seed, one for each budget.
Regrets = dict[tuple[int, int], list[float]]


def regrets_of(contender: replay.Contender, task: Task, seed: int, workers: int) -> list[float]:
    if contender.knows_budget:
        return [replay.replay(contender, task, seed, budget, workers)[-1] for budget in BUDGETS]
    by_step = replay.replay(contender, task, seed, BUDGETS[-1], workers)
    return [by_step[budget * LENGTH] for budget in BUDGETS]


def measure(contender: replay.Contender, tasks: list[Task], seeds: int, workers: int) -> Regrets:
    cases = [(task, seed) for task in range(len(tasks)) for seed in range(seeds)]
    # With one seed for all tasks, their first trials would be the same.
    jobs = (partial(regrets_of, contender, tasks[t], 100 * s + t, workers) for t, s in cases)
    return dict(zip(cases, in_parallel(jobs), strict=True))


def show(name: str, regrets: Regrets, tasks: list[Task], ours: list[float]) -> list[float]:
    """The two families weigh the same."""
    families = [
        [
            statistics.fmean(r[i] for (t, _), r in regrets.items() if tasks[t].family == family)
            for i in range(len(BUDGETS))
        ]
        for family in dict.fromkeys(task.family for task in tasks)
    ]
    means = [statistics.fmean(each) for each in zip(*families, strict=True)]
    cells = [f"{m:.3f} ({m / base:.2f}x)" for m, base in zip(means, ours or means, strict=True)]
    cells += [" ".join(f"{mean:.3f}" for mean in family) for family in families]
    print(f"  {name:<46}" + "".join(f"{cell:>20}" for cell in cells), flush=True)
    return means


def heading(title: str, tasks: list[Task]) -> None:
    columns = [*map(str, BUDGETS), *dict.fromkeys(task.family for task in tasks)]
    print(f"{title:<48}" + "".join(f"{column:>20}" for column in columns))


def compare_regrets(
    contenders: Mapping[str, replay.Contender], tasks: list[Task], seeds: int, workers: int
) -> dict[str, Regrets]:
    heading(f"{workers} at a time, {seeds} seeds", tasks)
    found: dict[str, Regrets] = {}
    ours: list[float] = []
    for name, contender in contenders.items():
        found[name] = measure(contender, tasks, seeds, workers)
        means = show(name, found[name], tasks, ours)
        ours = ours or means
    check(ours[-1] < 1, "Inspan finds better than a median configuration")
    return found


def run(settings: Settings) -> None:
    tasks = load_tasks(settings)
    optuna = f"Optuna {version('optuna')} TPE"
    contenders = {
        "Inspan, resumable": replay.inspan(resumes=True),
        "Inspan, not resumable": replay.inspan(resumes=False),
        "Halving by promotion, resumable": replay.promotion(resumes=True),
        "Halving by promotion, not resumable": replay.promotion(resumes=False),
        f"{optuna}, successive halving": replay.optuna("SuccessiveHalvingPruner"),
    }
    untold = {"Inspan, resumable, no --reports": replay.inspan(resumes=True, is_told_length=False)}
    alone = compare_regrets(contenders | untold, tasks, settings.seeds, workers=1)
    compare_regrets(contenders, tasks, settings.seeds, workers=4)

    seeds = max(settings.seeds // 10, 1)
    heading(f"1 at a time, the first {seeds} seeds", tasks)
    ours: list[float] = []
    for name in list(contenders)[:2]:
        first = {case: each for case, each in alone[name].items() if case[1] < seeds}
        means = show(name, first, tasks, ours)
        ours = ours or means
    theirs = measure(replay.syne_tune(), tasks, seeds, workers=1)
    show(f"Syne Tune {version('syne-tune')}, ASHA with CQR", theirs, tasks, ours)
