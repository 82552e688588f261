"""In a trial, hands certain libraries to the inspan package as soon as the script imports them.

A script that imports none of them never loads the package.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _adapter(file: str, function: str) -> "Callable[[ModuleType], None]":
    def adapt(module: "ModuleType") -> None:
        getattr(__import__("inspan._adapters." + file, fromlist=[function]), function)(module)

    return adapt


_CONNECTOR = ".trainer.connectors.logger_connector.logger_connector"

after_import = {
    "hydra._internal.config_loader_impl": _adapter("folders", "adapt_hydra"),
    "lightning.pytorch" + _CONNECTOR: _adapter("loggers", "adapt_lightning"),
    "mlflow.tracking.client": _adapter("loggers", "adapt_mlflow"),
    "pytorch_lightning" + _CONNECTOR: _adapter("loggers", "adapt_lightning"),
    "ray.tune": _adapter("loggers", "adapt_ray"),
    "tensorboard.summary._writer": _adapter("loggers", "adapt_plain_writer"),
    "tensorboardX.writer": _adapter("loggers", "adapt_summary_writer"),
    "torch.utils.tensorboard.writer": _adapter("loggers", "adapt_summary_writer"),
    "wandb": _adapter("loggers", "adapt_wandb"),
}


class _AdaptingLoader:
    def __init__(self, spec: "ModuleSpec") -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "ModuleType") -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        try:
            after_import[self._spec.name](module)
        except Exception as error:
            # The script runs all the same, and the search says where it finds the metric instead.
            print(f"inspan: cannot follow {self._spec.name}: {error!r}", file=sys.stderr)


class _Finder:
    def __init__(self) -> None:
        # Other libraries watch imports in the same way, and then ask us in turn.
        self._under_way: set[str] = set()

    def find_spec(self, name: str, *where: "Any", **more: "Any") -> "ModuleSpec | None":
        if name not in after_import or name in self._under_way:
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


sys.meta_path.insert(0, _Finder())
