"""A search that gets kill -9 at 500 random moments, and another whose disk fills as well."""

import contextlib
import itertools
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import optuna

from benchmarks.report import BUILD, Settings, check

# Each run of a trial has another result, so a second run cannot pass for the first.
TRIAL = "echo epoch=1 loss=7; echo epoch=2 loss=$(($$ % 99991))"
RESULTS = """SELECT number, value FROM trials LEFT JOIN trial_values USING (trial_id)
             WHERE state = 'COMPLETE' OR value IS NOT NULL"""
LONGEST_LIFE = 0.08


@dataclass
class Search:
    build: Path
    disk: Path
    scratch: Path

    def start(self, total: int) -> subprocess.Popen[str]:
        options = f"--cpu -n {total} --sampler tpe --minimize loss --study s --storage s.db"
        command = [str(self.build / "bin/inspan"), "tune", *options.split()]
        places = {"INSPAN_LEASE_DIR": self.scratch / "leases", "XDG_STATE_HOME": self.disk}
        return subprocess.Popen(
            [*command, "sh", "-c", TRIAL, "x=uniform(0,1)"],
            cwd=self.disk,
            env=os.environ | {name: str(path) for name, path in places.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )

    def copy(self) -> Path:
        """Whoever opens the original first undoes a broken commit, and Inspan should too."""
        folder = self.scratch / "copy"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for file in self.disk.glob("s.db*"):
            shutil.copy(file, folder)
        return folder / "s.db"


def stored_results(database: Path) -> dict[int, float]:
    storage = optuna.storages.RDBStorage(f"sqlite:///{database}")
    if not storage.get_all_studies():
        storage.engine.dispose()
        return {}
    study = optuna.load_study(study_name="s", storage=storage)
    with contextlib.closing(sqlite3.connect(database)) as connection:
        check(connection.execute("PRAGMA quick_check").fetchall() == [("ok",)], "it is whole")
        rows = connection.execute(RESULTS).fetchall()
    results = dict(rows)
    check(len(results) == len(rows), "no trial has two results")
    check(not rows or study.best_value == min(results.values()), "Optuna finds the best result")
    storage.engine.dispose()
    return results


def until_a_result(process: subprocess.Popen[str]) -> str:
    said = ""
    for line in process.stderr or ():
        said += line
        if line.startswith("["):
            break
    return said


def fill(folder: Path) -> None:
    """Take every block, and every inode, as a real disk has none for a new folder either."""
    folder.mkdir()
    with contextlib.suppress(OSError), (folder / "blocks").open("wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, max(shutil.disk_usage(folder).free - 2**18, 1))
        file.seek(0, os.SEEK_END)
        while True:
            file.write(bytes(4096))
    with contextlib.suppress(OSError):
        for number in itertools.count():
            os.link(folder / "blocks", folder / str(number))


def simulate(search: Search, kills: int, fills: bool) -> str:
    moments, ballast = random.Random(0), search.disk / "ballast"
    known: dict[int, float] = {}
    journal, broken_commits = search.disk / "s.db-journal", set()
    for _ in range(kills):
        with search.start(10**6) as process:
            # The others die while they start, or clear up after the last one.
            said = until_a_result(process) if moments.random() < 0.7 else ""
            time.sleep(moments.uniform(0, LONGEST_LIFE))
            if fills:
                fill(ballast)
                time.sleep(moments.uniform(0, LONGEST_LIFE))
            if fills and moments.random() < 0.5:
                shutil.rmtree(ballast)
                time.sleep(moments.uniform(0, 9 * LONGEST_LIFE))
            process.kill()
            said += "".join(process.stderr or ())
        # One that cannot even open its study says why, and ends.
        is_refused = "] trial" not in said and re.search("error: .*(No space|disk is full)", said)
        check(process.returncode == -9 or bool(is_refused), f"the search lives; it said {said}")
        for number, value in re.findall(r"^\[.*\] trial (\d+) .*?loss=(\S+)", said, re.MULTILINE):
            check(int(number) not in known, f"trial {number} ends once")
            known[int(number)] = float(value)
        # Between two commits, a journal starts with zeros.
        if journal.exists() and any(journal.read_bytes()[:28]):
            broken_commits.add(journal.stat().st_mtime_ns)
        is_optuna_first = bool(known) and moments.random() < 0.5
        stored = stored_results(search.disk / "s.db" if is_optuna_first else search.copy())
        check(known.items() <= stored.items(), "every result is still there, and the same")
        known = stored
        shutil.rmtree(ballast, ignore_errors=True)

    total = len(known) + 20
    with search.start(total) as process:
        said = process.communicate()[1]
    check(process.returncode == 0 and " trial " in said, f"the search ends; it said {said}")
    trials = optuna.load_study(study_name="s", storage=f"sqlite:///{search.disk}/s.db").trials
    wrong = [trial for trial in trials if trial.state != optuna.trial.TrialState.COMPLETE]
    check(not wrong, f"no trial is lost, unlike {len(wrong)} such as {wrong[:1]}")
    check([trial.number for trial in trials] == list(range(total)), "each is counted once")
    check(all(trials[number].value == known[number] for number in known), "no result has changed")
    broken = len(broken_commits)
    return f"{kills} kills, {broken} within a write: all {total} results are there, once"


def on_small_disk(build: Path, scratch: Path, kills: int) -> list[str]:
    """The command that does so in a mount namespace of its own."""
    module = [sys.executable, "-m", "benchmarks.tuning.kills", str(build), str(scratch), str(kills)]
    return ["unshare", "--map-root-user", "--mount", *module]


def run(settings: Settings) -> None:
    print(simulate(Search(BUILD, settings.scratch, settings.scratch), 500, False), flush=True)
    print("With a disk that fills before each:", flush=True)
    subprocess.run(on_small_disk(BUILD, settings.scratch, 100), check=True)


def main(build: Path, scratch: Path, kills: int) -> None:
    disk = scratch / "disk"
    disk.mkdir()
    size = f"size=64m,nr_inodes={200 * kills}"
    subprocess.run(["mount", "-t", "tmpfs", "-o", size, "none", disk], check=True)
    print(simulate(Search(build, disk, scratch), kills, True))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
