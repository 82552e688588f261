"""Takes `Study.optimize`, and lets a script that makes its study anew resume it."""

from __future__ import annotations

import collections
import functools
import inspect
import os
import weakref
from typing import Any

from inspan import _channel
from inspan._importing import when_imported
from inspan._scripts import dispatch
from inspan._scripts.script import Role, current, note

# On a study in the script's own storage, until the script has run to its end.
_UNFINISHED = "inspan:is_unfinished"
_resumed: weakref.WeakSet[Any] = weakref.WeakSet()


def _mark_unfinished(study: Any) -> None:
    mark = functools.partial(study._storage.set_study_system_attr, study._study_id, _UNFINISHED)

    def clear() -> None:
        if any(each._study_id == study._study_id for each in study._storage.get_all_studies()):
            mark(False)

    mark(True)
    current.at_end.append(clear)


def _is_unfinished(study: Any) -> bool:
    return bool(study._storage.get_study_system_attrs(study._study_id).get(_UNFINISHED))


def _keeps_storage() -> bool:
    return current.role is Role.HOST and not {"storage", "check"} & set(current.options)


def _adapt_creation(optuna: Any) -> None:
    create, load, delete = optuna.create_study, optuna.load_study, optuna.delete_study
    names = ("storage", "sampler", "pruner", "study_name", "direction", "load_if_exists")

    # What stands in for each of the script's storages, and the names that --study has replaced.
    stand_ins: dict[Any, Any] = collections.defaultdict(optuna.storages.InMemoryStorage)
    renamed: dict[Any, Any] = {}

    def stand_in_for(storage: Any) -> Any:
        return storage and stand_ins[getattr(storage, "url", storage)]

    def create_quietly(**options: Any) -> Any:
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
        try:
            return create(**options)
        finally:
            optuna.logging.set_verbosity(verbosity)

    @functools.wraps(create)
    def create_study(*arguments: Any, **options: Any) -> Any:
        if not dispatch.is_taking():
            return create(*arguments, **options)
        options |= dict(zip(names, arguments))
        if (goal := current.goal()) and len(options.get("directions") or ()) < 2:
            options |= {"direction": goal[0], "directions": None}
        if "study" in current.options and dispatch.search_count() == 0:
            renamed[options.get("study_name")] = current.option("study")
            options["study_name"] = current.option("study")
        if options.get("storage") is None or not _keeps_storage():
            return create_quietly(**options | {"storage": stand_in_for(options.get("storage"))})
        try:
            study = create(**options)
        except optuna.exceptions.DuplicatedStudyError:
            study = create_quietly(**options | {"load_if_exists": True})
            if not _is_unfinished(study):
                raise
        if _is_unfinished(study):
            _resumed.add(study)
        _mark_unfinished(study)
        return study

    @functools.wraps(load)
    def load_study(*arguments: Any, **options: Any) -> Any:
        if not dispatch.is_taking():
            return load(*arguments, **options)
        options |= dict(zip(("study_name", "storage", "sampler", "pruner"), arguments))
        name = options["study_name"] = renamed.get(options["study_name"], options["study_name"])
        if _keeps_storage():
            return load(**options)
        stand_in = stand_in_for(options["storage"])
        if name not in optuna.get_all_study_names(stand_in):
            kept = load(**options)
            name = kept.study_name
            copy = create_quietly(storage=stand_in, study_name=name, directions=kept.directions)
            copy.add_trials(kept.get_trials(deepcopy=False))
        return load(**options | {"storage": stand_in, "study_name": name})

    @functools.wraps(delete)
    def delete_study(*arguments: Any, **options: Any) -> None:
        if not dispatch.is_taking() or _keeps_storage():
            delete(*arguments, **options)

    for owner in (optuna, optuna.study):
        owner.create_study, owner.load_study = create_study, load_study
        owner.delete_study = delete_study


def _adapt_study(study_class: Any) -> None:
    init, optimize = study_class.__init__, study_class.optimize
    ask, add = study_class.ask, study_class.add_trial
    note_once = functools.cache(note)

    @functools.wraps(init)
    def init_and_note(study: Any, *arguments: Any, **options: Any) -> None:
        init(study, *arguments, **options)
        given = inspect.signature(init).bind(study, *arguments, **options).arguments
        study._default_sampler = None if given.get("sampler") else study.sampler

    @functools.wraps(optimize)
    def optimize_under_leases(*arguments: Any, **options: Any) -> None:
        if not dispatch.is_taking():
            return optimize(*arguments, **options)  # type: ignore[no-any-return]
        from inspan._scripts.optuna.search import OptunaSearch

        call = inspect.signature(optimize).bind(*arguments, **options)
        call.apply_defaults()
        return dispatch.run(OptunaSearch(call.arguments))

    @functools.wraps(ask)
    def ask_and_note(*arguments: Any, **options: Any) -> Any:
        if dispatch.is_taking() and current.role is Role.HOST:
            note_once("trials from study.ask run in the script itself, with no lease")
        return ask(*arguments, **options)

    def facts(trial: Any) -> Any:
        fixed = trial.system_attrs.get("fixed_params")
        return _channel.plain(fixed if fixed is not None else [trial.params, trial.values])

    @functools.wraps(add)
    def add_once(study: Any, trial: Any) -> None:
        is_again = dispatch.is_taking() and study in _resumed
        if not is_again or facts(trial) not in map(facts, study.get_trials(deepcopy=False)):
            add(study, trial)

    study_class.__init__, study_class.optimize = init_and_note, optimize_under_leases
    study_class.ask, study_class.add_trial = ask_and_note, add_once


def adapt_distributed_trial(module: Any) -> None:
    """Such a script's other ranks call the objective in a loop, and a trial is one turn of it."""
    init = module.TorchDistributedTrial.__init__
    calls = 0

    @functools.wraps(init)
    def init_once(own: Any, trial: Any, *arguments: Any, **options: Any) -> None:
        nonlocal calls
        calls += 1
        if current.role is Role.REPLAY and trial is None and calls > 1:
            os._exit(0)
        # Under FILE.py:FUNCTION, every rank is given a trial.
        init(own, trial if _channel.rank() == 0 else None, *arguments, **options)

    module.TorchDistributedTrial.__init__ = init_once


def adapt(optuna: Any) -> None:
    _adapt_creation(optuna)
    _adapt_study(optuna.Study)
    when_imported("optuna_integration.pytorch_distributed", __name__, "adapt_distributed_trial")
