"""The arguments of `tune.run` and the options of `inspan tune`, each in the other's terms."""

from __future__ import annotations

import math
import os
from typing import Any, NoReturn

from ray.tune import PlacementGroupFactory
from ray.tune.execution.placement_groups import resource_dict_to_pg_factory
from ray.tune.result import DEFAULT_METRIC

from inspan._scripts.script import Role, current, refuse

_PAUSING = {
    "HyperBandScheduler",
    "PopulationBasedTraining",
    "PopulationBasedTrainingReplay",
    "ResourceChangingScheduler",
}


def _has_own_metric(part: Any) -> bool:
    return bool(getattr(part, "metric", None))


def adjusted(options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """With what the command overrides, and notes on what it cannot."""
    options, notes = dict(options), []
    for name in ("sampler", "try"):
        if name in current.options:
            own = "search_alg" if name == "sampler" else "points_to_evaluate"
            refuse(f"Ray Tune chooses this script's parameters, so use its {own} for --{name}")
    if "seed" in current.options:
        notes.append("--seed is not used, since Ray Tune chooses the parameters")
    if "trials" in current.options:
        options["num_samples"] = int(str(current.option("trials")))
    if "parallel" in current.options:
        options["max_concurrent_trials"] = None
    if "timeout" in current.options:
        options["time_budget_s"] = None
    if goal := current.goal():
        parts = [options.get(name) for name in ("scheduler", "search_alg")]
        if any(map(_has_own_metric, parts)) and not options.get("metric"):
            notes.append("the script's scheduler or searcher keeps the metric that it was given")
        else:
            options |= {"mode": goal[0][:3], "metric": goal[1]}
    if options.get("resume"):
        notes.append("resume is not used: the same command resumes the search, and --new does not")
    # Inspan shows the progress, unless the script has a reporter of its own.
    has_reporter = options.get("progress_reporter") and options.get("verbose") != 0
    options |= {"resume": None, "verbose": int(bool(has_reporter))}
    if current.role is Role.REPLAY:
        options |= {"callbacks": None, "verbose": 0}
    return options, notes


def goal_of(options: dict[str, Any], scheduler: Any, search_alg: Any) -> tuple[str, str] | None:
    """The direction and the metric, from wherever the script gives them."""
    parts = (scheduler, getattr(search_alg, "searcher", None))
    metrics = [options.get("metric"), *(getattr(part, "metric", None) for part in parts)]
    modes = [options.get("mode"), *(getattr(part, "_mode", None) for part in parts)]
    metrics = [each for each in metrics if each != DEFAULT_METRIC]
    metric, mode = (next(filter(None, each), None) for each in (metrics, modes))
    if isinstance(metric, list):
        metric, mode = metric[0], mode[0] if isinstance(mode, list) else mode
    return (f"{mode}imize", metric or DEFAULT_METRIC) if mode else None


def require_supported(experiment: Any, trainable: Any, scheduler: Any, callbacks: Any) -> None:
    pauses = _PAUSING & {kind.__name__ for kind in type(scheduler).__mro__}
    if pauses or getattr(scheduler, "_hard_stop", True) is False:
        refuse(
            f"{type(scheduler).__name__} pauses trials itself, which only Inspan can do here; use "
            "ASHAScheduler, or leave it out and pass --prune auto"
        )
    if hasattr(trainable, "_handles_checkpoint_freq"):
        refuse("a Trainer of Ray Train needs a cluster, and inspan tune starts none")
    if experiment.storage.storage_filesystem.type_name != "local":
        refuse("storage_path must be a folder of this machine under inspan tune")
    if any(type(each).__name__ == "WandbLoggerCallback" for each in callbacks):
        refuse("WandbLoggerCallback needs a cluster; call wandb.init in the trainable instead")


class _UnknownConfig(dict[str, Any]):
    def __getitem__(self, *_arguments: Any) -> NoReturn:
        refuse("the trials' resources depend on their config, but all get the same; pass -g N")

    get = __getitem__


def device_options(experiment: Any, trainable: Any) -> tuple[dict[str, Any], list[str]]:
    """For the script's resources, and notes on the rest of them."""
    if {"gpus", "per-gpu", "memory"} & set(current.options):
        return {}, []
    asked = experiment.spec.get("resources_per_trial")
    asked = asked or trainable.default_resource_request(_UnknownConfig())
    if not asked:
        return {}, []
    factory = (
        asked if isinstance(asked, PlacementGroupFactory) else resource_dict_to_pg_factory(asked)
    )
    resources = dict(factory.required_resources)
    gpus = resources.pop("GPU", 0)
    notes = []
    if gpus >= 1:
        options: dict[str, Any] = {"gpus": math.ceil(gpus)}
    elif gpus > 0:
        options = {"per-gpu": int(1 / gpus + 1e-9)}
    elif {"devices", "min-memory"} & set(current.options):
        options = {}
    else:
        cores = min(max(int(resources.pop("CPU", 1)), 1), len(os.sched_getaffinity(0)))
        options = {"cpu": True, "gpus": cores}
        notes.append("the script asks for no GPU, so trials lease CPU cores; -g 1 gives each a GPU")
    if resources.get("CPU", 0) <= 1:
        resources.pop("CPU", None)
    if resources:
        unused = ", ".join(f"{name}={amount:g}" for name, amount in resources.items())
        notes.append(f"a trial has its devices' share of the machine, so {unused} is not used")
    return options, notes
