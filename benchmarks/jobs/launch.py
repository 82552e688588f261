"""Start and end 2 ranks of `true`."""

import subprocess
import time
from collections.abc import Callable
from importlib.metadata import version

from benchmarks.report import Settings, check, compare

LAUNCHERS = {
    "inspan run": (["inspan", "run", "--cpu", "-g", "2"], "RANK"),
    "mpirun": (
        ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2"],
        "OMPI_COMM_WORLD_RANK",
    ),
    f"torchrun {version('torch')}": (["torchrun", "--nproc-per-node", "2", "--no-python"], "RANK"),
}


def timed(launcher: list[str]) -> Callable[[int], float]:
    def measure(_round: int) -> float:
        start = time.perf_counter()
        subprocess.run([*launcher, "true"], check=True, capture_output=True)
        return time.perf_counter() - start

    return measure


def run(_settings: Settings) -> None:
    for name, (launcher, variable) in LAUNCHERS.items():
        shown = subprocess.run([*launcher, "printenv", variable], check=True, capture_output=True)
        check(sorted(shown.stdout.split()) == [b"0", b"1"], f"{name} starts ranks 0 and 1")
    compare({name: timed(launcher) for name, (launcher, _) in LAUNCHERS.items()}, 15, "a launch")
