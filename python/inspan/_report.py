from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from inspan import _channel


def _single(value: Any) -> Any:
    """A tensor of one element is a number, whatever its shape."""
    value = _channel.plain(value)
    return _single(value[0]) if isinstance(value, list) and len(value) == 1 else value


def as_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _single(v) if hasattr(v, "tolist") else v for name, v in metrics.items()}


def report(
    metrics: Mapping[str, Any] | None = None, /, *, step: int | None = None, **more: Any
) -> None:
    """Tell the search how this trial is doing, as in `report(step=epoch, val_loss=loss)`.

    Outside a search, and on ranks other than 0, it does nothing.
    """
    if not _channel.is_in_search() or _channel.rank() != 0:
        return
    values = as_metrics({**(metrics or {}), **more, **({} if step is None else {"step": step})})
    try:
        _channel.ask("report", metrics=values)
    except ConnectionError:
        # As from a container with its own network. The search also reads what is printed.
        print(json.dumps(_channel.plain(values)), flush=True)
