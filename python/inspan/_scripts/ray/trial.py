"""Drives Ray's own trainable, in the trial's process."""

from __future__ import annotations

import numbers
import os
import threading
from pathlib import Path
from typing import Any, NamedTuple

from ray.air._internal.util import RunnerThread
from ray.tune.experiment.trial import _get_trainable_kwargs
from ray.tune.result import AUTO_RESULT_KEYS, RESULT_DUPLICATE
from ray.tune.utils import flatten_dict

from inspan import _calling, _channel, _trial
from inspan._scripts import link
from inspan._scripts.ray import space
from inspan._scripts.search import NO_METRIC

FILE = "ray-trial.pickle"


class Verdict(NamedTuple):
    stops: bool
    is_early: bool = False  # by the scheduler, before the trial's last step
    saves: bool = False


def _metrics(result: dict[str, Any], metric: str | None) -> dict[str, Any]:
    own = {key: value for key, value in result.items() if key != "config"}
    numeric = {
        name: value
        for name, value in _channel.plain(flatten_dict(own)).items()
        if name == metric or (isinstance(value, numbers.Real) and not isinstance(value, bool))
    }
    kept = {
        name: v for name, v in numeric.items() if name == metric or name not in AUTO_RESULT_KEYS
    }
    return kept if metric else kept | {NO_METRIC: 0}


def _end(trainable: Any) -> None:
    """A function that is stopped at a report gets a moment for its `finally`."""
    trainable.stop()
    for thread in threading.enumerate():
        if isinstance(thread, RunnerThread):
            thread.join(10)


def _train(trial: Any, metric: str | None, judge: Any) -> tuple[dict[str, Any], bool]:
    """The last result, and whether it was cut short."""
    trainable = trial.get_trainable_cls()(**_get_trainable_kwargs(trial))
    if trial.latest_checkpoint_result:
        trainable.restore(trial.latest_checkpoint_result)
    last = trial.last_result
    while True:
        result = trainable.train()
        verdict, is_pruned = judge(result), False
        if RESULT_DUPLICATE not in result:
            last = result
        if verdict.saves:
            saved = trainable.save()
            link.call("checkpoint", saved)
            if saved.checkpoint and _channel.is_in_search():
                _channel.ask("checkpoint")
        value = _metrics(result, metric).get(metric or "") if last is result else None
        if value is not None and _channel.is_in_search():
            _channel.ask("intermediate", step=int(result["training_iteration"]), value=value)
            is_pruned = not verdict.stops and _trial.should_prune()
        if verdict.stops or is_pruned:
            if trial.export_formats:
                trainable.export_model(trial.export_formats)
            _end(trainable)
            return _metrics(last, metric), is_pruned or verdict.is_early


def run_hosted(config: Any, metric: str | None) -> dict[str, Any]:
    trial = link.call("begin")
    _channel.tell("chosen", settings=space.settings_of(config, trial))
    try:
        metrics, is_cut_short = _train(trial, metric, lambda result: link.call("result", result))
    except Exception as error:
        _calling.name_missing_gpu(error)
        link.send_failure(error)
        raise
    link.call("finish")
    if is_cut_short:
        for name in metrics.keys() - {metric, NO_METRIC}:
            _channel.ask("attribute", name=name, value=metrics[name])
        raise _trial.TrialPruned
    return metrics


def run_alone(trial: Any, metric: str | None) -> dict[str, Any]:
    """From its start, and for as many steps as it has had before."""
    steps = trial.last_result.get("training_iteration", float("inf"))
    storage = trial.storage
    folder = Path(os.environ.get("INSPAN_TRIAL_DIR", "."), "ray").absolute()
    storage.storage_fs_path, storage.experiment_dir_name = str(folder.parent), folder.name
    storage.current_checkpoint_index = -1
    storage._create_validation_file()
    trial.run_metadata.checkpoint_manager._latest_checkpoint_result = None

    def judge(result: dict[str, Any]) -> Verdict:
        is_last = RESULT_DUPLICATE in result or result["training_iteration"] >= steps
        return Verdict(is_last or trial.should_stop(flatten_dict(result)))

    return _train(trial, metric, judge)[0]
