"""Loads a function from a script that was written to run a search of its own."""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inspan._scripts import dispatch
from inspan._scripts.script import Role, current


def load_function(file: str, name: str) -> Callable[..., Any]:
    """Import the file, but stop where it starts its own search."""
    path = Path(file).absolute()
    sys.path.insert(0, str(path.resolve().parent))
    module = types.ModuleType(path.stem if path.stem not in sys.modules else f"_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module

    dispatch.take_searches(Role.LOAD)
    with contextlib.suppress(dispatch.SearchStarted):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    current.role = Role.PLAIN

    function: Callable[..., Any] | None = getattr(module, name, None)
    if callable(function):
        return function
    functions = {k: v for k, v in vars(module).items() if isinstance(v, types.FunctionType)}
    own = [key for key, each in functions.items() if each.__module__ == module.__name__]
    sys.exit(f'{file} has no function "{name}" at its top level; it has {", ".join(own) or "none"}')


def names_under_main(file: Path) -> set[str]:
    """Those that the file's `if __name__ == "__main__":` sets."""
    import ast

    blocks = [
        statement
        for statement in ast.parse(file.read_bytes()).body
        if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
    ]
    names = [node for block in blocks for node in ast.walk(block) if isinstance(node, ast.Name)]
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
