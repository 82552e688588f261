"""Loads a function from a script that was written to run a search of its own."""

from __future__ import annotations

import ast
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

_STARTS = (
    "optuna.create_study",
    "optuna.load_study",
    "tune.run",
    "tune.Tuner",
    "inspan.tune",
    "ray.init",
)
_SHORT_STARTS = ("create_study", "load_study", "Tuner", "tune")


def _starts_a_search(statement: ast.stmt, function: str) -> bool:
    if not isinstance(statement, (ast.Assign, ast.AnnAssign, ast.Expr, ast.With, ast.Try)):
        return False
    for call in (node for node in ast.walk(statement) if isinstance(node, ast.Call)):
        called = ast.unparse(call.func)
        if called.endswith(_STARTS) or called in _SHORT_STARTS:
            return True
        names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
        if called.endswith(".optimize") and function in names:
            return True
    return False


def load_function(file: str, name: str) -> Callable[..., Any]:
    """Import the file, but stop where it would start its own search with the function."""
    path = Path(file).absolute()
    sys.path[0] = str(path.resolve().parent)
    module = types.ModuleType(path.stem if path.stem not in sys.modules else f"_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module

    statements = ast.parse(path.read_bytes(), path).body
    futures: list[ast.stmt] = [
        s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "__future__"
    ]
    for statement in statements:
        if hasattr(module, name) and _starts_a_search(statement, name):
            break
        code = compile(ast.Module([*futures, statement], []), path, "exec", dont_inherit=True)
        exec(code, vars(module))

    function: Callable[..., Any] | None = getattr(module, name, None)
    if callable(function):
        return function
    own = [s.name for s in statements if isinstance(s, ast.FunctionDef)]
    sys.exit(f'{file} has no function "{name}" at its top level; it has {", ".join(own) or "none"}')
