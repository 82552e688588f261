"""Python values as the arguments of `inspan tune`. What cannot make the trip is refused."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

_RANGE = re.compile(r"\s*((log)?(uniform|int)|choice)\s*\(")
# The program tells a range, or a misspelt one, from other such text.
_CALL = re.compile(r"\s*\w+\s*\(")
_RANGES = 'a list of choices, or a range such as "loguniform(1e-5,1e-1)" or "int(1,8)"'


class SearchError(RuntimeError):
    """The search was refused, or no trial has a result."""


def find_program() -> str:
    import shutil

    program = shutil.which("inspan", path=Path(sys.executable).parent) or shutil.which("inspan")
    if program is None:
        raise SearchError("the inspan program is not on PATH")
    return program


def _carried(name: str, value: Any, is_nested: bool = False) -> Any:
    """As a trial gets it, through JSON."""
    value = value.tolist() if hasattr(value, "tolist") else value
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if isinstance(value, Mapping):
        if "grid_search" in value:
            raise SearchError(f'"{name}" is a grid of Ray Tune; give a list, and sampler="grid"')
        return {key: _carried(name, each, True) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_carried(name, each, True) for each in value]
    if isinstance(value, str) and is_nested and _RANGE.match(value):
        raise SearchError(f'"{name}" has {value} inside it; give that a name of its own')
    if isinstance(value, float) and not math.isfinite(value):
        raise SearchError(f'"{name}" has {value}, but a number must be finite')
    if value is None or isinstance(value, (str, int, float)):
        return value
    raise SearchError(
        f'"{name}" has a {type(value).__name__} object, and only numbers, text, lists and dicts '
        f"reach a trial; give {_RANGES}"
    )


def _literal(name: str, value: Any, is_listed: bool = True) -> str:
    value = _carried(name, value)
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, (list, dict)) else repr(value)
    if is_listed and '"' in value and "'" in value:
        raise SearchError(f'a choice of "{name}" has both kinds of quotes: {value}')
    return f"'{value}'" if '"' in value else f'"{value}"'


def declaration(name: str, values: Any) -> str:
    """For --param."""
    if isinstance(values, tuple):
        raise SearchError(f'"{name}" is a tuple; give {_RANGES}')
    if isinstance(values, (list, range)):
        return f"{name}=choice({','.join(_literal(name, value) for value in values)})"
    if isinstance(values, str) and _CALL.match(values):
        return f"{name}={values}"
    return f"{name}={_literal(name, values, is_listed=False)}"


def configuration(values: Mapping[str, Any]) -> str:
    """For --try."""
    return ",".join(f"{name}={_literal(name, value)}" for name, value in values.items())


def as_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """By the names of the command's options, and with values as those take them."""
    gpus = keywords.get("gpus")
    if isinstance(gpus, float) and 0 < gpus < 1:
        raise SearchError(f"gpus is a count; for {gpus} of one, pass per_gpu={int(1 / gpus)}")
    options = {}
    for name, value in keywords.items():
        is_duration = name.endswith(("timeout", "_limit", "_wait", "_warning", "grace"))
        if name == "devices" and isinstance(value, (list, tuple, set, range)):
            value = ",".join(map(str, value))
        elif isinstance(value, tuple):
            value = list(value)
        elif is_duration and not isinstance(value, (str, bool, type(None))):
            value = f"{value}s"
        options[name.replace("_", "-")] = value
    return options


def flags(options: Mapping[str, Any]) -> Iterator[str]:
    """An option with a list is repeated."""
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and value is not False:
                yield f"--{name}" if value is True else f"--{name}={value}"
