"""The script's objects, on their way between its processes and into a study's folder."""

from __future__ import annotations

import importlib
import io
import pickle
import sys
import traceback
from pathlib import Path
from typing import Any

from inspan._scripts.script import replace_file


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # The script holds no lease, so a trial's tensors must not take it to a GPU.
        torch = sys.modules.get("torch")
        if not torch or not isinstance(value, torch.Tensor) or not value.is_cuda:
            return NotImplemented
        moved = value.detach().cpu()
        if isinstance(value, torch.nn.Parameter):
            moved = torch.nn.Parameter(moved, value.requires_grad)
        return moved.__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def by_reference(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def can_travel(value: Any) -> bool:
    try:
        by_reference(value)
    except Exception:
        return False
    return True


def dumps(value: Any) -> bytes:
    try:
        return by_reference(value)
    except Exception:
        # Ray's configs may hold lambdas.
        if "ray" not in sys.modules:
            raise
        return bytes(importlib.import_module("ray.cloudpickle").dumps(value))


def save(file: Path, value: Any) -> None:
    replace_file(file, dumps(value))


def load(file: Path, default: Any = None) -> Any:
    """`default` is also for a file that a power cut has emptied."""
    try:
        return pickle.loads(file.read_bytes())
    except (FileNotFoundError, EOFError):
        return default


class TrialError(Exception):
    """The traceback of an error in a trial's process, or the cause of a crash there."""


def pack_error(error: BaseException) -> tuple[BaseException, str]:
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    # One whose constructor does not take its own arguments back travels as its nearest base.
    for kind in type(error).__mro__:
        try:
            return pickle.loads(
                by_reference(error if kind is type(error) else kind(str(error)))
            ), text
        except Exception:
            continue
    return TrialError(str(error)), text


def unpack_error(error: BaseException, text: str) -> BaseException:
    error.__cause__ = TrialError("\n" + text.rstrip())
    return error
