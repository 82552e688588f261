"""A config of Ray Tune as the parameters that Inspan stores and shows."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import Any

from ray.tune.search import sample

from inspan import _channel
from inspan._trial import labels


def _choices_of(space: Any) -> list[Any] | None:
    if isinstance(space, dict) and set(space) == {"grid_search"}:
        return list(space["grid_search"])
    return list(space.categories) if isinstance(space, sample.Categorical) else None


def _walk(space: Any, value: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any, Any]]:
    """Each searched part of `space`, with its name and its value in a trial."""
    if isinstance(space, sample.Domain) or _choices_of(space) is not None:
        yield "/".join(path), space, value
    elif isinstance(space, dict) and isinstance(value, dict):
        for key in space.keys() & value.keys():
            yield from _walk(space[key], value[key], (*path, str(key)))
    elif isinstance(space, (list, tuple)) and isinstance(value, (list, tuple)):
        for index, (inner, its) in enumerate(zip(space, value)):
            yield from _walk(inner, its, (*path, str(index)))


def _setting(space: Any, value: Any) -> dict[str, Any]:
    def described(kind: str, internal: Any, **attributes: Any) -> dict[str, Any]:
        distribution = {"name": f"{kind}Distribution", "attributes": attributes}
        return {"distribution": distribution, "value": internal}

    plain = _channel.plain(value)
    choices = _choices_of(space) or []
    places = [i for i, choice in enumerate(choices) if choice is value]
    places += [i for i, choice in enumerate(choices) if repr(_channel.plain(choice)) == repr(plain)]
    if places:
        return described("Categorical", places[0], choices=labels(choices))
    if isinstance(plain, bool) or not isinstance(plain, numbers.Real):
        return described("Categorical", 0, choices=[plain])
    is_whole = isinstance(plain, int)
    # A normal distribution, a function or a searcher's own space tells no bounds.
    low, high = getattr(space, "lower", None), getattr(space, "upper", None)
    if low is None or high is None or high - low == float("inf"):
        low = high = plain
    sampler: Any = getattr(space, "sampler", None)
    is_stepped = isinstance(sampler, sample.Quantized)
    is_log = isinstance(sampler.sampler if is_stepped else sampler, sample.LogUniform) and low > 0
    high = high - 1 if is_whole and not is_stepped else high
    bounds = {"low": min(low, plain), "high": max(high, plain), "log": is_log and plain > 0}
    return described("Int" if is_whole else "Float", plain, step=1 if is_whole else None, **bounds)


def settings_of(space: Any, trial: Any) -> dict[str, Any]:
    found = {name: (part, value) for name, part, value in _walk(space, trial.config, ())}
    for name, value in trial.evaluated_params.items():
        if not any(name == known or name.startswith(known + "/") for known in found):
            found[name] = (None, value)
    return {name: _setting(*found[name]) for name in sorted(found)}


def fingerprint(space: Any) -> Any:
    """Text is left out, as it often names a folder or a time that differs in each run."""
    if isinstance(space, (sample.Domain, sample.Sampler)):
        return [type(space).__name__, fingerprint(vars(space))]
    if isinstance(space, dict):
        listed = ("grid_search", "categories")
        return {
            str(k): (labels(list(v)) if k in listed else fingerprint(v)) for k, v in space.items()
        }
    if isinstance(space, (list, tuple)):
        return [fingerprint(each) for each in space]
    return _channel.plain(space) if isinstance(space, numbers.Real) else None
