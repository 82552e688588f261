"""Hands a library to a function as soon as the script has imported it.

A trial's hooks carry a copy of this file, so it imports nothing of the package.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_adapters: "dict[str, list[Callable[[Any], None]]]" = {}


def _apply(adapt: "Callable[[Any], None]", name: str) -> None:
    try:
        adapt(sys.modules[name])
    except Exception as error:
        # The script runs all the same, and the search says what it misses.
        print(f"inspan: cannot follow {name}: {error!r}", file=sys.stderr)


class _AdaptingLoader:
    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for adapt in _adapters[self._spec.name]:
            _apply(adapt, self._spec.name)


class _Finder:
    def __init__(self) -> None:
        # Other libraries watch imports in the same way, and then ask us in turn.
        self._under_way: set[str] = set()

    def find_spec(self, name: str, *where: "Any", **more: "Any") -> "ModuleSpec | None":
        if name not in _adapters or name in self._under_way:
            return None
        self._under_way.add(name)
        try:
            finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec"))
            spec = next(filter(None, (f.find_spec(name, *where, **more) for f in finders)), None)
        finally:
            self._under_way.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _AdaptingLoader(spec)  # type: ignore[assignment]
        return spec


def when_imported(name: str, file: str, function: str) -> None:
    """Call `function` of the module `file` with the module `name`: now, if that is loaded."""

    def adapt(module: "ModuleType") -> None:
        getattr(__import__(file, fromlist=[function]), function)(module)

    if not _adapters:
        sys.meta_path.insert(0, _Finder())
    _adapters.setdefault(name, []).append(adapt)
    if name in sys.modules:
        _apply(adapt, name)
