"""Finds what a function changes outside itself, which is lost when it runs in another process."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any

_CHANGING_METHODS = {"append", "extend", "add", "update", "insert", "setdefault"}


def is_own(file: str) -> bool:
    """The user's code, not a library's."""
    return "-packages/" not in file and not file.startswith((sys.base_prefix + "/lib", "<frozen"))


def _function_of(target: Any) -> tuple[types.FunctionType | None, Any]:
    """With the object that it is bound to."""
    while isinstance(target, functools.partial):
        target = target.func
    if not inspect.isroutine(target) and not inspect.isclass(target) and callable(target):
        target = target.__call__
    function = inspect.unwrap(getattr(target, "__func__", target))
    is_known = inspect.isfunction(function) and is_own(function.__code__.co_filename)
    return function if is_known else None, getattr(target, "__self__", None)


def _changed_by(target: Any, seen: set[Any]) -> Iterator[str]:
    function, owner = _function_of(target)
    if function is None or function in seen:
        return
    seen.add(function)
    code = function.__code__
    outside = dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        outside[name] = cell.cell_contents if cell != types.CellType() else None
    own_name = code.co_varnames[0] if owner is not None and code.co_argcount else None

    name, value = "", None  # of what the last instruction has loaded from outside
    before: list[tuple[str, Any]] = []
    for each in dis.get_instructions(code):
        kind = each.opname
        argument = (
            each.argval[-1] if isinstance(each.argval, tuple) and each.argval else each.argval
        )
        is_container = isinstance(value, (list, dict, set))
        if kind == "STORE_GLOBAL" or (kind == "STORE_DEREF" and argument in code.co_freevars):
            yield argument
        elif kind == "STORE_ATTR" and name and name == own_name:
            yield f"{name}.{argument}"
        elif kind in ("LOAD_ATTR", "LOAD_METHOD") and is_container:
            yield from [name] if argument in _CHANGING_METHODS else []
        elif kind == "STORE_SUBSCR":
            # Its key is a constant, a name, or the trial's number.
            yield from [n for n, v in before[-3:-1] if hasattr(type(v), "__setitem__")][-1:]

        is_outer = kind == "LOAD_GLOBAL" or (kind == "LOAD_DEREF" and argument in code.co_freevars)
        if is_outer:
            name, value = argument, outside.get(argument)
        elif kind.startswith(("LOAD_FAST", "LOAD_DEREF")) and own_name and argument == own_name:
            name, value = argument, owner
        elif kind == "LOAD_ATTR" and name and name == own_name:
            name, value = f"{name}.{argument}", getattr(owner, "__dict__", {}).get(argument)
        else:
            name, value = "", None
        before.append((name, value))
        if is_outer and inspect.isfunction(value) and value.__globals__ is function.__globals__:
            yield from _changed_by(value, seen)


def foreseen(function: Any) -> list[str]:
    """The names that its code plainly changes."""
    return list(dict.fromkeys(_changed_by(function, set())))


def warning(names: list[str], remedy: str) -> str:
    return (
        f"each trial is a process of its own, so the script and other trials do not see its "
        f"changes to {', '.join(names[:5])}; {remedy}"
    )
