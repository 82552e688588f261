"""Submit and drain 1,000 trivial jobs on 8 stand-in GPUs, beside gflow and task-spooler."""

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
UNTIL_ALL_RAN = "until (($(stat -c %s ran) >= jobs)); do sleep 0.01; done"


def timed(prepare: str, work: str, jobs: int = JOBS) -> Callable[[int], float]:
    """Only `work` is timed. Both run in a network of their own, with only loopback."""
    script = f"""
        ip link set lo up
        printf '#!/bin/sh\\necho >> %s/ran\\n' "$PWD" > job; chmod +x job; : > ran
        jobs={jobs}
        {prepare}
        start=$EPOCHREALTIME
        {work}
        echo $start $EPOCHREALTIME > times
    """

    def measure(_round: int) -> float:
        with shared_server(BUILD, SLOTS) as server:
            tmux = Path(shutil.which("tmux") or "tmux")
            paths = [Path(sys.executable).parent, tmux.parent, "/usr/sbin"]
            path = ":".join(map(str, [server.folder / "bin", *paths, server.environment["PATH"]]))
            # gflow's jobs start in login shells, and it loads NVML by its unversioned name.
            (server.folder / ".bash_profile").write_text(f"PATH={path}\n")
            (server.folder / "lib/libnvidia-ml.so").symlink_to("libnvidia-ml.so.1")
            subprocess.run(
                ["unshare", "--map-root-user", "--net", "bash", "-ec", script],
                cwd=server.folder,
                env=server.environment | {"PATH": path, "TMUX_TMPDIR": str(server.folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                check=True,
                timeout=600,
            )
            check((server.folder / "ran").stat().st_size == jobs, "each job ran once")
            start, end = map(float, (server.folder / "times").read_text().split())
            return (end - start) / jobs

    return measure


def gflow(executor: str, options: str, jobs: int) -> Callable[[int], float]:
    """The clock stops when its last job has run, and does not wait for gflow to notice."""
    prepare = f"""
        mkdir -p .config/gflow
        printf '[executor]\\ntype = "{executor}"\\n' > .config/gflow/gflow.toml
        gflowd start --gpu-poll-interval-secs 1; until ginfo; do sleep 0.1; done
    """
    return timed(
        prepare, f"gbatch --auto-close {options} --array 1-$jobs ./job; {UNTIL_ALL_RAN}", jobs
    )


def run(_settings: Settings) -> None:
    each = "for _ in $(seq $jobs); do"
    name = f"gflow {version('runqd')}"
    contenders = {
        "Inspan, one batch": timed(
            "yes ./job | head -n $jobs > all", "inspan batch all; inspan wait all"
        ),
        "Inspan, a command each": timed(
            "", f"{each} inspan run --detach --name all ./job; done; inspan wait all"
        ),
        # With a GPU for each job it is too slow for 1,000.
        f"{name}, tmux, 16 jobs": gflow("tmux", "--gpus 1", 16),
        f"{name}, processes, 16 jobs": gflow("process", "--gpus 1", 16),
        f"{name}, no GPUs, no limit": gflow("process", "", JOBS),
    }
    if shutil.which("tsp"):
        prepare = f"export TS_SOCKET=$PWD/socket TMPDIR=$PWD; tsp -S {SLOTS}"
        contenders["task-spooler, no GPUs"] = timed(
            prepare, f"{each} tsp ./job; done; {UNTIL_ALL_RAN}"
        )
    else:
        print("task-spooler is left out: install the Debian package of that name")
    compare(contenders, rounds=3, unit="a job")
