"""The memory that activation checkpointing saves on a CPU, beside torch.utils.checkpoint."""

import math
import subprocess

from benchmarks.report import Settings, check
from benchmarks.training.ranks import OURS, PYTORCH, on_ranks, rank_environment


def run(settings: Settings) -> None:
    # Freed tensors then go back to the system, so the peak is that of the tensors that are alive.
    environment = rank_environment(settings) | {"MALLOC_MMAP_THRESHOLD_": "65536"}
    lines = {
        "Inspan, recompute": f"{OURS} blocks 5 recompute",
        "Inspan": f"{OURS} blocks 5",
        "PyTorch, checkpoint": f"{PYTORCH} blocks 5 recompute",
        "PyTorch": f"{PYTORCH} blocks 5",
    }
    results = []
    for name, line in lines.items():
        done = subprocess.run(
            on_ranks(1, line).split(), env=environment, capture_output=True, check=False
        )
        check(done.returncode == 0, f"{line} works; it said {done.stderr!r}")
        results.append([float(word) for word in done.stdout.split()])
        (kibibytes, seconds, gradient), ours = results[-1], results[0]
        check(math.isclose(gradient, ours[2], rel_tol=1e-3), f"the gradients agree in {results}")
        print(
            f"{name:<24}{kibibytes * 1024e-6:>6.0f} MB {kibibytes / ours[0]:>5.2f}x"
            f"{seconds:>8.2f} s a step {seconds / ours[1]:>5.2f}x"
        )
