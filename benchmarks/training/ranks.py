"""Starts the contenders of the training library's benchmarks, each rank with one thread."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from benchmarks.report import Settings, check, compare

OURS = "inspan-bench-training"
PYTORCH = f"{sys.executable} {Path(__file__).with_name('training_peer.py')}"


def on_ranks(count: int, line: str) -> str:
    return f"inspan run --cpu --nproc-per-node {count} {line}"


def rank_environment(settings: Settings) -> dict[str, str]:
    own = os.environ | {"OMP_NUM_THREADS": "1", "XDG_STATE_HOME": str(settings.scratch)}
    # Real GPUs are shared with other people, under the machine's own leases.
    if not settings.takes_gpus:
        own["INSPAN_LEASE_DIR"] = str(settings.scratch / "leases")
    return own


def race(settings: Settings, title: str, lines: Mapping[str, str], rounds: int) -> None:
    """Each line prints its seconds and a result, and all results have to agree."""
    environment = rank_environment(settings)
    results: list[float] = []

    def contender(line: str) -> Callable[[int], float]:
        def measure(_round: int) -> float:
            done = subprocess.run(line.split(), env=environment, capture_output=True, check=False)
            check(done.returncode == 0, f"{line} works; it said {done.stderr!r}")
            seconds, result = map(float, done.stdout.split())
            # Ranks that never meet train on other gradients.
            if not line.endswith("alone") or "pipeline" in line:
                results.append(result)
                check(math.isclose(result, results[0], rel_tol=2e-2), f"{results} agree")
            return seconds

        return measure

    print(title, flush=True)
    compare({f"  {name}": contender(line) for name, line in lines.items()}, rounds, "")


def timed_lines(line: str, settings: Settings) -> list[tuple[float, str]]:
    """What a command prints, each line with the moment at which it came."""
    with subprocess.Popen(
        line.split(),
        env=rank_environment(settings),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        said = [(time.perf_counter(), text) for text in job.stdout or []]
    check(job.returncode == 0, f"{line} works; it said {said}")
    return said
