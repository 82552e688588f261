"""200 searches, each with one fault at a random moment: the right winner, or the fault's name."""

import json
import os
import random
import resource
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.report import BUILD, Settings, check
from benchmarks.server import Server, shared_server

TOTAL, GPUS = 40, 4
# Files beside the script stand for the state of the machine.
SCRIPT = """
echo "$2" >> started
[ -e "broken-gpu-$CUDA_VISIBLE_DEVICES" ] && echo "RuntimeError: uncorrectable ECC error" && exit 1
[ -e shared-model ] && exec 3> model.pt && sleep 0.6
sleep 0.1
best=$(cat data) || exit
echo "loss=$(( ($2 - best) * ($2 - best) ))"
"""


@dataclass
class Search:
    folder: Path
    random: random.Random
    pid: int = 0

    @property
    def database(self) -> Path:
        return self.folder / "inspan-runs/studies.db"

    def edit(self, old: str, new: str) -> None:
        (self.folder / "draft").write_text(SCRIPT.replace(old, new))
        (self.folder / "draft").replace(self.folder / "train.sh")

    def for_a_while(self) -> None:
        time.sleep(self.random.uniform(0.05, 3))


def break_a_gpu(search: Search) -> None:
    (search.folder / f"broken-gpu-{search.random.randrange(GPUS)}").touch()


def make_a_typo(search: Search) -> None:
    search.edit("sleep 0.1", "sleeep 0.1 || exit")
    search.for_a_while()
    search.edit("", "")


def lose_the_data(search: Search) -> None:
    (search.folder / "data").rename(search.folder / "away")


def mislay_the_data(search: Search) -> None:
    lose_the_data(search)
    search.for_a_while()
    (search.folder / "away").rename(search.folder / "data")


def run_out_of_files(search: Search) -> None:
    soft, hard = resource.prlimit(search.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(search.pid, resource.RLIMIT_NOFILE, (search.random.randint(24, 40), hard))
    search.for_a_while()
    resource.prlimit(search.pid, resource.RLIMIT_NOFILE, (soft, hard))


def replace_the_database(search: Search) -> None:
    Path(shutil.copy(search.database, search.folder / "copy")).replace(search.database)


@dataclass(frozen=True)
class Fault:
    name: str
    cause: Callable[[Search], object]
    # What has to be said unless the search ends right. Empty for a fault that it must overcome.
    message: str = ""
    is_from_the_start: bool = False


FAULTS = (
    Fault("a GPU fails every trial", break_a_gpu),
    Fault("a typo for up to 3 s", make_a_typo, "sleeep"),
    Fault("the data is away for up to 3 s", mislay_the_data, "data: No such file"),
    Fault("the data is gone", lose_the_data, "data: No such file"),
    Fault("too many open files", run_out_of_files),
    Fault("the database is replaced", replace_the_database),
    Fault("the database is moved", lambda s: s.database.rename(s.folder / "moved.db")),
    Fault("the database is deleted", lambda s: s.database.unlink()),
    Fault(
        "the script is edited", lambda s: s.edit("($2 - best) *", "-1 *"), "versions of train.sh"
    ),
    Fault("trials write one file", lambda s: (s.folder / "shared-model").touch(), "write model.pt"),
    Fault("the parameters are ignored", lambda s: s.edit("($2", "(0"), "reach the script", True),
    Fault("too few digits", lambda s: s.edit("best) ))", "best) / 50 ))"), "more digits", True),
)


def is_right(result: dict[str, Any], best: int) -> bool:
    counted = [trial for trial in result["trials"] if not trial["left_out"]]
    values = sorted((trial["params"]["x"], trial["value"]) for trial in counted)
    right = [(x, (x - best) ** 2) for x in range(1, TOTAL + 1)]
    return values == right and bool(result["best"]["params"]["x"] == best)


def search_with(fault: Fault, server: Server, seed: int) -> str:
    """How it ended: "right", "named", or what went wrong."""
    search = Search(server.folder / f"search-{seed}", random.Random(seed))
    folder, best = search.folder, search.random.randint(1, TOTAL)
    folder.mkdir()
    search.edit("", "")
    (folder / "data").write_text(str(best))
    (folder / "started").touch()
    if fault.is_from_the_start:
        fault.cause(search)
    options = f"--sampler grid --minimize loss --json sh train.sh --x int(1,{TOTAL})"
    environment = server.environment | {"INSPAN_LEASE_DIR": str(folder / "leases")}
    with (folder / "out").open("w") as out, (folder / "err").open("w") as err:
        process = subprocess.Popen(
            ["inspan", "tune", *options.split()],
            cwd=folder,
            env=environment,
            stdout=out,
            stderr=err,
        )
    search.pid, moment = process.pid, search.random.randint(1, TOTAL - GPUS)
    while len((folder / "started").read_text().split()) < moment and process.poll() is None:
        time.sleep(0.01)
    if not fault.is_from_the_start:
        fault.cause(search)
    status = process.wait(600)

    out_text, said = (folder / "out").read_text(), (folder / "err").read_text()
    result = json.loads(out_text or '{"trials": [], "warnings": []}')
    if status == 0 and is_right(result, best):
        export = ["inspan", "study", "export", "--format", "json", "--storage", result["storage"]]
        if is_right(json.loads(subprocess.check_output(export, cwd=folder, env=environment)), best):
            return "right"
    # It has to stand beside the result, or be the error: earlier lines have scrolled away.
    last_words = "".join(result["warnings"]) if status == 0 else said.rpartition("error:")[2]
    if fault.message and fault.message in last_words:
        return "named"
    return f"seed {seed}, with {fault.name} at trial {moment}, ended with {status}:\n{said}"


def simulate(build: Path, searches: int) -> str:
    faults = [FAULTS[seed % len(FAULTS)] for seed in range(searches)]
    with (
        shared_server(build, GPUS) as server,
        ThreadPoolExecutor(3 * len(os.sched_getaffinity(0))) as pool,
    ):
        ends = list(pool.map(search_with, faults, [server] * searches, range(searches)))
    wrong = [end for end in ends if end not in ("right", "named")]
    check(not wrong, f"no search goes wrong in silence, unlike {len(wrong)}: {''.join(wrong[:3])}")
    counts = Counter(zip(faults, ends, strict=True))
    return "\n".join(
        f"{fault.name:<34}{counts[fault, 'right']:>4} right{counts[fault, 'named']:>4} named"
        for fault in FAULTS
    )


def run(_settings: Settings) -> None:
    print(simulate(BUILD, 200))
