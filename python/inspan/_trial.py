from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from inspan import _channel
from inspan._calling import as_result

T = TypeVar("T")


class TrialPruned(Exception):  # noqa: N818
    """Raise it to end a trial early. Optuna's exception of this name does the same."""


def labels(choices: Sequence[Any]) -> list[Any]:
    """What is stored for each choice. Those that read the same, as lambdas do, are numbered."""
    plain = _channel.plain(choices)
    return [
        f"{label} #{i}"
        if isinstance(label, (str, list, dict)) and plain.count(label) > 1
        else label
        for i, label in enumerate(plain)
    ]


def suggest(name: str, distribution: dict[str, Any], fixed: Mapping[str, Any]) -> Any:
    """A number, or the index of a choice."""
    if _channel.is_in_search():
        return _channel.ask("suggest", name=name, distribution=distribution)
    if name not in fixed:
        raise ValueError(f'outside a search, "{name}" needs a fixed value')
    choices = distribution["attributes"].get("choices")
    if choices is None:
        return fixed[name]
    # A list or a dict is stored as its JSON.
    return choices.index(fixed[name] if fixed[name] in choices else json.loads(fixed[name]))


def should_prune() -> bool:
    """Each rank's n-th call gets the same answer, so the others wait for rank 0's."""
    attempt = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
    return _channel.is_in_search() and bool(_channel.ask("should_prune", attempt=attempt))


class Trial:
    """What an objective gets that makes no use of Optuna, which need not be installed then.

    Outside a search it gives the `fixed` values, so that a trial can be run again.
    """

    def __init__(self, fixed: Mapping[str, Any] | None = None) -> None:
        self._fixed = dict(fixed or {})
        self.number = int(os.environ.get("INSPAN_TRIAL", "0"))
        self.params: dict[str, Any] = {}
        self.user_attrs: dict[str, Any] = {}
        self._asked: dict[str, dict[str, Any]] = {}

    def __getattr__(self, name: str) -> Any:
        """From its first use of any other member on, Optuna's trial does all its work."""
        if name.startswith("_") or not importlib.util.find_spec("optuna"):
            raise AttributeError(f'without Optuna, a trial has no "{name}"')
        if "_real" not in vars(self):
            from inspan._scripts.optuna import objective

            self._real = objective.make_trial(self._fixed)
            objective.catch_up(self._real, self._asked, self.params, self.user_attrs)
            del self.params, self.user_attrs
            for method in (each for each in vars(Trial) if not each.startswith("_")):
                setattr(self, method, getattr(self._real, method))
        return getattr(self._real, name)

    def _suggest(self, name: str, kind: str, **attributes: Any) -> Any:
        self._asked[name] = {"name": kind, "attributes": attributes}
        return suggest(name, self._asked[name], self._fixed)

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
            int(self._suggest(name, "CategoricalDistribution", choices=labels(options)))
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
        return should_prune()

    def set_user_attr(self, key: str, value: Any) -> None:
        self.user_attrs[key] = value
        if _channel.is_in_search():
            _channel.ask("attribute", name=str(key), value=value)


def call_objective(function: Callable[[Any], Any], fixed: dict[str, Any], is_optunas: bool) -> Any:
    """Importing Optuna takes a while, so it is left out where the objective shows no need of it."""
    if "optuna" in sys.modules or (is_optunas and importlib.util.find_spec("optuna")):
        from inspan._scripts.optuna import objective

        return objective.call(function, objective.make_trial(fixed))
    trial = Trial(fixed)
    result = as_result(function(trial))
    if "_real" in vars(trial) and trial.study._stop_flag and _channel.is_in_search():
        _channel.ask("end_search")
    return result
