"""Optuna's distributions and trials as Inspan stores them, and back."""

from __future__ import annotations

import datetime
import json
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution

from inspan._scripts import pickling
from inspan._scripts.search import StoredTrial
from inspan._trial import labels


def describe(distribution: Any) -> dict[str, Any]:
    attributes = dict(vars(distribution))
    if "choices" in attributes:
        attributes["choices"] = labels(attributes["choices"])
    else:
        attributes["log"] = bool(attributes["log"])
    return {"name": type(distribution).__name__, "attributes": attributes}


def setting(distribution: Any, internal: float) -> dict[str, Any]:
    return {"distribution": describe(distribution), "value": internal}


def with_choices(choices: list[Any]) -> Any:
    """Without Optuna's warning about choices of other types, which the script has had."""
    distribution = CategoricalDistribution([None])
    distribution.choices = tuple(choices)
    return distribution


def portable(distribution: Any) -> Any:
    """A choice that cannot leave its process, such as a lambda, goes as its label."""
    if not hasattr(distribution, "choices") or pickling.can_travel(distribution):
        return distribution
    both = zip(distribution.choices, labels(distribution.choices))
    return with_choices([choice if pickling.can_travel(choice) else name for choice, name in both])


def distribution_of(description: dict[str, Any]) -> Any:
    if "choices" in description["attributes"]:
        return with_choices(description["attributes"]["choices"])
    return optuna.distributions.json_to_distribution(json.dumps(description))


def times_of(stored: StoredTrial) -> tuple[Any, Any]:
    if stored["started"] is None:
        return None, None
    start = datetime.datetime.fromtimestamp(stored["started"])
    return start, start + datetime.timedelta(seconds=stored["seconds"])


def frozen_trial(stored: StoredTrial, trial_id: int) -> Any:
    state = optuna.trial.TrialState[stored["state"]]
    settings = stored["settings"].items()
    distributions = {name: distribution_of(each["distribution"]) for name, each in settings}
    start, end = times_of(stored)
    return optuna.trial.FrozenTrial(
        number=stored["number"],
        state=state,
        value=None,
        values=[float(value) for value in stored["values"]] or None,
        datetime_start=start,
        datetime_complete=end if state.is_finished() else None,
        params={n: distributions[n].to_external_repr(each["value"]) for n, each in settings},
        distributions=distributions,
        user_attrs=stored["user_attrs"],
        system_attrs=stored["system_attrs"],
        intermediate_values={step: float(value) for step, value in stored["curve"]},
        trial_id=trial_id,
    )
