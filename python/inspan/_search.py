"""Starts `inspan tune`, and reads what it prints."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from inspan import _channel
from inspan._arguments import SearchError, as_options, configuration, declaration, find_program


class _TrialFields(NamedTuple):
    number: int
    state: str  # "COMPLETE", "PRUNED", "FAIL", "RUNNING" or "WAITING"
    value: float | None
    params: dict[str, Any]
    metrics: dict[str, float]
    user_attrs: dict[str, Any]
    failure: str | None
    seconds: float | None
    folder: Path


class TrialResult(_TrialFields):
    # Beside the tuple, which programs may unpack.
    values: tuple[float, ...] = ()  # one for each objective
    feasible = True


class _SearchFields(NamedTuple):
    study: str
    storage: str
    best: TrialResult
    trials: list[TrialResult]
    reproduce: str


class Search(_SearchFields):
    pareto: Sequence[TrialResult] = ()  # the feasible trials that no other beats in every objective

    def dataframe(self) -> Any:
        """A pandas table with a row for each trial. Its columns are named as Optuna's are."""
        rows = [
            {name: getattr(trial, name) for name in ("number", "state", "value")}
            | {f"values_{i}": v for i, v in enumerate(trial.values) if len(trial.values) > 1}
            | {f"params_{name}": value for name, value in trial.params.items()}
            | {f"metrics_{name}": value for name, value in trial.metrics.items()}
            | {f"user_attrs_{k}": v for k, v in trial.user_attrs.items() if k not in trial.metrics}
            | {name: getattr(trial, name) for name in ("seconds", "failure", "folder")}
            for trial in self.trials
        ]
        return __import__("pandas").DataFrame(rows)

    def _repr_html_(self) -> str:
        """The study's report, in a frame that keeps its styles from the notebook's."""
        import html
        import subprocess

        place = [f"--study={self.study}", f"--storage={self.storage}"]
        command = [find_program(), "study", "report", *place, "--output=-"]
        page = subprocess.run(command, capture_output=True, check=True).stdout.decode()
        style = "width: 100%; height: 40em; border: 0"
        frame = f'sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"'
        return f"<iframe {frame}></iframe>"


def _trial_from(entry: dict[str, Any]) -> TrialResult:
    read: dict[str, Any] = {
        "value": None if entry["value"] is None else float(entry["value"]),
        "metrics": {name: float(value) for name, value in entry["metrics"].items()},
        "folder": Path(entry["folder"]),
    }
    trial = TrialResult(**{field: entry[field] for field in TrialResult._fields} | read)
    trial.values, trial.feasible = tuple(map(float, entry["values"])), entry["feasible"]
    return trial


def _target_of(target: Any) -> Callable[..., Any] | list[str]:
    """As words, wherever those can name it."""
    if isinstance(target, (str, os.PathLike)):
        return [os.fspath(target)]
    if not callable(target):
        return [str(word) for word in target]
    module = sys.modules.get(getattr(target, "__module__", ""))
    file, name = getattr(module, "__file__", None) or "", getattr(target, "__name__", "")
    is_a_cell = module is sys.modules["__main__"] and "ipykernel" in sys.modules
    if is_a_cell or not file.endswith(".py") or getattr(module, name, None) is not target:
        return target  # type: ignore[no-any-return]
    # A script may read its arguments at its top level.
    arguments = sys.argv[1:] if module is sys.modules["__main__"] else []
    return [f"{os.path.relpath(file)}:{name}", *arguments]


def tune(
    target: Callable[..., Any] | str | os.PathLike[str] | Sequence[str],
    space: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    trials: int | None = None,
    first: Sequence[Mapping[str, Any]] = (),
    **options: Any,
) -> Search:
    """Run a search as `inspan tune` does, and return when it has ended.

    `target` is any function, "FILE.py:FUNCTION", a sweep file, or a command as a list of words.
    `space` is a file, or maps each name to a range such as "loguniform(1e-5,1e-1)", a list of
    choices or a constant. `first` are configurations to try before any other. `options` are those
    of the command, as in `minimize="loss", gpus=2, budget=10, timeout="2h"`. One that can be
    repeated takes a list. Objectives count in the order in which the call names them.
    """
    from inspan._scripts import dispatch
    from inspan._scripts.function import FunctionSearch

    if _channel.is_in_search() and not dispatch.is_taking():
        raise SearchError(
            'inspan.tune was called by a trial; put it under if __name__ == "__main__":'
        )
    if options.get("detach"):
        raise SearchError("inspan.tune waits for the result, so it cannot detach")
    if options.get("check"):
        raise SearchError("a check has no result to return; run inspan tune --check in a shell")
    named = {"trials": trials, "python": sys.executable}
    options = as_options(named | options)
    if isinstance(space, Mapping):
        options["param"] = [declaration(*entry) for entry in space.items()]
    elif space is not None:
        options["space"] = os.fspath(space)
    options["try"] = [configuration(values) for values in first]

    search = FunctionSearch(_target_of(target), options)
    dispatch.run(search)
    result = json.loads(search.output)
    found = Search(
        study=result["study"],
        storage=result["storage"],
        best=_trial_from(result["best"]),
        trials=[_trial_from(entry) for entry in result["trials"]],
        reproduce=result["reproduce"] or "",
    )
    found.pareto = [_trial_from(entry) for entry in result["pareto"]]
    return found
