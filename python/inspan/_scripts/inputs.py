"""What a trial's function can see of the script: its code, and the values that it refers to."""

from __future__ import annotations

import functools
import hashlib
import inspect
import os
import random
import re
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

from inspan._scripts.side_effects import is_own

_DEEPEST, _MOST_ITEMS, _MOST_VALUES, _MOST_ELEMENTS = 6, 50, 20_000, 200_000
# Other libraries' objects are known only by their class, as they may hold times and process ids.
_OPEN_MODULES = ("argparse", "types", "torch.utils.data", "ray.tune.registry", "ray.tune.search")


def _codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _codes_in(constant) if isinstance(constant, types.CodeType) else ()


def _elements(array: Any) -> Any:
    """Of an array, a tensor or a table; of a large one, some rows."""
    shape = tuple(array.shape)
    size = functools.reduce(int.__mul__, shape, 1)
    if shape:
        array = getattr(array, "iloc", array)[:: size // _MOST_ELEMENTS + 1]
    array = array.detach().double().numpy() if hasattr(array, "detach") else array
    array = array.to_numpy() if hasattr(array, "to_numpy") else array
    is_text = array.dtype.hasobject
    content = repr(array.ravel()[:1000].tolist()).encode() if is_text else array.tobytes()
    return shape, hashlib.sha256(content).hexdigest()


class Inputs:
    """`hashes` has one for each variable and function, by a name that its author knows."""

    def __init__(self, named: Mapping[str, Any]) -> None:
        self.hashes: dict[str, str] = {}
        self.generators: list[Any] = []
        self._visited: set[int] = set()
        self._budget = _MOST_VALUES
        for name, value in named.items():
            self._variable(name, value)

    def differences(self, others: Mapping[str, str]) -> list[str]:
        names = {*self.hashes, *others}
        return sorted(name for name in names if self.hashes.get(name) != others.get(name))

    def _note(self, name: str, description: Any) -> None:
        text = self.hashes.get(name, "") + re.sub(" at 0x[0-9a-f]+", "", repr(description))
        self.hashes[name] = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    def _variable(self, name: str, value: Any) -> None:
        try:
            self._note(name, self._describe(value, _DEEPEST))
        except Exception:
            self._note(name, type(value).__name__)

    def _function(self, function: types.FunctionType) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            if cell != types.CellType():
                self._variable(name, cell.cell_contents)
        if not is_own(function.__code__.co_filename):
            return
        codes = list(_codes_in(function.__code__))
        constants = [c for code in codes for c in code.co_consts if not inspect.iscode(c)]
        code_name = f"the code of {function.__name__}"
        self._note(code_name, [(code.co_code, code.co_names) for code in codes])
        # A set's order differs from run to run.
        self._note(
            code_name, [sorted(map(repr, c)) if type(c) is frozenset else c for c in constants]
        )
        self._variable(f"the defaults of {function.__name__}", function.__defaults__)
        for name in sorted({name for code in codes for name in code.co_names}):
            if name in function.__globals__:
                self._variable(name, function.__globals__[name])

    def _definition(self, value: Any) -> str:
        if id(value) not in self._visited:
            self._visited.add(id(value))
            if inspect.isfunction(value):
                self._function(value)
            elif self._is_own_class(value):
                for name, member in vars(value).items():
                    if inspect.isfunction(member) or not name.startswith("_"):
                        self._variable(f"{value.__name__}.{name}", member)
        return str(value.__qualname__)

    @staticmethod
    def _is_own_class(kind: type) -> bool:
        file = getattr(sys.modules.get(kind.__module__), "__file__", None)
        return is_own(file) if file else kind.__module__ == "__main__"

    def _describe(self, value: Any, depth: int) -> Any:
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        self._budget -= 1
        if value is None or isinstance(value, (bool, int, float, str, bytes, range, os.PathLike)):
            return value[:10_000] if isinstance(value, (str, bytes)) else value
        if inspect.isfunction(value) or inspect.isclass(value):
            return self._definition(value)
        is_generator = package in ("numpy", "torch") and kind.__name__ in (
            "Generator",
            "RandomState",
        )
        if is_generator or kind is random.Random:
            self.generators += [] if value in self.generators else [value]
            return None
        if package in ("numpy", "pandas", "torch") and hasattr(value, "shape"):
            return tuple(value.shape) if getattr(value, "is_cuda", False) else _elements(value)
        parts = self._parts(value) if depth > 0 and self._budget > 0 else []
        return kind.__name__, [self._describe(part, depth - 1) for part in parts]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        if inspect.ismethod(value):
            return [value.__func__, value.__self__]
        if isinstance(value, (set, frozenset)):
            return [len(value)]
        if isinstance(value, dict) or (isinstance(value, Mapping) and kind.__module__ != "os"):
            keys = list(value)[:_MOST_ITEMS]
            return [len(value), *keys, *(value[key] for key in keys)]
        if isinstance(value, (list, tuple)):
            return [len(value), *value[:_MOST_ITEMS]]
        if self._is_own_class(kind):
            return [kind, getattr(value, "__dict__", None)]
        if kind.__module__.startswith(_OPEN_MODULES) and not inspect.ismodule(value):
            return [{k: v for k, v in getattr(value, "__dict__", {}).items() if k[0] != "_"}]
        return []
