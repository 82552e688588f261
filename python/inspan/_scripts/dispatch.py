"""What happens when a script starts a search, which depends on why the script runs."""

from __future__ import annotations

import fcntl
import json
import os
import threading
from typing import IO, Any

from inspan._importing import when_imported
from inspan._scripts.script import (
    EARLIER_FILE,
    SEARCH_VARIABLE,
    Role,
    current,
    refuse,
    study_folder,
)
from inspan._scripts.search import Search

_turn = threading.RLock()
_inside = threading.local()
_count = 0
_tally: IO[bytes] | None = None  # a byte for each search, also for those of the script's workers
earlier: dict[int, Search] = {}


class SearchStarted(BaseException):
    """Ends the import of a file whose function is wanted."""


def take_searches(role: Role, tally: IO[bytes] | None = None) -> None:
    global _tally
    current.role, _tally = role, tally
    for library, file in (
        ("optuna", "optuna.adapter"),
        ("optuna_integration.lightgbm._lightgbm_tuner.optimize", "optuna.lightgbm"),
        ("ray", "ray.cluster"),
        ("ray.tune", "ray.adapter"),
        ("wandb", "wandb"),
        ("hydra.core.plugins", "hydra"),
    ):
        when_imported(library, "inspan._scripts." + file, "adapt")


def is_taking() -> bool:
    """Searches inside a search, such as a trial's or a sampler's own, are left alone."""
    is_inside = current.is_trial or getattr(_inside, "search", False)
    return current.role is not Role.PLAIN and not is_inside


def search_count() -> int:
    return os.fstat(_tally.fileno()).st_size if _tally else _count


def _next_number() -> int:
    global _count
    _count += 1
    if _tally is None:
        return _count
    fcntl.lockf(_tally, fcntl.LOCK_EX)
    os.ftruncate(_tally.fileno(), search_count() + 1)
    number = search_count()
    fcntl.lockf(_tally, fcntl.LOCK_UN)
    return number


def _replay(search: Search, number: int) -> None:
    from inspan._scripts import pickling, trial

    wanted = json.loads(os.environ[SEARCH_VARIABLE])
    if number == wanted["number"]:
        trial.run_and_exit(search, wanted["values"])
    folder = study_folder()
    results: dict[int, Any] = pickling.load(folder / EARLIER_FILE, {}) if folder else {}
    if number not in results:
        refuse(f"this trial needs the results of the script's search {number}, and has none")
    search.recall(results[number])


def run(search: Search) -> None:
    if current.role is Role.LOAD:
        raise SearchStarted
    # Each search fills the machine, so those of several threads lose nothing by taking turns.
    with _turn:
        number = _next_number()
        if current.role is Role.REPLAY:
            return _replay(search, number)
        _inside.search = True
        try:
            search.host(number)
        finally:
            _inside.search = False
            if current.role is Role.HOST:
                earlier[number] = search
    return None
