"""What watching a job costs, and how soon a freed device is taken."""

import statistics
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.report import BUILD, Settings, check
from benchmarks.server import shared_server

SECONDS = 60
SCRIPTS = {
    "printing": "import time\nwhile True: print('step=1 loss=0.5', flush=True); time.sleep(0.01)",
    "silent": "import time\nwhile True: sum(range(1000)); time.sleep(0.1)",
}


def cpu_seconds(process: psutil.Process) -> float:
    """From the scheduler, since ticks of 10 ms are too coarse."""
    files = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def watch_costs(kind: str, script: str, environment: dict[str, str]) -> None:
    ranks = ["--nproc-per-node", "2", "--no-python", psutil.Process().exe(), "-c", script]
    quiet = subprocess.DEVNULL
    ours = psutil.Popen(["inspan", "run", *ranks], env=environment, stdout=quiet, stderr=quiet)
    peer = psutil.Popen(["torchrun", *ranks], stdout=quiet, stderr=quiet)
    try:
        while len(peer.children()) < 2 or len(ours.children(recursive=True)) < 3:
            check(ours.poll() is None and peer.poll() is None, "both launchers start 2 ranks")
            time.sleep(0.1)
        watchers = {"keeper": ours.children()[0], "inspan run": ours, "torchrun": peer}
        before = {name: cpu_seconds(process) for name, process in watchers.items()}
        time.sleep(SECONDS)
        keeper_memory = watchers["keeper"].memory_info().rss
        for name, process in watchers.items():
            share = (cpu_seconds(process) - before[name]) / SECONDS
            memory = process.memory_info().rss
            size = f"{memory / 1e6:>7.1f} MB {memory / keeper_memory:>5.1f}x"
            print(f"{f'{name}, 2 {kind} ranks':<34}{size}  {share:>7.3%} of a core")
    finally:
        for launcher in (ours, peer):
            launcher.terminate()
            launcher.wait()


def handover(environment: dict[str, str]) -> float:
    """Seconds from one job's last instruction to the first of the job that waited for it."""
    run, pipe = ["inspan", "run", "-g", "8", "--single"], subprocess.PIPE
    first = [*run, "sh", "-c", "echo; read line; exec date +%s.%N"]
    with subprocess.Popen(first, env=environment, stdin=pipe, stdout=pipe) as holder:
        assert holder.stdout is not None
        holder.stdout.readline()
        second = [*run, "date", "+%s.%N"]
        with subprocess.Popen(second, env=environment, stdout=pipe, stderr=pipe) as waiter:
            # Long enough for its own retries to be a second apart.
            time.sleep(1.5)
            ended, _ = holder.communicate(b"\n")
            started, notes = waiter.communicate()
    check(b"waiting" in notes, "the second job waits")
    return float(started) - float(ended)


def run(_settings: Settings) -> None:
    with shared_server(BUILD, gpus=8) as server:
        for kind, script in SCRIPTS.items():
            watch_costs(kind, script, server.environment)
        times = [handover(server.environment) * 1e3 for _ in range(30)]
    print(f"handover of 8 GPUs: {statistics.median(times):.1f} ms, at most {max(times):.1f} ms")
