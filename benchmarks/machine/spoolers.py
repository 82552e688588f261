"""Submit and drain 1,000 trivial jobs, 8 at a time, beside gflow and task-spooler."""

import itertools
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.server import shared_server

JOBS = 1000
SLOTS = 8
JOB = "./job"

# Each has what it needs before the clock starts, and what is timed.
INSPAN_BATCH = (f"yes {JOB} | head -n {JOBS} > jobs", "inspan batch jobs && inspan wait jobs")
INSPAN_EACH = (
    ":",
    f"for _ in $(seq {JOBS}); do inspan run --detach --name jobs {JOB}; done; inspan wait jobs",
)
TSP = (
    f"export TS_SOCKET=$PWD/socket TMPDIR=$PWD TS_MAXFINISHED={JOBS}; tsp -S {SLOTS}",
    f"for _ in $(seq {JOBS}); do tsp {JOB}; done; tsp -w; until all_ran; do sleep 0.01; done",
)


def gflow(executor: str, submit: str) -> tuple[str, str]:
    config = f'[executor]\\ntype = "{executor}"\\n'
    start = f"mkdir -p .config/gflow; printf '{config}' > .config/gflow/gflow.toml; gflowd start; "
    start += "until ginfo; do sleep 0.1; done"
    return start, f"{submit}; until all_ran; do sleep 0.01; done"


def timed(prepare: str, work: str) -> Callable[[int], float]:
    """In a network of its own, with only loopback."""
    script = f"""
        ip link set lo up
        printf '#!/bin/sh\\necho >> %s/ran\\n' "$PWD" > job; chmod +x job; : > ran
        all_ran() {{ (($(stat -c %s ran) >= {JOBS})); }}
        {prepare}
        start=$EPOCHREALTIME
        {work}
        echo $start $EPOCHREALTIME > times
    """

    def measure(_round: int) -> float:
        with shared_server(BUILD, SLOTS) as server:
            paths = [
                server.environment["PATH"],
                Path(sys.executable).parent,
                Path(shutil.which("tmux") or "").parent,
                "/usr/sbin",
            ]
            variables = {"PATH": ":".join(map(str, paths)), "TMUX_TMPDIR": str(server.folder)}
            # NVML's unversioned name, which gflow loads.
            (server.folder / "lib/libnvidia-ml.so").symlink_to("libnvidia-ml.so.1")
            subprocess.run(
                ["unshare", "--map-root-user", "--net", "bash", "-ec", script],
                cwd=server.folder,
                env=server.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=True,
                timeout=1200,
            )
            check((server.folder / "ran").stat().st_size == JOBS, "each job ran once")
            start, end = map(float, (server.folder / "times").read_text().split())
            return (end - start) / JOBS

    return measure


def run(_settings: Settings) -> None:
    contenders = {"Inspan, one batch": INSPAN_BATCH, "Inspan, a command each": INSPAN_EACH}
    submissions = {
        "array": f"gbatch --auto-close --gpus 1 --array 1-{JOBS} {JOB}",
        "each": f"for _ in $(seq {JOBS}); do gbatch --auto-close --gpus 1 {JOB}; done",
    }
    for executor, (how, submit) in itertools.product(("process", "tmux"), submissions.items()):
        contenders[f"gflow {version('runqd')}, {executor}, {how}"] = gflow(executor, submit)
    if shutil.which("tsp"):
        contenders["task-spooler, no GPUs"] = TSP
    else:
        print("task-spooler is left out: install the Debian package of that name")
    compare({name: timed(*steps) for name, steps in contenders.items()}, rounds=3, unit="a job")
