"""Starts `inspan tune`, and reads what it prints."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from inspan import _channel
from inspan._arguments import SearchError, configuration, declaration, flags


class TrialResult(NamedTuple):
    number: int
    state: str  # "COMPLETE", "PRUNED", "FAIL", "RUNNING" or "WAITING"
    value: float | None
    params: dict[str, Any]
    metrics: dict[str, float]
    user_attrs: dict[str, Any]
    failure: str | None
    seconds: float | None
    folder: Path


class Search(NamedTuple):
    study: str
    storage: str
    best: TrialResult
    trials: list[TrialResult]
    reproduce: str


def _trial_from(entry: dict[str, Any]) -> TrialResult:
    read: dict[str, Any] = {
        "value": None if entry["value"] is None else float(entry["value"]),
        "metrics": {name: float(value) for name, value in entry["metrics"].items()},
        "folder": Path(entry["folder"]),
    }
    return TrialResult(**{field: entry[field] for field in TrialResult._fields} | read)


def _target_words(target: Callable[..., Any] | str | os.PathLike[str] | Sequence[str]) -> list[str]:
    if isinstance(target, (str, os.PathLike)):
        return [os.fspath(target)]
    if not callable(target):
        return [str(word) for word in target]
    module = sys.modules.get(getattr(target, "__module__", ""))
    file, name = getattr(module, "__file__", ""), getattr(target, "__name__", "")
    if not file or not file.endswith(".py") or getattr(module, name, None) is not target:
        raise SearchError(
            "each trial is a process of its own, so the function must be defined at the top level "
            "of a .py file, not in a notebook, a lambda or another function; in place of a "
            "partial, put its arguments in the space as constants"
        )
    # A script may read its arguments at its top level.
    arguments = sys.argv[1:] if module is sys.modules["__main__"] else []
    return [f"{os.path.relpath(file)}:{name}", *arguments]


def _run(arguments: list[str]) -> tuple[int, str, str]:
    """The exit status, the output, and the error message. Progress is passed on."""
    import shutil
    import subprocess
    import tempfile

    program = shutil.which("inspan", path=Path(sys.executable).parent) or shutil.which("inspan")
    if program is None:
        raise SearchError("the inspan program is not on PATH")
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = subprocess.Popen(
            [program, *arguments], stdout=output, stderr=subprocess.PIPE, errors="replace"
        )
        message = ""
        with process:
            try:
                for line in process.stderr or ():
                    print(line, end="", file=sys.stderr, flush=True)
                    message += line if message or line.startswith("error: ") else ""
            except BaseException:
                # Ctrl-C has reached the search too, and a second request would kill its trials.
                try:
                    process.wait(15)
                except subprocess.TimeoutExpired:
                    process.terminate()
                    process.wait()
                raise
        output.seek(0)
        return process.returncode, output.read(), message.removeprefix("error: ").strip()


def tune(
    target: Callable[..., Any] | str | os.PathLike[str] | Sequence[str],
    space: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    trials: int | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    first: Sequence[Mapping[str, Any]] = (),
    **options: Any,
) -> Search:
    """Run a search as `inspan tune` does, and return when it has ended.

    `target` is a function, "FILE.py:FUNCTION", a sweep file, or a command as a list of words.
    `space` is a file, or maps each name to a range such as "loguniform(1e-5,1e-1)", a list of
    choices or a constant. `first` are configurations to try before any other. `options` are those
    of the command, as in `gpus=2, prune="asha", warm=True, timeout="2h"`.
    """
    if _channel.is_in_search():
        raise SearchError(
            'inspan.tune was called by a trial; put it under if __name__ == "__main__":'
        )
    if options.get("detach"):
        raise SearchError("inspan.tune waits for the result, so it cannot detach")
    if options.get("check"):
        raise SearchError("a check has no result to return; run inspan tune --check in a shell")
    named = {"trials": trials, "minimize": minimize, "maximize": maximize, "python": sys.executable}
    arguments = ["tune", *flags({**named, **options, "json": True})]
    if isinstance(space, Mapping):
        arguments += [f"--param={declaration(*entry)}" for entry in space.items()]
    elif space is not None:
        arguments.append(f"--space={os.fspath(space)}")
    arguments += [f"--try={configuration(values)}" for values in first]

    status, output, message = _run([*arguments, "--", *_target_words(target)])
    if status != 0:
        raise SearchError(message or f"the search was stopped (status {status})")
    result = json.loads(output)
    return Search(
        study=result["study"],
        storage=result["storage"],
        best=_trial_from(result["best"]),
        trials=[_trial_from(entry) for entry in result["trials"]],
        reproduce=result["reproduce"] or "",
    )
