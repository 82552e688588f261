"""Calls an objective with a real `optuna.Trial`, in the trial's own process."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import optuna
from optuna.study import StudyDirection

from inspan import _calling, _channel, _trial
from inspan._scripts import link
from inspan._scripts.optuna import settings
from inspan._scripts.optuna.storages import InspanStudy, ScriptStudy, TrialStorage

# Closing them here would close the script's own connections to its database.
_replaced: list[Any] = []


class Beginning(NamedTuple):
    """What the script tells a trial."""

    study_id: int
    trial_id: int
    samples: bool = False
    prunes: bool = False
    drawn: Mapping[str, float] = {}  # by an interrupted run of this trial, or by its rank 0
    tried: tuple[str, ...] = ()  # the names whose values Inspan has fixed
    frozen: Any = None


class _Sampler(optuna.samplers.BaseSampler):
    def __init__(self, beginning: Beginning, fixed: Mapping[str, Any]) -> None:
        self._beginning, self._fixed = beginning, fixed

    def infer_relative_search_space(self, study: Any, trial: Any) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: Any, trial: Any, search_space: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: Any, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        if param_name in self._beginning.drawn:
            value = self._beginning.drawn[param_name]
        elif self._beginning.samples and param_name not in self._beginning.tried:
            value = link.call("sample", param_name, settings.portable(param_distribution))
        else:
            value = _trial.suggest(param_name, settings.describe(param_distribution), self._fixed)
        is_real = isinstance(param_distribution, optuna.distributions.FloatDistribution)
        return param_distribution.to_external_repr(float(value) if is_real else value)


class _Pruner(optuna.pruners.BasePruner):
    def __init__(self, asks_script: bool) -> None:
        self._asks_script = asks_script

    def prune(self, study: Any, trial: Any) -> bool:
        return bool(link.call("prune")) if self._asks_script else _trial.should_prune()


def make_trial(fixed: Mapping[str, Any], study: Any = None) -> Any:
    """The script's own `study`, which the objective may know too, is turned to the host's."""
    target: ScriptStudy | InspanStudy
    if study is not None and link.is_hosted():
        target, beginning = ScriptStudy(), link.call("begin")
    else:
        target, beginning = InspanStudy(), Beginning(0, 0)
        about = {"study": "rerun", "directions": ["minimize"]}
        about = _channel.ask("about") if _channel.is_in_search() else about
        directions = [StudyDirection[each.upper()] for each in about["directions"]]
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        target.create_new_trial(target.create_new_study(directions, str(about["study"])))
        optuna.logging.set_verbosity(verbosity)
        study = study or optuna.Study(str(about["study"]), target, _Sampler(beginning, fixed))
    _replaced.append(dict(vars(study)))
    study._storage, study._study_id = TrialStorage(target, beginning.trial_id), beginning.study_id
    study.sampler, study.pruner = _Sampler(beginning, fixed), _Pruner(beginning.prunes)
    study._default_sampler = None
    study._stop_flag, study._thread_local.in_optimize_loop = False, True
    study._thread_local.cached_all_trials = None

    if beginning.frozen:
        # That saves the script a query.
        study._storage.get_trial = lambda _: beginning.frozen
    trial: Any = optuna.Trial(study, beginning.trial_id)
    vars(study._storage).pop("get_trial", None)
    frozen = trial._cached_frozen_trial
    frozen.params, frozen.distributions, frozen.intermediate_values = {}, {}, {}
    trial._fixed_params = {k: v for k, v in trial._fixed_params.items() if k not in beginning.tried}
    if len(study.directions) > 1 and not beginning.prunes:
        _allow_pruning(trial)
    return trial


def _allow_pruning(trial: Any) -> None:
    """Optuna's trial refuses these two if there are several objectives."""

    def report(value: float, step: int) -> None:
        if step not in trial._cached_frozen_trial.intermediate_values:
            trial._cached_frozen_trial.intermediate_values[step] = float(value)
            trial.storage.set_trial_intermediate_value(trial._trial_id, int(step), float(value))

    trial.report, trial.should_prune = report, _trial.should_prune


def catch_up(trial: Any, asked: Mapping[str, Any], params: Any, attributes: Any) -> None:
    """With what an objective has done with an `inspan.Trial`."""
    for name, description in asked.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            trial._suggest(name, settings.distribution_of(description))
    trial._cached_frozen_trial.params.update(params)
    trial._cached_frozen_trial.user_attrs.update(attributes)


def _conclude(trial: Any, is_hosted: bool) -> None:
    if is_hosted:
        constraints = link.call("finish", trial.study._stop_flag)
        if constraints is not None:
            _channel.ask("system_attribute", name="constraints", value=constraints)
    elif trial.study._stop_flag and _channel.is_in_search():
        _channel.ask("end_search")


def call(function: Callable[[Any], Any], trial: Any) -> Any:
    is_hosted = isinstance(trial.storage._target, ScriptStudy) and _channel.rank() == 0
    count = len(trial.study.directions) if isinstance(trial.storage._target, ScriptStudy) else None
    try:
        result = _calling.as_result(function(trial), count)
    except Exception as error:
        if _calling.is_pruning(error):
            _conclude(trial, is_hosted)
        elif is_hosted:
            _calling.name_missing_gpu(error)
            link.send_failure(error)
        raise
    _conclude(trial, is_hosted)
    return result
