"""Keeps the script's study in step with Inspan's, whichever of them a crash has left behind."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from inspan._scripts import pickling
from inspan._scripts.optuna import settings
from inspan._scripts.search import StoredTrial, is_finished
from inspan._trial import labels


def _is_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


class ScriptTrials:
    """The trials of the script's study, by Inspan's numbers."""

    def __init__(self, study: Any, folder: Path, trial_folder: Callable[[int], Path]) -> None:
        self._study, self._storage, self._trial_folder = study, study._storage, trial_folder
        self.open: dict[int, Any] = {}
        # The first that was seen for each name. Copies of objects would not equal each other.
        self._choices_file = folder / "optuna-choices.pickle"
        self._choices: dict[str, Any] = {}
        with contextlib.suppress(AttributeError, ImportError):
            self._choices = pickling.load(self._choices_file, {})
        self._objects: dict[int, dict[str, Any]] = {}  # attributes that JSON cannot hold

    def _place_file(self, number: int) -> Path:
        return self._trial_folder(number) / "optuna-place.json"

    @staticmethod
    def _place(trial: Any) -> list[Any]:
        return [trial.number, f"{trial.datetime_start:%M:%S}" if trial.datetime_start else ""]

    def was_started(self, number: int) -> bool:
        return self._place_file(number).exists()

    def find(self, number: int, existing: list[Any]) -> Any:
        """Among the trials that the script's storage has kept."""
        try:
            name, place = json.loads(self._place_file(number).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        is_there = name == self._study.study_name and place[0] < len(existing)
        return existing[place[0]] if is_there and self._place(existing[place[0]]) == place else None

    def adopt(self, number: int, frozen: Any) -> None:
        self.open[number] = optuna.Trial(self._study, frozen._trial_id)

    def start(self, stored: StoredTrial) -> None:
        number = stored["number"]
        if number in self.open:
            return
        if stored["fixed"]:
            attributes = {"fixed_params": stored["fixed"]}
            template = optuna.trial.create_trial(state=TrialState.RUNNING, system_attrs=attributes)
            trial_id = self._storage.create_new_trial(self._study._study_id, template)
            trial = optuna.Trial(self._study, trial_id)
        else:
            trial = self._study.ask()
        self.open[number] = trial
        place = [self._study.study_name, self._place(trial)]
        self._trial_folder(number).mkdir(exist_ok=True)
        self._place_file(number).write_text(json.dumps(place))

    def usual(self, name: str, distribution: Any) -> Any:
        if not hasattr(distribution, "choices") or _is_json(list(distribution.choices)):
            return distribution
        known = self._choices.get(name)
        if known is None or labels(known.choices) != labels(distribution.choices):
            known = self._choices[name] = distribution
            pickling.save(self._choices_file, self._choices)
        return known

    def set_param(self, number: int, name: str, value: float, distribution: Any) -> None:
        trial = self.open[number]
        frozen = trial._cached_frozen_trial
        if name not in frozen.params:
            distribution = self.usual(name, distribution)
            self._storage.set_trial_param(trial._trial_id, name, value, distribution)
            frozen.distributions[name] = distribution
            frozen.params[name] = distribution.to_external_repr(value)

    def note_attribute(self, number: int, name: str, value: Any) -> None:
        if not _is_json(value):
            objects = self._objects.setdefault(number, {})
            objects[name] = value
            pickling.save(self._trial_folder(number) / "optuna-attributes.pickle", objects)

    def fill(self, stored: StoredTrial) -> None:
        """With what only Inspan's study has kept."""
        number = stored["number"]
        trial_id = self.open[number]._trial_id
        for name, setting in stored["settings"].items():
            distribution = settings.distribution_of(setting["distribution"])
            known = self._choices.get(name)
            if known and len(known.choices) == len(getattr(distribution, "choices", ())):
                distribution = known
            self.set_param(number, name, setting["value"], distribution)
        if not is_finished(stored):
            return
        for step, value in stored["curve"]:
            self._storage.set_trial_intermediate_value(trial_id, step, float(value))
        attributes = dict(stored["user_attrs"])
        with contextlib.suppress(AttributeError, ImportError):
            attributes |= pickling.load(self._trial_folder(number) / "optuna-attributes.pickle", {})
        for name, value in attributes.items():
            self._storage.set_trial_user_attr(trial_id, name, value)
        for name, value in stored["system_attrs"].items():
            self._storage.set_trial_system_attr(trial_id, name, value)

    def finish(self, stored: StoredTrial) -> Any:
        """Returns the frozen trial."""
        trial = self.open.pop(stored["number"])
        self._objects.pop(stored["number"], None)
        state = TrialState[stored["state"]]
        values = [float(value) for value in stored["values"]]
        frozen = self._study.tell(trial, values if state == TrialState.COMPLETE else None, state)
        if isinstance(self._storage, optuna.storages.InMemoryStorage):
            # That is where a resumed study's trials are made anew.
            kept = self._storage.get_trial(trial._trial_id)
            kept.datetime_start, kept.datetime_complete = settings.times_of(stored)
        return frozen

    def fail_open_ones(self) -> None:
        """As Optuna does at Ctrl-C. In a storage that lasts, they wait for a resume instead."""
        for trial in self.open.values():
            self._storage.set_trial_state_values(trial._trial_id, TrialState.FAIL)
