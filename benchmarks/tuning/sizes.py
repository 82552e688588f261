"""Large searches: long curves, many workers on one SQLite file, and many queued trials."""

import subprocess
import sys
import time
from pathlib import Path

import optuna

from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.server import Server, shared_server

WORKERS, TRIALS_EACH, TRIAL_SECONDS = 32, 20, 0.2
# A child starts with its parent's peak, so the parent has to be small.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_megabytes(server: Server, folder: Path, line: str, *words: str) -> float:
    command = [sys.executable, "-S", "-c", PEAK, "inspan", *line.split(), *words]
    done = subprocess.run(command, cwd=folder, env=server.environment, capture_output=True)
    check(done.returncode == 0, f"inspan {line} succeeds")
    return int(done.stdout.split()[-1]) * 1024 / 1e6


def long_curves(server: Server, folder: Path) -> None:
    script = "seq 100000 | sed s/.*/step=\\&\\ loss=$0\\&/"
    search = ["--minimize", "loss", "--study", "long", "sh", "-c", script, "int(1,999)"]
    peaks = {
        "the search": peak_megabytes(server, folder, "tune -n 100 --sampler random", *search),
        "report": peak_megabytes(server, folder, "study report -o report.html"),
        "resuming with --prune": peak_megabytes(
            server, folder, "tune -n 101 --resume --prune asha", *search
        ),
    }
    for name, peak in peaks.items():
        print(f"100 trials of 100,000 steps, {name:<24}{peak:>6.0f} MB")


def workers(server: Server, folder: Path, is_shared: bool, number: int) -> float:
    """Each worker stands for a machine with one GPU."""
    place = folder / f"workers-{is_shared}-{number}"
    place.mkdir()
    total = WORKERS * TRIALS_EACH if is_shared else TRIALS_EACH
    options = f"tune -n {total} --parallel 1 --minimize loss --study s --storage"
    trial = ["sh", "-c", f"sleep {TRIAL_SECONDS}; echo loss=$0", *["uniform(0,1)"] * 5]
    files = ["s.db" if is_shared else f"s{worker}.db" for worker in range(WORKERS)]
    start = time.perf_counter()
    processes = [
        subprocess.Popen(
            ["inspan", *options.split(), file, *trial],
            cwd=place,
            env=server.environment | {"INSPAN_LEASE_DIR": str(place / f"leases{worker}")},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        for worker, file in enumerate(files)
    ]
    check(all(process.wait() == 0 for process in processes), "every worker succeeds")
    seconds = time.perf_counter() - start
    trials = optuna.load_study(study_name="s", storage=f"sqlite:///{place / files[0]}").trials
    check([trial.value is None for trial in trials] == [False] * total, "each trial ran once")
    return seconds


def queued(server: Server, folder: Path, count: int) -> float:
    storage = f"sqlite:///{folder}/queued-{count}.db"
    command = ["inspan", "tune", "-n", str(count), "--minimize", "x", "--study", "s"]
    command += [f"--try=x={x}" for x in range(count)]
    command += ["--storage", storage, "echo", "x=int(0,99999)"]
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=server.environment, capture_output=True, check=True)
    seconds = time.perf_counter() - start
    trials = optuna.load_study(study_name="s", storage=storage).trials
    check([trial.value for trial in trials] == list(range(count)), "the queue runs in its order")
    return seconds / count


def run(settings: Settings) -> None:
    folder = settings.scratch
    with shared_server(BUILD, 1) as server:
        print(f"{WORKERS} workers, each with {TRIALS_EACH} trials of {TRIAL_SECONDS} s")
        contenders = {
            "the trials alone": lambda _: TRIALS_EACH * TRIAL_SECONDS,
            "on one SQLite file": lambda number: workers(server, folder, True, number),
            "on a file each": lambda number: workers(server, folder, False, number),
        }
        compare(contenders, 3, "")
        for count in (500, 2000, 8000):
            print(f"{count:>5} queued trials: {queued(server, folder, count) * 1e3:.1f} ms each")
        long_curves(server, folder)
