"""Features and training steps for question answering on 2 CPU ranks, beside transformers."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.recipes import squad_files
from benchmarks.report import Settings, check, compare
from benchmarks.training.ranks import timed_lines


def race_features(model: Path, file: Path) -> None:
    memories: dict[str, list[tuple[float, float]]] = {}
    checksums: set[float] = set()

    def contender(name: str, program: list[str]) -> Callable[[int], float]:
        def measure(_round: int) -> float:
            printed = subprocess.check_output([*program, "features", model, file], text=True)
            seconds, growth, peak, checksum = map(float, printed.split())
            memories.setdefault(name, []).append((growth, peak))
            checksums.add(checksum)
            check(len(checksums) == 1, f"the features' checksums {checksums} agree")
            return seconds

        return measure

    print(f"Features of {file.name}", flush=True)
    programs = {
        "  Inspan": ["inspan-bench-squad"],
        "  transformers": [sys.executable, str(squad_files.PEER)],
    }
    compare({name: contender(name, program) for name, program in programs.items()}, 3, "a file")
    for name, pairs in memories.items():
        growth, peak = (statistics.median(part) / 1e6 for part in zip(*pairs, strict=True))
        print(f"{name:<34}{growth:>10.0f} MB more than before, {peak:.0f} MB at the peak")


def race_training(settings: Settings, model: Path, questions: int) -> None:
    whole = settings.data_files("squad/train-v2.0*.json")[0]
    file = squad_files.some_questions(whole, questions, settings.scratch / "few")
    out = settings.scratch / "out"
    last_steps: set[str] = set()

    def contender(line: str) -> Callable[[int], float]:
        def measure(_round: int) -> float:
            shutil.rmtree(out, ignore_errors=True)
            said = timed_lines(line, settings)
            start = next(moment for moment, text in said if " on " in text and "training" in text)
            end, last = [(moment, text) for moment, text in said if text.startswith("step=")][-1]
            last_steps.add(last.split()[0])
            check(len(last_steps) == 1, f"all take the same number of steps, not {last_steps}")
            return end - start

        return measure

    print("An epoch of DistilBERT", flush=True)
    lines = {"  Inspan": squad_files.our_training(model, file, out) + " --log-steps 1"}
    paddings = {"padded to 384": "fixed", "dynamic": "dynamic", "grouped too": "grouped"}
    for title, padding in paddings.items():
        lines[f"  transformers, {title}"] = squad_files.their_training(model, file, padding, out)
    compare({name: contender(line) for name, line in lines.items()}, 1, "an epoch")


def run(settings: Settings) -> None:
    file = settings.data_files("squad/dev-v2.0*.json")[0]
    model = squad_files.starting_model(settings)
    race_features(model, file)
    race_training(settings, model, questions=192)
