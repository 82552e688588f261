"""Tells a script that is resumed from one that is run again, and notices what has changed since."""

from __future__ import annotations

import hashlib
import json
import random
from pathlib import Path
from typing import Any

from inspan._importing import when_imported
from inspan._scripts.script import Role, current, replace_file, study_folder
from inspan._scripts.search import Search

# In a study's folder: in which run of the script it was last used, and with which inputs.
_STUDY_FILE = "script.json"
_seed = 0


def read(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError):
        return {}


def write(file: Path, record: dict[str, Any]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    replace_file(file, json.dumps(record).encode())


def command_folder() -> Path:
    plan = current.plan
    facts = [plan["project_folder"], plan["typed"], current.goal(), current.option("study")]
    return Path(
        plan["home"], ".scripts", hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
    )


def seed_numpy(numpy_random: Any) -> None:
    numpy_random.seed(_seed)


def seed_torch(torch: Any) -> None:
    torch.default_generator.manual_seed(_seed)


def _start_generators(seed: int) -> None:
    """So a split of the data that has no seed of its own is the same in a resume and a replay."""
    global _seed
    _seed = seed
    random.seed(seed)
    when_imported("numpy.random", __name__, "seed_numpy")
    when_imported("torch", __name__, "seed_torch")


def begin_run() -> None:
    """A run lasts until the script has reached its end, however often it is interrupted."""
    record = read(command_folder() / "run.json")
    if "seed" not in record or "new" in current.options:
        record = {"run": record.get("run", 0), "seed": random.getrandbits(32)}
    current.plan["run"] = record
    _start_generators(record["seed"])


def begin_replay() -> None:
    folder = study_folder()
    if folder and (seed := read(folder / _STUDY_FILE).get("seed")) is not None:
        _start_generators(seed)


def end_run() -> None:
    write(command_folder() / "run.json", {"run": current.plan["run"]["run"] + 1})


def _listed(names: list[str]) -> str:
    verb = "has" if len(names) == 1 else "have"
    return f"{', '.join(names[:4])}{' and more' * (len(names) > 4)} {verb} changed"


def _is_from_earlier_run(record: dict[str, Any]) -> bool:
    return current.role is Role.HOST and record.get("run", 1e9) < current.plan["run"]["run"]


def before_search(search: Search, number: int) -> None:
    """Stored results stand in for a new search only if we can see no change in its inputs."""
    if current.role is not Role.HOST or any(map(search.command_options().get, ("new", "resume"))):
        return
    folder = read(command_folder() / f"search-{number}.json").get("folder")
    record = read(Path(folder, _STUDY_FILE)) if folder else {}
    if not _is_from_earlier_run(record):
        return
    changed = search.inputs.differences(record["inputs"])
    if changed or search.starts_afresh:
        search.options["new"] = True
        why = _listed(changed) if changed else "its own study is empty"
        search.notes.append(f"the script has run to its end before, but {why}; this study is new")
    else:
        search.notes.append("the script has run to its end before; --new would start anew")


def open_study(search: Search, number: int) -> str | None:
    """Returns a warning, if the study's results come from other inputs."""
    record = read(search.folder / _STUDY_FILE)
    search.is_run_again = _is_from_earlier_run(record)
    run = current.plan.get("run", {})
    write(search.folder / _STUDY_FILE, run | {"inputs": search.inputs.hashes})
    if current.role is Role.HOST:
        write(command_folder() / "run.json", run)
        write(command_folder() / f"search-{number}.json", {"folder": str(search.folder)})
    changed = search.inputs.differences(record.get("inputs", search.inputs.hashes))
    if not changed or search.continues not in (None, number) or "resume" in current.options:
        return None
    return (
        f"{_listed(changed)} since study {search.study_name} last ran, so its results may not "
        "compare; --new starts anew"
    )
