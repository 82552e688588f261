"""What `inspan train squad` scores on 2 CPU ranks: predicting alone, and beside transformers."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.recipes import squad_files
from benchmarks.report import Settings, check
from benchmarks.training.ranks import rank_environment

TUNED, PUBLISHED_F1 = "distilbert/distilbert-base-cased-distilled-squad", 87.0


def score(title: str, file: Path, predictions: Path) -> float:
    command = f"inspan train squad --predict-file {file} --score {predictions}"
    scores = json.loads(subprocess.check_output(command.split()))
    print(f"{title:<34}exact {scores['exact']:.2f}, F1 {scores['f1']:.2f}", flush=True)
    return float(scores["f1"])


def run(settings: Settings) -> None:
    def start(line: str) -> None:
        subprocess.run(line.split(), env=rank_environment(settings), check=True)

    dev, scratch = settings.data_files("squad/dev-v1.1*.json")[0], settings.scratch
    predict = f"inspan train squad --cpu --nproc-per-node 2 --model {TUNED} --predict-file {dev}"
    start(f"{predict} --amp bf16 --out {scratch}/tuned")
    f1 = score("The published DistilBERT", dev, scratch / "tuned/predictions.json")
    check(abs(f1 - PUBLISHED_F1) < 0.3, f"its F1 is about {PUBLISHED_F1}")

    model = squad_files.starting_model(settings)
    file = settings.data_files("squad/train-v2.0*.json")[0]
    asked = squad_files.every_nth_paragraph(dev, 5, scratch / "asked.json")
    start(f"{squad_files.our_training(model, file, scratch / 'ours')} --predict-file {asked}")
    start(squad_files.their_training(model, file, "grouped", scratch / "theirs"))
    start(f"{sys.executable} {squad_files.PEER} predict {scratch}/theirs {asked} {scratch}/found")
    ours = score("Fine-tuned by Inspan", asked, scratch / "ours/predictions.json")
    theirs = score("Fine-tuned by transformers", asked, scratch / "found")
    check(ours > theirs - 2, "Inspan's F1 is within 2 points of the peer's, or above it")
