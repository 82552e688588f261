"""Loads a function from a script that was written to run a search of its own."""

from __future__ import annotations

import ast
import contextlib
import importlib
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_OTHER_STARTS = ("tune.run", "Tuner", "ray.init", "inspan.tune")


class _SearchStarted(BaseException):
    """Not an Exception, so that the script does not catch it."""


@contextlib.contextmanager
def _optuna_held_back() -> Iterator[None]:
    """Keep a new study in memory, and end the import at its `optimize`."""
    optuna: Any = importlib.import_module("optuna")
    create, optimize = optuna.create_study, optuna.Study.optimize

    def create_in_memory(**options: Any) -> Any:
        is_loading = optuna.Study.optimize is stop
        return create(**(options | {"storage": None} if is_loading else options))

    def stop(*_arguments: Any, **_options: Any) -> None:
        raise _SearchStarted

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    optuna.create_study = optuna.study.create_study = create_in_memory
    optuna.Study.optimize = stop
    try:
        with contextlib.suppress(_SearchStarted):
            yield
    finally:
        optuna.create_study = optuna.study.create_study = create
        optuna.Study.optimize = optimize
        optuna.logging.set_verbosity(verbosity)


def _imports_optuna(tree: ast.Module) -> bool:
    names = [a.name for node in tree.body if isinstance(node, ast.Import) for a in node.names]
    names += [node.module or "" for node in tree.body if isinstance(node, ast.ImportFrom)]
    return any(name.partition(".")[0] == "optuna" for name in names)


def _cut_at_other_search(tree: ast.Module, function: str) -> None:
    """Drop the statements from the first after the function that starts Ray's search or ours."""
    is_defined = False
    for index, statement in enumerate(tree.body):
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef, ast.If)):
            is_defined = is_defined or getattr(statement, "name", "") == function
            continue
        called = [ast.unparse(n.func) for n in ast.walk(statement) if isinstance(n, ast.Call)]
        if is_defined and any(name.endswith(_OTHER_STARTS) or name == "tune" for name in called):
            del tree.body[index:]
            return


def load_function(file: str, name: str) -> Callable[..., Any]:
    """Import the file, but stop where it would start its own search."""
    path = Path(file).absolute()
    sys.path.insert(0, str(path.resolve().parent))
    module = types.ModuleType(path.stem if path.stem not in sys.modules else f"_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module

    tree = ast.parse(path.read_bytes(), path)
    _cut_at_other_search(tree, name)
    with _optuna_held_back() if _imports_optuna(tree) else contextlib.nullcontext():
        exec(compile(tree, path, "exec", dont_inherit=True), vars(module))

    function: Callable[..., Any] | None = getattr(module, name, None)
    if callable(function):
        return function
    own = [statement.name for statement in tree.body if isinstance(statement, ast.FunctionDef)]
    sys.exit(f'{file} has no function "{name}" at its top level; it has {", ".join(own) or "none"}')


def names_under_main(file: Path) -> set[str]:
    """Those that the file's `if __name__ == "__main__":` sets."""
    blocks = [
        statement
        for statement in ast.parse(file.read_bytes()).body
        if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
    ]
    names = [node for block in blocks for node in ast.walk(block) if isinstance(node, ast.Name)]
    return {node.id for node in names if isinstance(node.ctx, ast.Store)}
