"""Calls a trial's function, and tells the search what has come of it."""

from __future__ import annotations

import json
import os
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from inspan import _channel
from inspan._report import as_metrics, report


def is_pruning(error: BaseException) -> bool:
    """Optuna's exception, or ours."""
    return any(base.__name__ == "TrialPruned" for base in type(error).__mro__)


def as_result(returned: Any, objectives: int | None = None) -> Any:
    """Without the count of `objectives`, it is that of the search."""
    if isinstance(returned, types.GeneratorType):
        for metrics in returned:
            report(metrics)
        return None
    if returned is None or isinstance(returned, Mapping):
        return returned and as_metrics(returned)
    values = _channel.plain(returned)
    while isinstance(values, list) and len(values) == 1:
        values = values[0]
    count = len(values) if isinstance(values, list) else 1
    if objectives is None:
        asks = count > 1 and _channel.is_in_search()
        objectives = len(_channel.ask("about")["directions"]) if asks else count
    if count != objectives:
        has = f"the study has {objectives}"
        if objectives == 1:
            has = "the search has one objective; repeat --minimize or --maximize for each"
        sys.exit(f"the function returned {count} value{'s' * (count != 1)}, but {has}")
    try:
        return float(values) if objectives == 1 else [float(value) for value in values]
    except (TypeError, ValueError):
        sys.exit(f"the function returned {returned!r:.60}, not a number or a dict of metrics")


def _gpus_named_near(error: BaseException) -> Iterator[int]:
    """In the lines that have led to the error, and in those lines' variables."""
    frames = list(traceback.walk_tb(error.__traceback__))
    for (frame, _), place in reversed(list(zip(frames, traceback.extract_tb(error.__traceback__)))):
        words = re.findall(r"\w+", place.line or "")
        values = [frame.f_locals.get(word, frame.f_globals.get(word)) for word in words]
        texts = [str(v) for v in values if isinstance(v, str) or type(v).__name__ == "device"]
        yield from map(int, re.findall(r"cuda:(\d+)", " ".join([place.line or "", *texts])))
        if re.search(r"cuda:\{|\.cuda\(\w|set_device\(", place.line or ""):
            yield from (value for value in values if type(value) is int)


def name_missing_gpu(error: BaseException) -> None:
    """CUDA's own error names neither the GPU that was asked for nor those that there are."""
    text = str(error.args[0]) if error.args else ""
    count = len(list(filter(None, os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))))
    if count == 0 or not re.search("invalid device|not compiled with CUDA|no NVIDIA", text, re.I):
        return
    index = next((index for index in _gpus_named_near(error) if index >= count), None)
    if index is not None and "but this trial has" not in text:
        has = f"{count} GPU{'s' * (count > 1)}"
        error.args = (f"it asks for cuda:{index}, but this trial has {has}: {text}",)


def run_trial(function: Callable[[], Any]) -> None:
    """`function` returns what `as_result` does."""
    try:
        result = function()
    except Exception as error:
        if not is_pruning(error):
            name_missing_gpu(error)
            raise
        if _channel.is_in_search():
            _channel.ask("pruned")
        return
    if _channel.is_in_search():
        _channel.ask("result", value=result)
    elif _channel.rank() == 0 and result is not None:
        print(json.dumps(result))
