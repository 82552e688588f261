"""1,000 jobs from 3 users on 8 stand-in GPUs, while their processes are killed and stopped."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from benchmarks.report import BUILD, Settings, check
from benchmarks.server import USERS, Server, shared_server

GPUS = 8
IN_FLIGHT = 16
SIZES = (1, 1, 1, 1, 1, 1, 2, 2, 4, 8)
# Without a queue, the small jobs pass one for all 8 GPUs until they run out.
MOST_PASSES = 4 * IN_FLIGHT
PATIENCE = 120

# A rank locks a witness file for its GPU, and its children inherit the lock. So the lock is refused
# exactly when some process of another job on that GPU is still there.
RANK = """
cd ..
gpu=$(echo "$CUDA_VISIBLE_DEVICES" | cut -d , -f $((LOCAL_RANK + 1)))
exec 9< "witness$gpu"
flock -n -E 99 9
[ $? != 99 ] || echo "job $0 on GPU $gpu" >> overlaps
[ "$RANK" != 0 ] || echo "$0" >> starts
[ "$2" = False ] || setsid sleep 600 &
exec sleep "$1"
"""


@dataclass
class Job:
    number: int
    launcher: psutil.Popen
    leaves_orphans: bool
    guardian_killed: bool = False
    hurt: bool = False


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    overlaps: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)
    wrongly_failed: list[int] = field(default_factory=list)
    most_passes: int = 0

    def broken_promises(self) -> list[str]:
        return [
            *(f"held twice: {overlap}" for overlap in self.overlaps),
            *(f"left behind: {leftover}" for leftover in self.leftovers),
            *(f"failed without a fault: job {number}" for number in self.wrongly_failed),
            *([f"starved: passed {self.most_passes} times"] * (self.most_passes > MOST_PASSES)),
        ]


class Simulation:
    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.plan = random.Random(seed)
        self.chaos = random.Random(seed + 1)
        self.jobs: list[Job] = []
        self.running: list[Job] = []
        self.stopped: list[tuple[float, psutil.Process]] = []
        self.outcome = Outcome()
        for name in ["overlaps", "starts", *(f"witness{gpu}" for gpu in range(GPUS))]:
            (server.folder / name).touch()
            (server.folder / name).chmod(0o666)

    def submit(self) -> None:
        number, orphans = len(self.jobs), self.plan.random() < 0.15
        command = ["inspan", "run", "-g", str(self.plan.choice(SIZES)), "sh", "-c", RANK]
        command += [str(number), f"{self.plan.uniform(0.02, 0.3):.2f}", str(orphans)]
        launcher = psutil.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
            **self.server.as_user(self.plan.choice(USERS)),
        )
        self.jobs.append(Job(number, launcher, orphans))
        self.running.append(self.jobs[-1])

    def strike(self) -> None:
        role = self.chaos.choice(["launcher", "keeper", "rank"])
        targets = [(job, job.launcher.pid) for job in self.running]
        for _ in range(["launcher", "keeper", "rank"].index(role)):
            targets = [(job, child) for job, pid in targets for child in children_of(pid)]
        if not targets:
            return
        job, pid = self.chaos.choice(targets)
        process = psutil.Process(pid)
        number = self.chaos.choice([signal.SIGKILL, signal.SIGTERM, *[signal.SIGSTOP] * 2])
        if number == signal.SIGKILL and role != "rank":
            # With both its guardians killed, nobody is left to end a job's orphans.
            if job.leaves_orphans and job.guardian_killed:
                return
            job.guardian_killed = True
        process.send_signal(number)
        if number == signal.SIGSTOP:
            self.stopped.append((time.monotonic() + self.chaos.uniform(0, 0.3), process))
        job.hurt |= number != signal.SIGSTOP
        self.outcome.faults[f"{role} {number.name}"] += 1

    def tick(self) -> None:
        time.sleep(0.01)
        for entry in [entry for entry in self.stopped if entry[0] < time.monotonic()]:
            self.stopped.remove(entry)
            with contextlib.suppress(psutil.NoSuchProcess):
                entry[1].resume()
        if self.running and self.chaos.random() < 0.08:
            with contextlib.suppress(psutil.NoSuchProcess):
                self.strike()
        self.running = [job for job in self.running if job.launcher.poll() is None]

    def run(self, total: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while (len(self.jobs) < total or self.running or self.stopped) and (
            time.monotonic() < deadline
        ):
            if len(self.jobs) < total and len(self.running) < IN_FLIGHT:
                self.submit()
                deadline = time.monotonic() + PATIENCE
            self.tick()
        # The keeper of a launcher that was killed last may still be cleaning up.
        while self.survivors() and time.monotonic() < deadline:
            self.tick()

    def survivors(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("NVML_STANDIN") == str(self.server.folder / "gpus.json"):
                    found.append(process)
        return found

    def judge(self) -> Outcome:
        outcome, folder = self.outcome, self.server.folder
        outcome.overlaps = (folder / "overlaps").read_text().splitlines()
        outcome.leftovers = [" ".join(process.cmdline()) for process in self.survivors()]
        command = ["inspan", "status", "--json"]
        status = json.loads(subprocess.check_output(command, env=self.server.environment))
        outcome.leftovers += [str(gpu["lease"]) for gpu in status["gpus"] if gpu["state"] != "free"]
        outcome.leftovers += map(str, status["queue"])
        outcome.wrongly_failed = [
            job.number for job in self.jobs if not job.hurt and job.launcher.returncode != 0
        ]
        starts = [int(line) for line in (folder / "starts").read_text().split()]
        outcome.most_passes = max(
            sum(earlier > number for earlier in starts[:place])
            for place, number in enumerate(starts)
        )
        return outcome


def children_of(pid: int) -> list[int]:
    """Far cheaper than psutil's, which scans every process."""
    try:
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def simulate(build: Path, jobs: int, seed: int) -> Outcome:
    with shared_server(build, GPUS) as server:
        simulation = Simulation(server, seed)
        try:
            simulation.run(jobs)
            return simulation.judge()
        finally:
            for process in simulation.survivors():
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def run(_settings: Settings) -> None:
    if os.geteuid() != 0:
        print("skipped: acting as several users needs root")
        return
    outcome = simulate(BUILD, jobs=1000, seed=0)
    for fault, count in sorted(outcome.faults.items()):
        print(f"{fault:<20}{count:>5}")
    print(f"devices held twice: {len(outcome.overlaps)}")
    print(f"processes, leases and tickets left: {len(outcome.leftovers)}")
    print(f"most later jobs that passed one job: {outcome.most_passes}")
    check(not outcome.broken_promises(), f"nothing is {outcome.broken_promises()}")
