"""A whole epoch of ResNet-18 on the flowers and 2 CPU ranks, beside the same under torchrun."""

import itertools
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from benchmarks.report import Settings, check, compare
from benchmarks.training.ranks import timed_lines

EPOCHS = 3


def run(settings: Settings) -> None:
    flowers = settings.data_files("flowers")[0]
    out = settings.scratch / "out"

    def contender(line: str) -> Callable[[int], float]:
        def measure(_round: int) -> float:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            said = timed_lines(line, settings)
            ends = [moment for moment, text in said if text.startswith("epoch=")]
            check(len(ends) == EPOCHS, f"{line} trains; it said {said}")
            return statistics.mean(b - a for a, b in itertools.pairwise(ends))

        return measure

    script = Path(__file__).with_name("images_peer.py")
    peer = f"torchrun --standalone --nproc-per-node 2 {script} {flowers} {EPOCHS} {out}/last"
    ours = f"inspan train images {flowers} --cpu --nproc-per-node 2 --epochs {EPOCHS} --out {out}"
    lines = {"Inspan": ours, "torchrun": peer, "torchrun, channels-last": f"{peer} channels-last"}
    compare({name: contender(line) for name, line in lines.items()}, 3, "an epoch")
