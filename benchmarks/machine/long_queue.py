"""What 2,000 waiting jobs of 3 users cost, and a launch beside 20,000 old job records."""

import os
import pty
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.server import USERS, Server, User, shared_server

GPUS = 8
WAITING = 2000


def call(server: Server, user: User, *words: str) -> float:
    """Its seconds."""
    start = time.perf_counter()
    null, options = subprocess.DEVNULL, server.as_user(user)
    subprocess.run(["inspan", *words], check=True, stdout=null, stderr=null, **options)
    return time.perf_counter() - start


def hold_all(server: Server) -> None:
    call(
        server, USERS[0], "run", "--detach", "--name=hold", f"-g{GPUS}", "--single", "sleep", "9999"
    )


def queue_batches(server: Server, count: int, line: str) -> None:
    for place, user in enumerate(USERS):
        file = server.folder / f"lines{user.uid}"
        file.write_text(f"{line}\n" * len(range(place, count, len(USERS))))
        file.chmod(0o644)
        call(server, user, "batch", "--name=many", str(file))


def cpu_seconds(process: psutil.Process) -> float:
    """Of its main thread to the nanosecond, or of all its threads in ticks if that is more."""
    exact = int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9
    return max(exact, float(sum(process.cpu_times()[:2])))


def cost_of_waiting(server: Server, how: str) -> None:
    waiters = [p for p in server.processes() if p.name() == "inspan" and not p.children()]
    check(len(waiters) == WAITING, f"{WAITING} jobs wait, and not {len(waiters)}")
    time.sleep(2)
    before, start = sum(map(cpu_seconds, waiters)), time.monotonic()
    time.sleep(40)
    share = (sum(map(cpu_seconds, waiters)) - before) / (time.monotonic() - start)
    memory = statistics.fmean(p.memory_full_info().pss for p in waiters)
    print(f"{how}: {share:.1%} of a core in all, and {memory / 1e6:.2f} MB each", flush=True)


def cost_of_looking(server: Server) -> None:
    for command in ("status", "ps"):
        seconds = statistics.median(call(server, USERS[0], command) for _ in range(5))
        print(f"  {command}: {seconds * 1e3:.0f} ms")
    screen, terminal = pty.openpty()
    options = server.as_user(USERS[0])
    options["env"] |= {"TERM": "xterm"}
    top = psutil.Popen(["inspan", "top"], stdin=terminal, stdout=terminal, **options)
    start = time.monotonic()
    while time.monotonic() < start + 20:
        os.read(screen, 1 << 16)
    print(f"  top: {sum(top.cpu_times()[:2]) / (time.monotonic() - start):.1%} of a core")
    top.kill()
    top.wait()


def hand_overs(server: Server) -> None:
    """From the signal that ends one job to the first word of the next, with all 8 GPUs held."""
    log = server.folder / "starts"
    call(server, USERS[0], "stop", "hold")
    delays = []
    for done in range(30):
        while len(lines := log.read_text().splitlines()) < GPUS + done:
            time.sleep(0.01)
        time.sleep(0.3)
        freed = time.time()
        psutil.Process(int(lines[done].split()[0])).kill()
        time.sleep(0.3)
        delays.append(float(log.read_text().splitlines()[GPUS + done].split()[1]) - freed)
    print(
        f"  a freed GPU runs the next job after {statistics.median(delays) * 1e3:.1f} ms, "
        f"and at most {max(delays) * 1e3:.1f} ms in {len(delays)} rounds",
        flush=True,
    )


def waiting(is_batch: bool) -> None:
    with shared_server(BUILD, GPUS) as server:
        log, job = server.folder / "starts", server.folder / "job"
        log.touch()
        log.chmod(0o666)
        job.write_text(f"#!/bin/bash\necho $$ $EPOCHREALTIME >> {log}\nexec sleep 9999\n")
        job.chmod(0o755)
        hold_all(server)
        if is_batch:
            queue_batches(server, WAITING, str(job))
        for n in range(0 if is_batch else WAITING):
            # Each user has six kinds of job, and so six lines.
            wish = [[], ["-g2"], ["--memory=10G"], ["--memory=20G"], ["--devices=0-3"], ["-g4"]]
            call(server, USERS[n % 3], "run", "--detach", *wish[n // 3 % 6], str(job))
        cost_of_waiting(server, "3 batches" if is_batch else "run --detach, 6 kinds of job")
        if is_batch:
            cost_of_looking(server)
            hand_overs(server)


def chains() -> None:
    with shared_server(BUILD, GPUS) as server:
        for user in USERS:
            call(server, user, "run", "--detach", "sleep", "9999")
        for n in range(WAITING):
            call(server, USERS[n % 3], "run", "--detach", f"--after={1 + n // 3}", "true")
        cost_of_waiting(server, "each job after the one before it")


def drain(count: int) -> None:
    with shared_server(BUILD, GPUS) as server:
        hold_all(server)
        start = time.perf_counter()
        queue_batches(server, count, "true")
        queued = time.perf_counter() - start
        drained = call(server, USERS[0], "stop", "hold")
        drained += sum(call(server, user, "wait", "many") for user in USERS)
        queued, drained = (1e3 * seconds / count for seconds in (queued, drained))
        print(f"{count} jobs: {queued:.2f} ms each to queue, and {drained:.2f} to drain")


def old_records() -> None:
    with shared_server(BUILD, GPUS) as server:
        new, old = USERS[:2]
        call(server, old, "run", "true")
        jobs = server.home(old) / ".local/state/inspan/jobs"
        record = (jobs / "1/job.json").read_text()
        for number in range(2, 20_001):
            (jobs / str(number)).mkdir()
            (jobs / f"{number}/job.json").write_text(record)
            shutil.chown(jobs / str(number), old.uid)
        os.sync()
        for words in (["run", "true"], ["ps"]):
            contenders = {
                f"{words[0]}, no old records": lambda _, w=words: call(server, new, *w),
                f"{words[0]}, 20,000": lambda _, w=words: call(server, old, *w),
            }
            compare(contenders, rounds=200, unit="")


def run(_settings: Settings) -> None:
    if os.geteuid() != 0:
        print("skipped: acting as several users needs root")
        return
    waiting(is_batch=True)
    waiting(is_batch=False)
    chains()
    for count in (500, 1000, 2000, 4000):
        drain(count)
    old_records()
