"""What stands behind `trial.study` in a trial's process."""

from __future__ import annotations

import copy
import inspect
from typing import Any

from optuna.storages import BaseStorage, InMemoryStorage, RDBStorage, _CachedStorage

from inspan import _channel
from inspan._scripts import link, pickling
from inspan._scripts.optuna import settings
from inspan._scripts.script import trial_number

_LONGEST_ATTRIBUTE = 1 << 20


class ScriptStudy:
    """The storage of the script that hosts the search."""

    def call(self, method: str, arguments: list[Any]) -> Any:
        if method == "set_trial_param":
            arguments[3] = settings.portable(arguments[3])
        elif method.startswith("set_trial_") and _channel.rank() != 0:
            return None
        elif method.endswith("_user_attr") and not pickling.can_travel(arguments[2]):
            warning = f'the attribute "{arguments[1]}" cannot be pickled, so it is kept as text'
            _channel.tell("warning", text=warning)
            arguments[2] = _channel.plain(arguments[2])
        return link.call("storage", method, arguments)


class InspanStudy(InMemoryStorage):
    """Where no script has a study: this trial, with the id 0, beside those that Inspan stores."""

    get_best_trial = BaseStorage.get_best_trial
    get_n_trials = BaseStorage.get_n_trials

    def call(self, method: str, arguments: list[Any]) -> Any:
        if method.startswith(("set_study", "create_new_trial")) and _channel.is_in_search():
            warning = "what a trial adds to trial.study is kept only if the whole script is run"
            _channel.tell("warning", text=warning)
        return getattr(self, method)(*arguments)

    def get_trial(self, trial_id: int) -> Any:
        trial = copy.deepcopy(super().get_trial(trial_id))
        trial.number = trial_number()
        if _channel.is_in_search():
            # The trial's other processes may have set some.
            trial.system_attrs |= _channel.ask("about")["system_attrs"]
        return trial

    def get_trial_system_attrs(self, trial_id: int) -> Any:
        return self.get_trial(trial_id).system_attrs

    def get_all_trials(self, study_id: int, deepcopy: bool = True, states: Any = None) -> list[Any]:
        stored: list[Any] = []
        while _channel.is_in_search() and (page := _channel.ask("trials", first=len(stored))):
            stored += page
        trials = {
            each["number"]: settings.frozen_trial(each, -1 - each["number"]) for each in stored
        }
        trials[trial_number()] = self.get_trial(0)
        return [trial for trial in trials.values() if states is None or trial.state in states]


def _tell_search(method: str, name: Any, value: Any, *more: Any) -> None:
    if method == "set_trial_param":
        _channel.tell("chosen", settings={name: settings.setting(more[0], value)})
    elif method == "set_trial_intermediate_value":
        _channel.ask("intermediate", step=name, value=value)
    else:
        value = _channel.plain(value)
        value = value if len(repr(value)) < _LONGEST_ATTRIBUTE else "(too large to store)"
        kind = "attribute" if method == "set_trial_user_attr" else "system_attribute"
        _channel.ask(kind, name=str(name), value=value)


class _Forwarding:
    def __init__(self, target: ScriptStudy | InspanStudy, trial_id: int) -> None:
        self._target, self._trial_id = target, trial_id

    def __reduce__(self) -> Any:
        return type(self), (self._target, self._trial_id)

    def _forward(self, method: str, arguments: list[Any]) -> Any:
        result = self._target.call(method, list(arguments))
        is_own = method.startswith("set_trial_") and arguments[0] == self._trial_id
        if is_own and method != "set_trial_state_values" and _channel.is_in_search():
            _tell_search(method, *arguments[1:])
        return result


def _forwarder(method: str) -> Any:
    signature = inspect.signature(getattr(BaseStorage, method))

    def forward(storage: _Forwarding, *arguments: Any, **options: Any) -> Any:
        call = signature.bind(storage, *arguments, **options)
        call.apply_defaults()
        return storage._forward(method, list(call.args[1:]))

    return forward


for _method in vars(BaseStorage):
    if not _method.startswith("_"):
        setattr(_Forwarding, _method, _forwarder(_method))


class _Backend(_Forwarding, RDBStorage):
    pass


class TrialStorage(_Forwarding, _CachedStorage):
    """Of these classes, because Lightning's pruning callback accepts no others under DDP."""

    def __init__(self, target: ScriptStudy | InspanStudy, trial_id: int) -> None:
        super().__init__(target, trial_id)
        self._backend = _Backend(target, trial_id)
