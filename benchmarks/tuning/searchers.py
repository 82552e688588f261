"""Inspan's samplers and their peers, behind one interface."""

import contextlib
import math
import random
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, Protocol

from benchmarks.tuning.problems import Dimension, Point, Problem


class Searcher(Protocol):
    def ask(self) -> Point: ...

    def tell(self, trial: int, loss: float) -> None:
        """A NaN is a failure."""


Start = Callable[[Sequence[Dimension], int], AbstractContextManager[Searcher]]


class Driver:
    """Speaks to benchmarks/tuning/sampler_driver.cpp."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process
        self.seconds = 0.0

    def request(self, command: str) -> Point:
        assert self.process.stdout is not None
        print(command, file=self.process.stdin, flush=True)
        *answer, self.seconds = map(float, self.process.stdout.readline().split())
        return tuple(answer)

    def ask(self) -> Point:
        return self.request("ask")

    def tell(self, trial: int, loss: float) -> None:
        self.send("tell", trial, 0, loss)

    def send(self, *words: object) -> None:
        """For a command that has no answer."""
        print(*words, file=self.process.stdin)


@contextlib.contextmanager
def drive(sampler: str, seed: int, ranges: Sequence[str]) -> Iterator[Driver]:
    command = ["inspan-bench-sampler", sampler, str(seed), *ranges]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield Driver(run)


def inspan(sampler: str) -> Start:
    return lambda dimensions, seed: drive(sampler, seed, [d.expression() for d in dimensions])


class Optuna:
    def __init__(
        self,
        sampler: str,
        dimensions: Sequence[Dimension],
        seed: int,
        pruner: Any = None,
        objectives: int = 1,
    ) -> None:
        self.optuna = import_module("optuna")
        # Hyperband draws its brackets from the study's name.
        self.study = self.optuna.create_study(
            study_name=str(seed),
            sampler=getattr(self.optuna.samplers, sampler)(seed=seed),
            pruner=pruner,
            directions=["minimize"] * objectives,
        )
        self.dimensions = dimensions

    def ask(self) -> Point:
        trial = self.newest = self.study.ask()

        def suggest(d: Dimension) -> Any:
            if d.kind == "choice":
                return trial.suggest_categorical(d.name, range(d.size))
            return (
                trial.suggest_int(d.name, 0, d.size - 1)
                if d.size
                else trial.suggest_float(d.name, 0, 1)
            )

        return tuple(map(suggest, self.dimensions))

    def tell(self, trial: int, loss: float) -> None:
        if math.isnan(loss):
            self.study.tell(trial, state=self.optuna.trial.TrialState.FAIL)
        else:
            self.study.tell(trial, loss)

    def add(self, point: Point, loss: float) -> None:
        """As a trial that has ended."""
        values = zip(self.dimensions, point, strict=True)
        self.study.enqueue_trial({d.name: int(v) if d.size else v for d, v in values})
        self.ask()
        self.tell(self.newest.number, loss)


def optuna(sampler: str) -> Start:
    return lambda dimensions, seed: contextlib.nullcontext(Optuna(sampler, dimensions, seed))


class Hyperopt:
    """Its TPE, one trial at a time as `fmin` runs it."""

    def __init__(self, dimensions: Sequence[Dimension], seed: int) -> None:
        self.hyperopt = import_module("hyperopt")
        hp = self.hyperopt.hp

        def prior(d: Dimension) -> Any:
            if d.kind == "choice":
                return hp.choice(d.name, list(range(d.size)))
            # Half a step past each end, so that all indices are equally likely.
            return (
                hp.quniform(d.name, -0.499, d.size - 0.501, 1)
                if d.size
                else hp.uniform(d.name, 0, 1)
            )

        self.names = [d.name for d in dimensions]
        self.domain = self.hyperopt.Domain(sum, [prior(d) for d in dimensions])
        self.trials = self.hyperopt.Trials()
        self.seeds = random.Random(seed)

    def ask(self) -> Point:
        self.trials.refresh()
        ids, seed = self.trials.new_trial_ids(1), self.seeds.getrandbits(31)
        documents = self.hyperopt.tpe.suggest(ids, self.domain, self.trials, seed)
        self.trials.insert_trial_docs(documents)
        self.trials.refresh()
        return tuple(float(documents[0]["misc"]["vals"][name][0]) for name in self.names)

    def tell(self, trial: int, loss: float) -> None:
        result = {"status": "fail"} if math.isnan(loss) else {"status": "ok", "loss": loss}
        self.trials.trials[trial].update(state=self.hyperopt.JOB_STATE_DONE, result=result)


def hyperopt(dimensions: Sequence[Dimension], seed: int) -> AbstractContextManager[Searcher]:
    return contextlib.nullcontext(Hyperopt(dimensions, seed))


def search(start: Start, problem: Problem, seed: int, trials: int, in_flight: int) -> list[float]:
    """Each trial's true loss. The sampler hears of it, with noise, `in_flight` trials later."""
    noise = random.Random(seed)
    losses: list[float] = []
    with start(problem.dimensions, seed) as searcher:
        for trial in range(trials):
            if (ended := trial - in_flight) >= 0:
                searcher.tell(ended, losses[ended] * noise.lognormvariate(0, problem.noise))
            losses.append(problem.loss(searcher.ask()))
    return losses
