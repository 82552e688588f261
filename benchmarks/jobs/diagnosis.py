"""How often `inspan why` names the right cause first, and how often it cries wolf."""

import contextlib
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from benchmarks.jobs.diagnosis_cases import REAL, SIMULATED, Case, Gpu
from benchmarks.report import BUILD, Settings, check

SCRIPT = Path(__file__).with_name("diagnosis_jobs.py")


def reading(gpu: Gpu, index: int, pids: list[int], seconds: float) -> dict[str, Any]:
    """What the stand-in library reports, with the jitter of a real GPU."""
    rank = gpu.rank
    mib = gpu.mib(seconds) if rank is not None and pids else 0
    jitter = random.randint(-4, 2) if 0 < gpu.utilization < 100 else 0
    return {
        "uuid": f"GPU-{index:08x}",
        "name": "A100",
        "utilization": min(gpu.utilization + jitter, 100) if pids else 0,
        "milliwatts": (gpu.watts + random.randint(-10, 10)) * 1000,
        "limit_milliwatts": 400_000,
        "default_limit_milliwatts": 400_000,
        "memory_utilization": 0 if gpu.watts < 100 and gpu.utilization == 100 else 30,
        "clock_reasons": gpu.reasons,
        "clock": gpu.clock,
        "top_clock": 1410,
        "memory": {"total": 40960, "reserved": 600, "used": 4 + mib},
        "processes": [{"pid": pids[rank], "mib": mib}] if rank is not None and pids else [],
    }


@dataclass
class Run:
    """One job of the suite in its own folder, started by Inspan or plainly."""

    case: Case
    folder: Path
    environment: dict[str, str]
    by_inspan: bool
    pid: int = 0

    def rank_pids(self) -> list[int]:
        files = [self.folder / f"ready.{rank}" for rank in range(self.case.ranks)]
        return [int(f.read_text()) for f in files] if all(map(Path.exists, files)) else []

    def show_gpus(self, start: float) -> None:
        pids, seconds = self.rank_pids(), time.monotonic() - start
        gpus = [reading(gpu, index, pids, seconds) for index, gpu in enumerate(self.case.gpus)]
        (self.folder / "draft.json").write_text(json.dumps({"driver_version": "580", "gpus": gpus}))
        (self.folder / "draft.json").replace(self.folder / "gpus.json")

    def command(self) -> list[str]:
        case, job = self.case, [str(SCRIPT), self.case.job]
        ranks = ["--nproc-per-node", str(case.ranks)]
        if self.by_inspan:
            devices = ["-g", str(case.leased or len(case.gpus))] if case.gpus else ["--cpu"]
            return ["inspan", "run", *devices, *ranks, *job]
        return (
            ["torchrun", "--standalone", *ranks, *job] if case.ranks > 1 else [sys.executable, *job]
        )

    def why(self, *options: str) -> dict[str, Any]:
        subject = ["1"] if self.by_inspan else ["--pid", str(self.pid)]
        command = ["inspan", "why", *subject, "--json", *options]
        done = subprocess.run(command, env=self.environment, capture_output=True, check=False)
        check(done.returncode == 0, f"{command} works; it said {done.stderr!r}")
        return dict(json.loads(done.stdout))


@contextlib.contextmanager
def running(
    case: Case, scratch: Path, environment: dict[str, str], by_inspan: bool, build: Path = BUILD
) -> Iterator[Run]:
    """Enters once every rank trains."""
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        folder, start, ended = Path(name), time.monotonic(), threading.Event()
        environment = {k: v for k, v in environment.items() if k != "OMP_NUM_THREADS"}
        environment |= {"XDG_STATE_HOME": name, "INSPAN_LEASE_DIR": f"{name}/leases"}
        run = Run(case, folder, environment, by_inspan)

        def animate() -> None:
            while case.gpus and not ended.wait(0.2):
                run.show_gpus(start)

        if case.gpus:
            environment["LD_LIBRARY_PATH"] = str(build / "standin/current")
            environment["NVML_STANDIN"] = str(folder / "gpus.json")
            run.show_gpus(start)
        with (folder / "output").open("w") as output:
            job = psutil.Popen(
                run.command(), cwd=name, env=environment, stdout=output, stderr=output
            )
        animator = threading.Thread(target=animate)
        animator.start()
        try:
            while not run.rank_pids():
                check(job.poll() is None, f"{case.name} runs: {(folder / 'output').read_text()}")
                time.sleep(0.05)
            run.pid = job.pid
            yield run
        finally:
            ended.set()
            animator.join()
            family = [job, *job.children(recursive=True)] if job.poll() is None else []
            for process in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            job.wait()


def answers(case: Case, scratch: Path) -> list[dict[str, Any]]:
    """Asked in each way, and a healthy job twice as often, since 2% takes many runs to show."""
    found = []
    repeats = 1 if case.expected else 2
    with running(case, scratch, dict(os.environ), by_inspan=True) as run:
        # A slow leak takes a longer watch than the one that is fixed here.
        seconds = "30" if case.job.startswith("sum-of-losses") else "5"
        for _ in range(repeats):
            found += [run.why("--seconds", seconds), run.why()]
    if not case.needs_inspan:
        with running(case, scratch, dict(os.environ), by_inspan=False) as run:
            found += [run.why() for _ in range(repeats)]
    return found


def score(title: str, cases: list[Case], scratch: Path) -> None:
    faulty, healthy = [], []
    for case in cases:
        given = answers(case, scratch)
        print(f"{case.name:<48}{' '.join(answer['health'] for answer in given)}", flush=True)
        for answer in given:
            if answer["health"] != (case.expected or "healthy"):
                print(f"    {answer['findings'][:1] or answer['notes']}")
        if case.expected:
            faulty += [answer["health"] == case.expected for answer in given]
        else:
            healthy += given
    alarms = sum(bool(answer["findings"]) for answer in healthy)
    unsure = sum(answer["health"] == "unknown" for answer in healthy)
    print(f"{title}: right first finding in {sum(faulty)} of {len(faulty)} runs")
    print(f"{title}: {alarms} false alarms and {unsure} unknown in {len(healthy)} healthy runs\n")


def run(settings: Settings) -> None:
    score("real readings", REAL, settings.scratch)
    score("simulated GPU readings", SIMULATED, settings.scratch)
