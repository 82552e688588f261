"""Gives a trial's Hydra job the trial's folder, and offers the search what the job returns."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from inspan import _channel

# Hydra names its folders by the second in which a run starts.
_HYDRA_DEFAULTS = {
    "run": "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}",
    "sweep": "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}",
}


def give_trial_folder(module: Any) -> None:
    load = module.ConfigLoaderImpl.load_configuration

    @functools.wraps(load)
    def load_into_trial_folder(*arguments: Any, **options: Any) -> Any:
        config = load(*arguments, **options)
        folder = os.environ.get("INSPAN_TRIAL_DIR")
        for mode, default in _HYDRA_DEFAULTS.items():
            node = config.hydra[mode]
            if folder and module.OmegaConf.to_container(node, resolve=False)["dir"] == default:
                node.dir = folder.replace("${", r"\${")
        return config

    module.ConfigLoaderImpl.load_configuration = load_into_trial_folder


def follow_jobs(utils: Any) -> None:
    run_job = utils.run_job
    count = 0

    @functools.wraps(run_job)
    def run_and_offer(*arguments: Any, **options: Any) -> Any:
        nonlocal count
        count += options.get("job_subdir_key") is not None
        if count > 1 and _channel.is_in_search():
            sys.exit(
                "Hydra's multirun gives this trial several jobs; leave out -m, or write all "
                "ranges in Hydra's syntax and none in Inspan's"
            )
        job = run_job(*arguments, **options)
        value = _channel.plain(job._return_value)
        is_metric = isinstance(value, (int, float, dict)) or value in ("nan", "inf", "-inf")
        if is_metric and _channel.is_in_search() and _channel.rank() == 0:
            _channel.tell("fallback", value=value, origin="what the function returns")
        return job

    utils.run_job = run_and_offer
