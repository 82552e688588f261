"""Gives a trial's own folder to libraries that would give one folder to several trials."""

from __future__ import annotations

import functools
import os
from typing import Any

# Hydra names its folders by the second in which a run starts.
_HYDRA_DEFAULTS = {
    "run": "outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}",
    "sweep": "multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}",
}


def adapt_hydra(module: Any) -> None:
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
