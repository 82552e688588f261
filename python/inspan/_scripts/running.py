"""Runs the script as `python` would: to host its searches, or for one trial of one of them."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import re
import signal
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from inspan._scripts import dispatch, environment, history
from inspan._scripts.script import HOST_VARIABLE, SEARCH_VARIABLE, Role, current, refuse
from inspan._warm import ending, rank

# What stands for the function in a trial's FILE.py:FUNCTION, such as optuna-1 or ray-2@pkg.tune.
SEARCH_LABEL = re.compile(r"[a-z]+-(?P<number>\d+)(@(?P<module>.+))?")


def _run(words: list[str]) -> None:
    if words[0] != "-m" and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(Path(words[0]).resolve().parent)
    rank.run_as_main(words)


def _be_a_world_of_one() -> None:
    """A script for several ranks hosts its search alone, and each trial has them all."""
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_WORLD_SIZE="1")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    environment.fix_ranks()


def _take_plan(plan: dict[str, Any]) -> None:
    current.plan, current.words, current.folder = plan, plan["words"], Path(plan["folder"])
    current.options = {k: v for k, v in plan["options"].items() if k not in ("detach", "snapshot")}


def join_host() -> None:
    """For a worker that the script has started with joblib, multiprocessing or subprocess."""
    _take_plan(json.loads(os.environ[HOST_VARIABLE]))
    # It may have outlived the script.
    with contextlib.suppress(OSError):
        dispatch.take_searches(Role.HOST, Path(current.plan["tally"]).open("ab", 0))  # noqa: SIM115


def host_script() -> NoReturn:
    atexit.register(ending.spare_last_collections)
    tally = tempfile.TemporaryFile("ab", buffering=0)  # noqa: SIM115
    plan = json.loads(os.environ.pop("INSPAN_SCRIPT")) | {
        "words": sys.argv[1:],
        "folder": str(Path.cwd()),
        "tally": f"/proc/{os.getpid()}/fd/{tally.fileno()}",
        "visible_devices": {k: v for k, v in os.environ.items() if k == environment.DEVICES},
    }
    _take_plan(plan)
    history.begin_run()
    os.environ[HOST_VARIABLE] = json.dumps(plan)
    if "json" in current.options:
        current.result_fd = os.dup(1)
        os.dup2(2, 1)
    if plan["has_ranks"]:
        _be_a_world_of_one()
    dispatch.take_searches(Role.HOST, tally)
    status = ending.status_of(lambda: _run(current.words))
    if status != 0:
        sys.exit(128 + signal.SIGINT if status < 0 else status)
    if dispatch.search_count() == 0:
        refuse(
            "the script has ended without a search: no study.optimize, tune.run, Tuner.fit, "
            "wandb.agent, inspan.tune or Hydra multirun\n"
            "to search its arguments, put a quoted range in place of a value, as in "
            "--lr 'loguniform(1e-5,1e-1)'"
        )
    for action in current.at_end:
        action()
    history.end_run()
    sys.exit(int(current.has_failed))


def _await_search(search: dict[str, Any]) -> None:
    current.options = search.get("options", {})
    environment.fix_devices(is_quiet=True)
    if search.get("has_ranks"):
        environment.fix_ranks()
    history.begin_replay()
    dispatch.take_searches(Role.REPLAY)


def replay_script(file: str, label: re.Match[str], arguments: list[str], values: Any) -> NoReturn:
    search = json.loads(os.environ.get(SEARCH_VARIABLE, "{}"))
    search.setdefault("has_ranks", "RANK" in os.environ)
    search |= {"number": int(label["number"]), "values": values}
    search["local_rank"] = os.environ.get("LOCAL_RANK", "0")
    os.environ[SEARCH_VARIABLE] = json.dumps(search)
    _await_search(search)
    _run([*(["-m", label["module"]] if label["module"] else [file]), *arguments])
    sys.exit(f"the script has ended before its search {label['number']}")


def join_trial() -> None:
    """For the ranks that a trial starts by running the script again, as Lightning does."""
    search = json.loads(os.environ[SEARCH_VARIABLE])
    if "values" in search and os.environ.get("LOCAL_RANK", "0") != search.get("local_rank", "0"):
        _await_search(search)
