"""The training library on 2 GPUs, beside PyTorch's DDP and transformers. See ./dev gpu-check."""

import os
import tempfile
from pathlib import Path

from benchmarks import squad, squad_files
from benchmarks.ranks import OURS, PYTORCH, race
from benchmarks.report import BUILD, MissingDataError, Settings

WORKS = {
    "An all-reduce of 25 MiB": f"all-reduce {25 << 20} 200",
    "A 20-64-1 perceptron": "perceptron 2000",
    "Five convolutional blocks": "cnn 100",
}


def run(settings: Settings) -> None:
    for title, work in WORKS.items():
        programs = {"Inspan": f"{OURS} {work}", "PyTorch": f"{PYTORCH} {work}"}
        if work.startswith("cnn"):
            programs["PyTorch, channels-last"] = f"{PYTORCH} {work} channels-last"
        race(settings, title, {n: f"inspan run -g 2 {line}" for n, line in programs.items()}, 3)
    try:
        settings.data_files("squad/train-v2.0*.json")
        model = squad_files.starting_model(settings)
    except (MissingDataError, OSError) as error:
        print(f"Question answering is skipped: {error}")
    else:
        squad.race_training(settings, model, 4000)


if __name__ == "__main__":
    data = os.environ.get("INSPAN_DATA")
    with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
        run(Settings(Path(scratch), Path(data) if data else None, seeds=1, takes_gpus=True))
