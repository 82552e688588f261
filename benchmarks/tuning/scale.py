"""Searches of 10,000 trials: what a trial costs early and late, and reading the study."""

import itertools
import subprocess
import time
from dataclasses import dataclass

import optuna
import psutil

from benchmarks.report import Settings, check, compare
from benchmarks.training.ranks import rank_environment
from benchmarks.tuning.trials import NAMES

TRIALS, SPAN = 10_000, 1000
OBJECTIVE = f"""
def objective(trial):
    loss = sum(trial.suggest_float(name, -5, 5) ** 2 for name in {list(NAMES)})
    if trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd":
        loss += trial.suggest_float("momentum", 0, 0.99, step=0.01) - 0.5
    return loss
"""


@dataclass
class Reading:
    moment: float
    memory: int
    descriptors: int


def search(settings: Settings, storage: str, work: list[str]) -> list[Reading]:
    """A reading after each thousand trials. The descriptors are the most of that thousand."""
    options = f"--cpu -n {TRIALS} --minimize loss --seed 0 --parallel 1 --study s"
    readings, finished, descriptors = [], 0, 0
    with psutil.Popen(
        ["inspan", "tune", *options.split(), "--storage", storage, *work],
        env=rank_environment(settings),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as process:
        for _ in filter(lambda line: line.startswith(b"["), process.stderr):
            finished += 1
            descriptors = max(descriptors, process.num_fds())
            # Just before the end, so that the process is still there.
            if finished % SPAN == SPAN - 10:
                memory = process.memory_info().rss
                readings.append(Reading(time.perf_counter(), memory, descriptors))
                descriptors = 0
            if len(readings) == TRIALS // SPAN:
                break
        process.communicate()
    check(process.returncode == 0, "the search succeeds")
    return readings


def print_growth(title: str, readings: list[Reading]) -> None:
    print(title)
    for index, (before, now) in enumerate(itertools.pairwise(readings), start=2):
        print(
            f"  up to trial {index * SPAN:>6}: {(now.moment - before.moment) / SPAN * 1e3:5.1f} ms "
            f"and {(now.memory - before.memory) / SPAN / 1e3:4.1f} kB a trial, "
            f"{now.memory / 1e6:.0f} MB in all, at most {now.descriptors} descriptors"
        )


def run(settings: Settings) -> None:
    storage = f"sqlite:///{settings.scratch}/command.db"
    command = ["echo", *(f"{name}=uniform(-5,5)" for name in NAMES)]
    print_growth("A command", search(settings, storage, command))

    script = settings.scratch / "objective.py"
    script.write_text(OBJECTIVE)
    other, objective = f"sqlite:///{settings.scratch}/objective.db", f"{script}:objective"
    print_growth("An objective with a conditional parameter", search(settings, other, [objective]))

    def ours(action: str) -> float:
        start = time.perf_counter()
        printed = subprocess.check_output(f"inspan study {action} --storage {storage}".split())
        check(len(printed) > TRIALS, "the study is printed")
        return time.perf_counter() - start

    def theirs(_round: int) -> float:
        start = time.perf_counter()
        check(len(optuna.load_study(study_name="s", storage=storage).trials) == TRIALS, "it loads")
        return time.perf_counter() - start

    contenders = {
        "inspan study show": lambda _: ours("show"),
        "inspan study report": lambda _: ours("report -o -"),
        "Optuna, only loading the trials": theirs,
    }
    compare(contenders, 3, "")
