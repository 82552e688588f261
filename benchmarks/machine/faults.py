"""5,000 jobs of 3 users on 8 stand-in GPUs, while their processes are killed and files removed."""

import contextlib
import datetime
import json
import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

import psutil

from benchmarks.last_release import last_release
from benchmarks.machine.fault_jobs import GPUS, QUARTER, Job, Outcome, judge, prepare
from benchmarks.report import BUILD, Settings, check
from benchmarks.server import USERS, Server, User, shared_server

IN_FLIGHT = 24
SIZES = (1, 1, 1, 1, 1, 1, 2, 2, 4, 8)
# Without a queue, the small jobs pass one for all 8 GPUs until they run out.
MOST_PASSES = 5 * IN_FLIGHT
PATIENCE = 120


class Simulation:
    def __init__(self, server: Server, seed: int) -> None:
        self.server = server
        self.plan = random.Random(seed)
        self.chaos = random.Random(seed + 1)
        self.jobs: list[Job] = []
        self.running: dict[psutil.Process, Job] = {}
        self.named: dict[User, list[tuple[str, list[Job]]]] = {user: [] for user in USERS}
        self.stopped: list[tuple[float, psutil.Process]] = []
        self.swept_at = 0.0
        self.outcome = Outcome()
        prepare(server.folder)

    def ask(self, user: User, *words: str) -> str:
        options = self.server.as_user(user)
        return str(
            subprocess.check_output(["inspan", *words], stderr=subprocess.DEVNULL, **options),
            "utf-8",
        )

    def new_job(self, quarters: int, follows: list[Job], needs_success: bool) -> Job:
        seconds, orphans = self.plan.uniform(0.02, 0.3), self.plan.random() < 0.15
        self.jobs.append(Job(len(self.jobs), seconds, orphans, quarters, follows, needs_success))
        return self.jobs[-1]

    def has_old_job(self) -> bool:
        return any(job.is_old for job in self.running.values())

    def submit(self) -> None:
        user, count = self.plan.choice(USERS), self.plan.choice(SIZES)
        kind = self.plan.choices(["plain", "named", "batch", "old"], [50, 30, 5, 15])[0]
        quarters = self.plan.choice([4, 4, 4, 1, 1, 2, 3]) if count <= 2 and kind != "old" else 4
        options = ["-g", str(count), *["--memory", f"{quarters * QUARTER}G"] * (quarters < 4)]
        # Only its lock files hold the last release back, and it does not keep its own fresh.
        if kind == "old" and (self.has_old_job() or time.monotonic() < self.swept_at + 1):
            kind = "plain"
        follows: list[Job] = []
        needs_success = self.plan.random() < 0.5
        if kind != "old" and self.named[user] and self.plan.random() < 0.2:
            name, follows = self.plan.choice(self.named[user][-3:])
            options += ["--after" if needs_success else "--after-any", name]
        size = self.plan.randint(3, 12) if kind == "batch" else 1
        jobs = [self.new_job(quarters, follows, needs_success) for _ in range(size)]
        jobs[0].is_old = kind == "old"
        self.outcome.kinds.update(
            {kind: size, "sharing": size * (quarters < 4), "following": size * bool(follows)}
        )
        if kind in ("named", "batch"):
            self.detach(user, options, jobs)
            return
        command = ["inspan-old" if kind == "old" else "inspan", "run", *options]
        launcher = psutil.Popen(
            command + jobs[0].words(self.server.folder),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
            **self.server.as_user(user),
        )
        self.running[launcher] = jobs[0]

    def detach(self, user: User, options: list[str], jobs: list[Job]) -> None:
        name, folder = f"n{jobs[0].number}", self.server.folder
        if len(jobs) == 1:
            self.ask(user, "run", "--detach", "--name", name, *options, *jobs[0].words(folder))
        else:
            (folder / name).write_text("".join(" ".join(j.words(folder)) + "\n" for j in jobs))
            (folder / name).chmod(0o644)
            # The second time it has nothing to queue, unless its jobs have been skipped.
            for _ in range(1 if jobs[0].follows else 2):
                self.ask(user, "batch", str(folder / name), *options)
        self.named[user].append((name, jobs))
        records = json.loads(self.ask(user, "ps", "--json", name))["jobs"]
        for job, record in zip(jobs, records, strict=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                self.running[psutil.Process(record["pid"])] = job

    def strike(self) -> None:
        role = self.chaos.choice(["launcher", "keeper", "rank"])
        targets = [(job, launcher.pid) for launcher, job in self.running.items()]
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

    def clean(self) -> None:
        """Remove the files that are 3 s old, or all of them while the last release has no job."""
        takes_all = not self.has_old_job() and self.chaos.random() < 0.3
        for parent, _, names in os.walk(self.server.folder / "leases"):
            for file in (Path(parent, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    if takes_all or file.stat().st_mtime < time.time() - 3:
                        file.unlink()
        self.swept_at = time.monotonic() if takes_all else self.swept_at
        self.outcome.faults[f"cleaner of {'all' if takes_all else 'old'} files"] += 1

    def tick(self) -> None:
        time.sleep(0.01)
        for entry in [entry for entry in self.stopped if entry[0] < time.monotonic()]:
            self.stopped.remove(entry)
            with contextlib.suppress(psutil.NoSuchProcess):
                entry[1].resume()
        self.running = {each: job for each, job in self.running.items() if is_alive(each)}
        if self.running and self.chaos.random() < 0.08:
            with contextlib.suppress(psutil.NoSuchProcess):
                self.strike()
        if self.chaos.random() < 0.02:
            self.clean()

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
        while self.server.processes() and time.monotonic() < deadline:
            self.tick()

    def records(self) -> dict[int, Any]:
        found = {}
        for user in USERS:
            for record in json.loads(self.ask(user, "ps", "--all", "--json"))["jobs"]:
                ended = (
                    record["ended"] and datetime.datetime.fromisoformat(record["ended"]).timestamp()
                )
                found[int(record["command"].split()[1])] = record | {"ended": ended}
        return found

    def conclude(self) -> Outcome:
        outcome = self.outcome
        status = json.loads(self.ask(USERS[0], "status", "--json"))
        left = [" ".join(process.cmdline()) for process in self.server.processes()]
        left += [gpu["lease"] for gpu in status["gpus"] if gpu["state"] != "free"] + status["queue"]
        outcome.broken_promises = [f"left behind: {each}" for each in left]
        judge(self.server.folder, self.jobs, self.records(), outcome)
        if outcome.most_passes > MOST_PASSES:
            outcome.broken_promises.append(f"starved: passed {outcome.most_passes} times")
        return outcome


def is_alive(process: psutil.Process) -> bool:
    if isinstance(process, psutil.Popen):
        return process.poll() is None
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def children_of(pid: int) -> list[int]:
    """Far cheaper than psutil's, which scans every process."""
    try:
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def simulate(build: Path, jobs: int, seed: int) -> Outcome:
    old = last_release()
    with shared_server(build, GPUS) as server:
        Path(shutil.copy(old, server.folder / "bin/inspan-old")).chmod(0o755)
        simulation = Simulation(server, seed)
        simulation.run(jobs)
        return simulation.conclude()


def run(_settings: Settings) -> None:
    if os.geteuid() != 0:
        print("skipped: acting as several users needs root")
        return
    outcome = simulate(BUILD, jobs=5000, seed=0)
    for name, count in [*sorted(outcome.kinds.items()), *sorted(outcome.faults.items())]:
        print(f"{name:<24}{count:>5}")
    print(f"broken promises: {len(outcome.broken_promises)}")
    print(f"most later jobs that passed one job: {outcome.most_passes}")
    check(not outcome.broken_promises, f"nothing is {outcome.broken_promises[:20]}")
