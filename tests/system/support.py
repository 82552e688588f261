"""Runs the real program in a folder, a lease folder and a machine of the test's own."""

import contextlib
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import textwrap
import time
import uuid
from pathlib import Path

import psutil

from gpus import Gpus

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("INSPAN_BUILD", ROOT / "build/release"))
DEADLINE = float(os.environ.get("TEST_DEADLINE", "120"))
# The training library's suites that run on whatever world they are started in.
SUITES = "--gtest_filter=Contract.*:Parallel.*:Data.*:Training.* --gtest_brief=1"


def wait_until(condition, what="the condition"):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + DEADLINE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def default_signals():
    """A shell starts background commands, perhaps pytest, with these ignored."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
        signal.signal(number, signal.SIG_DFL)


class Started:
    """A command in the background. Its output goes to files, so that it never blocks."""

    def __init__(self, command, sandbox, **options):
        stem = sandbox.folder / ".output" / uuid.uuid4().hex
        stem.parent.mkdir(exist_ok=True)
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            options = {"cwd": sandbox.folder, **streams, **options}
            self.process = subprocess.Popen(
                command, process_group=0, preexec_fn=default_signals, **options
            )
        self.pid = self.process.pid

    @property
    def out(self):
        return self._out.read_bytes().decode(errors="replace")

    @property
    def err(self):
        return self._err.read_bytes().decode(errors="replace")

    def says(self, text):
        wait_until(lambda: text in self.out + self.err or self.process.poll() is not None, text)
        assert text in self.out + self.err

    def signal(self, number):
        self.process.send_signal(number)

    def keepers(self):
        return [p for p in psutil.Process(self.pid).children() if p.name() == "job-keeper"]

    def wait(self, status=0):
        actual = self.process.wait(DEADLINE)
        assert "Sanitizer" not in self.err
        assert ": runtime error: " not in self.err
        assert status is None or actual == status, self.err
        return self


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.leases = folder / "leases"
        self.marker = uuid.uuid4().hex
        inherited = ("INSPAN_", "CUDA_", "OMP_", "MKL_", "OPENBLAS_NUM", "SLURM_", "PYTHONUNBUF")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(inherited)}
        self.env["PATH"] = f"{BUILD / 'bin'}:{self.env['PATH']}"
        self.env["INSPAN_LEASE_DIR"] = str(self.leases)
        self.env["XDG_STATE_HOME"] = str(folder / "state")
        self.env["XDG_CONFIG_HOME"] = str(folder / "config")
        self.env["SANDBOX"] = self.marker
        self.prefix = []  # of every command
        self.started = []

    def use_gpus(self, count, generation="current"):
        self.env["LD_LIBRARY_PATH"] = str(BUILD / "standin" / generation)
        self.env["NVML_STANDIN"] = str(self.folder / "gpus.json")
        return Gpus(self.folder / "gpus.json", count)

    def spawn(self, command, env=None, **options):
        command = [*self.prefix, *command]
        self.started.append(Started(command, self, env=self.env | (env or {}), **options))
        return self.started[-1]

    def start(self, line, *words, **options):
        """Start `inspan` with the words of `line`, and then `words` as they are."""
        return self.spawn(["inspan", *shlex.split(line), *words], **options)

    def run(self, line, *words, status=0, **options):
        return self.start(line, *words, **options).wait(status)

    def json(self, line, *words, **options):
        return json.loads(self.run(line, *words, **options).out)

    def devices(self):
        return self.json("status --json")["gpus"]

    def queue(self):
        return self.json("status --json")["queue"]

    def jobs(self, words="--all"):
        return self.json(f"ps --json {words}")["jobs"]

    def submit(self, options, script):
        """Detach a job that runs a line of shell, and return its id."""
        return int(self.run(f"run --detach --single {options} sh -c", script).out)

    def states(self):
        return [device["state"] for device in self.devices()]

    def hold(self, options=""):
        """Start a job that keeps its devices until it is stopped."""
        job = self.start(f"run --single {options} sh -c 'echo holding; exec sleep 600'")
        job.says("holding")
        return job

    def write(self, name, text):
        file = self.folder / name
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        file.chmod(0o755)
        return file

    def lines(self, name):
        file = self.folder / name
        return file.read_text().splitlines() if file.exists() else []

    def pids(self, name, count):
        wait_until(lambda: len(self.lines(name)) >= count, f"{count} lines in {name}")
        return [int(line) for line in self.lines(name)]

    def sql(self, query, database="inspan-runs/studies.db"):
        with (
            contextlib.closing(sqlite3.connect(self.folder / database, timeout=DEADLINE)) as db,
            db,
        ):
            return db.execute(query).fetchall()

    def survivors(self):
        """The live processes that descend from a command of this test."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SANDBOX") == self.marker:
                    found.append(process)
        return found

    def close(self):
        for process in self.survivors():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for started in self.started:
            started.process.kill()
            started.process.wait()


class Terminal:
    """A shell in tmux, to type into and read from."""

    def __init__(self, sandbox, columns=100, rows=30):
        self.sandbox = sandbox
        self.socket = f"test-{sandbox.marker}"
        shell = "PS1='ready> ' bash --norc --noprofile"
        self._tmux("new-session", "-d", "-x", str(columns), "-y", str(rows), shell)
        self.shows("ready>")

    def _tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-L", self.socket, *arguments]
        return self.sandbox.spawn(command).wait().out

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, line):
        self._tmux("send-keys", "-l", line)
        self.press("Enter")

    def screen(self, *options):
        return self._tmux("capture-pane", "-p", "-J", *options)

    def resize(self, columns, rows):
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def variable(self, name):
        return self._tmux("display-message", "-p", f"#{{{name}}}").strip()

    def shows(self, text):
        try:
            return wait_until(lambda: text in (screen := self.screen()) and screen, text)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def close(self):
        self.sandbox.spawn(["tmux", "-L", self.socket, "kill-server"]).wait(None)
