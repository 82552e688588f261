"""Optuna's LightGBM tuner keeps its best model in its objective, unless it has a folder for it."""

from __future__ import annotations

import functools
from typing import Any

from inspan._scripts import history
from inspan._scripts.script import Role, current


def adapt(module: Any) -> None:
    init = module._LightGBMBaseTuner.__init__
    count = 0

    @functools.wraps(init)
    def init_with_folder(tuner: Any, *arguments: Any, **options: Any) -> None:
        nonlocal count
        init(tuner, *arguments, **options)
        count += 1
        if tuner._model_dir is None and current.role is Role.HOST:
            folder = history.command_folder() / f"lightgbm-{count}"
            folder.mkdir(parents=True, exist_ok=True)
            tuner._model_dir = str(folder)

    module._LightGBMBaseTuner.__init__ = init_with_folder
