"""Run one trial of a function: an Optuna objective, or a trainable that takes a config.

usage: python -m inspan.call (--trial | --config) JSON FILE.py:FUNCTION [ARG...]
"""

from __future__ import annotations

import json
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspan import _channel
from inspan._loading import load_function, names_under_main
from inspan._report import as_metrics, report
from inspan._trial import Trial


def _as_result(returned: Any) -> Any:
    if isinstance(returned, types.GeneratorType):
        for metrics in returned:
            report(metrics)
        return None
    if returned is None or isinstance(returned, Mapping):
        return returned and as_metrics(returned)
    value = _channel.plain(returned)
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, list):
        sys.exit(f"the function returned {len(value)} values, but a search has one objective")
    try:
        return float(value)
    except (TypeError, ValueError):
        sys.exit(f"the function returned {returned!r:.60}, not a number or a dict of metrics")


def _explain(error: Exception, file: Path, name: str) -> None:
    """Adds the remedy to an error that comes from the way in which the function is called."""
    text = str(error)
    is_from_the_call = error.__traceback__ is not None and error.__traceback__.tb_next is None
    if isinstance(error, TypeError) and "'Trial' object is not subscriptable" in text:
        error.args = (f"{name} takes a config, so declare its space with --param",)
    elif isinstance(error, TypeError) and is_from_the_call:
        sys.exit(f"{text}; a search passes only the trial or the config")
    elif isinstance(error, NameError) and any(f"'{n}'" in text for n in names_under_main(file)):
        error.args = (f"{text}; a trial skips the __main__ block, so set it above that",)


def main() -> None:
    if len(sys.argv) < 4 or sys.argv[1] not in ("--trial", "--config"):
        sys.exit(__doc__)
    _, kind, values, target, *arguments = sys.argv
    file, _, name = target.rpartition(":")
    sys.argv = [file, *arguments]
    path = Path(file).absolute()
    function = load_function(file, name)
    try:
        result = _as_result(
            function(Trial(json.loads(values)) if kind == "--trial" else json.loads(values))
        )
    except Exception as error:
        if all(base.__name__ != "TrialPruned" for base in type(error).__mro__):
            _explain(error, path, name)
            raise
        if _channel.is_in_search():
            _channel.ask("pruned")
        return
    if _channel.is_in_search():
        _channel.ask("result", value=result)
    elif _channel.rank() == 0 and result is not None:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
