from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from inspan import _channel

T = TypeVar("T")


class TrialPruned(Exception):  # noqa: N818
    """Raise it to end a trial early. Optuna's exception of this name does the same."""


def _labels(choices: Sequence[Any]) -> list[Any]:
    """What is stored for each choice. Those that read the same, as lambdas do, are numbered."""
    labels = _channel.plain(choices)
    return [
        f"{label} #{i}"
        if labels.count(label) > 1 and isinstance(label, (str, list, dict))
        else label
        for i, label in enumerate(labels)
    ]


class Trial:
    """What an objective gets, with the methods of Optuna's.

    Outside a search it gives the `fixed` values, so that a trial can be run again.
    """

    def __init__(self, fixed: Mapping[str, Any] | None = None) -> None:
        self._fixed = dict(fixed or {})
        self.number = int(os.environ.get("INSPAN_TRIAL", "0"))
        self.params: dict[str, Any] = {}
        self.user_attrs: dict[str, Any] = {}

    def _suggest(self, name: str, kind: str, **attributes: Any) -> Any:
        if _channel.is_in_search():
            distribution = {"name": kind, "attributes": attributes}
            return _channel.ask("suggest", name=name, distribution=distribution)
        if name not in self._fixed:
            raise ValueError(f'outside a search, "{name}" needs a fixed value')
        if "choices" not in attributes:
            return self._fixed[name]
        return attributes["choices"].index(self._fixed[name])

    def suggest_float(
        self, name: str, low: float, high: float, *, step: float | None = None, log: bool = False
    ) -> float:
        value = float(
            self._suggest(name, "FloatDistribution", low=low, high=high, step=step, log=bool(log))
        )
        self.params[name] = value
        return value

    def suggest_int(self, name: str, low: int, high: int, step: int = 1, log: bool = False) -> int:
        bounds = {"low": int(low), "high": int(high), "step": int(step)}
        value = int(self._suggest(name, "IntDistribution", **bounds, log=bool(log)))
        self.params[name] = value
        return value

    def suggest_categorical(self, name: str, choices: Sequence[T]) -> T:
        options = list(choices)
        value = options[
            int(self._suggest(name, "CategoricalDistribution", choices=_labels(options)))
        ]
        self.params[name] = value
        return value

    def suggest_uniform(self, name: str, low: float, high: float) -> float:
        return self.suggest_float(name, low, high)

    def suggest_loguniform(self, name: str, low: float, high: float) -> float:
        return self.suggest_float(name, low, high, log=True)

    def suggest_discrete_uniform(self, name: str, low: float, high: float, q: float) -> float:
        return self.suggest_float(name, low, high, step=q)

    def report(self, value: float, step: int) -> None:
        """Only rank 0's reports count, and only the first for each step."""
        if _channel.is_in_search():
            _channel.ask("intermediate", value=float(value), step=int(step))

    def should_prune(self) -> bool:
        """Each rank's n-th call gets the same answer, so the others wait for rank 0's."""
        attempt = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
        return _channel.is_in_search() and bool(_channel.ask("should_prune", attempt=attempt))

    def set_user_attr(self, key: str, value: Any) -> None:
        self.user_attrs[key] = value
        if _channel.is_in_search():
            _channel.ask("attribute", name=str(key), value=value)
