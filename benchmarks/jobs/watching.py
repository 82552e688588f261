"""What watching costs: `status` and `top` beside gpustat, and a watched job's slowdown."""

import contextlib
import fcntl
import itertools
import json
import os
import pty
import resource
import statistics
import struct
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version

import psutil

from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.server import Server, shared_server

GPUS = 8
TOP_SECONDS = 30
# The shortest watch in which `why` looks no more often than it usually does.
SLICE = 2.5
ROUNDS = 36
# Its two threads meet in every step, so whatever takes a core from one holds up both.
TIMED_JOB = """
import sys, time, torch
torch.set_num_threads(2)
model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(4)))
data = torch.utils.data.TensorDataset(torch.randn(1 << 14, 512))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
with open(sys.argv[1], "w", buffering=1) as log:
    while True:
        for (batch,) in torch.utils.data.DataLoader(data, batch_size=128):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
            print(time.monotonic(), file=log)
"""
TICKING = "import time\nwhile True: sum(range(1000)); time.sleep(0.1)"


@contextlib.contextmanager
def started(command: list[str], **options: object) -> Iterator[psutil.Popen]:
    process = psutil.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def busy_server(server: Server) -> Iterator[None]:
    """A process on each GPU: half of them in Inspan jobs, and half started plainly."""
    machine = json.loads((server.folder / "gpus.json").read_text())
    with contextlib.ExitStack() as stack:
        for index, gpu in enumerate(machine["gpus"]):
            lease = ["inspan", "run", "--devices", str(index)] * (index % 2)
            command = [
                *lease,
                sys.executable,
                "-c",
                f"import os; print(os.getpid(), flush=True)\n{TICKING}",
            ]
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            job = stack.enter_context(started(command, env=server.environment, **streams))
            gpu["processes"] = [{"pid": int(job.stdout.readline()), "mib": 9000}]
            gpu |= {"utilization": 90, "celsius": 70, "fan": 60, "encoder": 0, "decoder": 0}
            gpu |= {"milliwatts": 300_000, "limit_milliwatts": 400_000, "clock_reasons": 0}
        (server.folder / "draft.json").write_text(json.dumps(machine))
        (server.folder / "draft.json").replace(server.folder / "gpus.json")
        yield


def timed(command: list[str], environment: dict[str, str], each: int) -> Callable[[int], float]:
    def measure(_round: int) -> float:
        start = time.perf_counter()
        shown = subprocess.check_output(command, env=environment)
        elapsed = time.perf_counter() - start
        gpus = json.loads(shown)["gpus"]
        check([len(gpu["processes"]) for gpu in gpus] == [each] * GPUS, f"{command} is right")
        return elapsed

    return measure


def screen_cost(command: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """The share of a core and the megabytes that a live screen takes, on a 160x50 terminal."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    shown = bytearray()

    def read() -> None:
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                shown.extend(chunk)

    environment = environment | {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with started(command, env=environment, stdin=theirs, stdout=theirs, stderr=theirs) as screen:
        os.close(theirs)
        threading.Thread(target=read, daemon=True).start()
        time.sleep(5)
        before = sum(screen.cpu_times()[:2])
        time.sleep(TOP_SECONDS)
        check(screen.poll() is None and b"A100" in shown, f"{command} runs: {shown[-500:]!r}")
        cost = (sum(screen.cpu_times()[:2]) - before) / TOP_SECONDS, screen.memory_info().rss / 1e6
    os.close(ours)
    return cost


def cpu_seconds(watchers: list[psutil.Process]) -> float:
    """Of those, and of our children that have ended."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The id of a process's CPU clock, as clock_getcpuclockid gives it. /proc counts in 10 ms.
    living = sum(time.clock_gettime((~process.pid << 3) | 2) for process in watchers)
    return ended.ru_utime + ended.ru_stime + living


def slowdown(server: Server) -> None:
    """One job runs throughout, while its watchers are stopped and continued in turn."""
    log = server.folder / "steps"
    command = ["inspan", "run", sys.executable, "-c", TIMED_JOB, str(log)]
    slices: dict[str, list[tuple[float, float]]] = {
        "nobody": [],
        "keeper": [],
        "keeper and why": [],
    }
    spent = dict.fromkeys(slices, 0.0)
    with started(command, env=server.environment, stderr=subprocess.DEVNULL) as launcher:
        time.sleep(25)
        watchers = [launcher, *launcher.children()]
        ask = ["inspan", "why", "--pid", str(launcher.pid), "--seconds", str(SLICE)]
        orders = itertools.cycle(itertools.permutations(slices))
        for watcher in itertools.chain(*itertools.islice(orders, ROUNDS)):
            for process in watchers * (watcher == "nobody"):
                process.suspend()
            start, before = time.monotonic(), cpu_seconds(watchers)
            if watcher == "keeper and why":
                subprocess.run(ask, env=server.environment, check=True, capture_output=True)
            else:
                time.sleep(SLICE)
            slices[watcher].append((start, time.monotonic()))
            spent[watcher] += cpu_seconds(watchers) - before
            for process in watchers:
                process.resume()
    steps = [float(line) for line in log.read_text().splitlines()[:-1]]

    def step_time(start: float, end: float) -> float:
        inside = [moment for moment in steps if start <= moment <= end]
        check(len(inside) > 20, "the job trains throughout")
        return (inside[-1] - inside[0]) / (len(inside) - 1)

    times = {name: [step_time(*span) for span in spans] for name, spans in slices.items()}
    for name in ("keeper", "keeper and why"):
        losses = [a / b - 1 for a, b in zip(times[name], times["nobody"], strict=True)]
        error = statistics.stdev(losses) / len(losses) ** 0.5
        loss = statistics.median(losses)
        print(f"slowed by the {name:<20}{loss:>+8.2%}  (standard error {error:.2%})", end="")
        print(f"; watching took {spent[name] / (ROUNDS * SLICE):.2%} of a core")


def run(_settings: Settings) -> None:
    gpustat = [sys.executable, "-m", "gpustat"]
    with shared_server(BUILD, GPUS) as server:
        contenders = {
            "inspan status --json": ["inspan", "status", "--json"],
            f"gpustat {version('gpustat')} --json": [*gpustat, "--json"],
        }

        def time_status(each: int) -> None:
            calls = {name: timed(c, server.environment, each) for name, c in contenders.items()}
            compare(calls, 9, f"with {each} on each GPU")

        time_status(0)
        with busy_server(server):
            time_status(1)
            screens = {
                "inspan top": ["inspan", "top"],
                "gpustat --watch": [*gpustat, "--watch", "1", "--show-full-cmd"],
            }
            costs = {name: screen_cost(c, server.environment) for name, c in screens.items()}
        for name, (share, megabytes) in costs.items():
            ratio = share / max(costs["inspan top"][0], 1e-9)
            print(f"{name:<34}{share:>8.2%} of a core {ratio:>6.1f}x {megabytes:>6.1f} MB")
        slowdown(server)
