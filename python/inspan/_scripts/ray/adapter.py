"""Takes `tune.run`, which `Tuner.fit` calls too."""

from __future__ import annotations

import functools
import importlib
import os
import tempfile
import threading
from typing import Any

from inspan._scripts import dispatch
from inspan._scripts.ray import cluster
from inspan._scripts.script import Role, current, refuse


def _module(name: str) -> Any:
    return importlib.import_module("ray." + name)


def _stop_loading_at(owner: Any, name: str) -> None:
    function = getattr(owner, name)

    @functools.wraps(function)
    def stop_or_call(*arguments: Any, **options: Any) -> Any:
        if dispatch.is_taking():
            raise dispatch.SearchStarted
        return function(*arguments, **options)

    setattr(owner, name, stop_or_call)


def _keep_objects_in_place() -> None:
    """Ray would pickle the trainable, and all the data that it refers to, for each use."""
    registry = _module("tune.registry")
    known: dict[tuple[str, str], Any] = {}
    registry._Registry.register = lambda _, kind, key, value: known.update({(kind, key): value})
    registry._Registry.contains = lambda _, kind, key: (kind, key) in known
    registry._Registry.get = lambda _, kind, key: known[kind, key]
    registry._ParameterRegistry.get = lambda own, key: cluster.resolved(own.to_flush[key])
    _module("tune.impl.tuner_internal").TunerInternal._validate_trainable = lambda *_, **__: None


def _write_results_in_place() -> None:
    """Ray would write them into its session's folder first, and copy them now and then."""
    storage = _module("train._internal.storage").StorageContext
    storage.experiment_driver_staging_path = storage.experiment_fs_path
    storage.trial_working_directory = storage.trial_fs_path
    storage.persist_artifacts = lambda *_, **__: None
    if current.role is Role.REPLAY or "check" in current.options:
        init, scratch = storage.__init__, tempfile.TemporaryDirectory(prefix="inspan-")

        def init_elsewhere(own: Any, experiment_dir_name: str, **_options: Any) -> None:
            init(own, scratch.name, experiment_dir_name)

        storage.__init__ = init_elsewhere


def _resume_by_study() -> None:
    """A restored Tuner starts its search again, and the study knows how far that has come."""
    tuner = _module("tune.impl.tuner_internal").TunerInternal
    state_of = tuner.__getstate__

    def fit_again(own: Any, trainable: Any, space: Any) -> Any:
        if not hasattr(own, "_first_space"):
            refuse("Tuner.restore can go on only with a search that inspan tune has begun")
        return own._fit_internal(trainable, space or own._first_space)

    tuner.__getstate__ = lambda own: {"_first_space": own.param_space} | state_of(own)
    tuner._fit_resume = fit_again


def adapt(tune: Any) -> None:
    if current.role in (Role.LOAD, Role.PLAIN):
        for owner, name in ((tune, "run"), (getattr(tune, "Tuner", None), "__init__")):
            if owner and hasattr(owner, name):
                _stop_loading_at(owner, name)
        return
    _keep_objects_in_place()
    _write_results_in_place()
    _resume_by_study()
    module = _module("tune.tune")
    run = module.run

    @functools.wraps(run)
    def run_under_leases(run_or_experiment: Any, **options: Any) -> Any:
        from inspan._scripts.ray.controller import Controller
        from inspan._scripts.ray.options import adjusted

        options, notes = adjusted(options)
        module.TuneController = functools.partial(Controller, run_or_experiment, options, notes)
        return run(run_or_experiment, **options)

    # Only the older kind of output has room for a script's own reporter.
    os.environ["RAY_AIR_NEW_OUTPUT"] = "0"
    module._ray_auto_init = lambda **_: None
    module._setup_signal_catching = threading.Event
    module._check_gpus_in_resources = lambda **_: True
    tune.run = module.run = _module("tune.impl.tuner_internal").run = run_under_leases
