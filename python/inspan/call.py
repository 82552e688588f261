"""Run one trial of a function: an Optuna objective, or a trainable that takes a config.

usage: python -m inspan.call (--trial | --config) JSON FILE.py:FUNCTION [ARG...]

In place of FUNCTION, a word such as optuna-1 names a search that the script starts.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inspan._calling import as_result, run_trial
from inspan._loading import load_function, names_under_main
from inspan._trial import call_objective


def _explain(error: Exception, file: Path, name: str) -> None:
    """Adds the remedy to an error that comes from the way in which the function is called."""
    text = str(error)
    if isinstance(error, TypeError) and "'Trial' object is not subscriptable" in text:
        error.args = (f"{name} takes a config, so declare its space with --param",)
    elif isinstance(error, TypeError) and text.startswith((f"{name}() missing", f"{name}() takes")):
        sys.exit(f"{text}; a search passes only the trial or the config")
    elif isinstance(error, NameError) and any(f"'{n}'" in text for n in names_under_main(file)):
        error.args = (
            f"{text}; a trial skips the __main__ block, so set it above that, or leave out :{name}",
        )


def _call(function: Callable[..., Any], kind: str, values: Any, path: Path, name: str) -> Any:
    try:
        if kind == "--config":
            return as_result(function(values))
        return call_objective(function, values, b"optuna" in path.read_bytes())
    except Exception as error:
        _explain(error, path, name)
        raise


def main() -> None:
    if len(sys.argv) < 4 or sys.argv[1] not in ("--trial", "--config"):
        sys.exit(__doc__)
    _, kind, values, target, *arguments = sys.argv
    file, _, name = target.rpartition(":")
    if not name.isidentifier():
        from inspan._scripts import running

        if label := running.SEARCH_LABEL.fullmatch(name):
            running.replay_script(file, label, arguments, json.loads(values))
    sys.argv = [file, *arguments]
    path = Path(file).absolute()
    function = load_function(file, name)
    run_trial(lambda: _call(function, kind, json.loads(values), path, name))


if __name__ == "__main__":
    main()
