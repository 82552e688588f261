"""What `tune.run` drives in place of its `TuneController`, and what schedulers may ask of that."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from ray.tune.callback import CallbackList
from ray.tune.execution.tune_controller import TuneController
from ray.tune.stopper import NoopStopper
from ray.tune.utils import date_str

from inspan._scripts import dispatch


class Controller:
    resumed = False
    validate = TuneController._validate_result_metrics

    def __init__(
        self, trainable: Any, options: dict[str, Any], notes: list[str], **parts: Any
    ) -> None:
        self.trainable, self.options, self.notes = trainable, options, notes
        self.search_alg = self._search_alg = parts["search_alg"]
        self.scheduler_alg = self._scheduler_alg = parts["scheduler"]
        self.stopper = parts["stopper"] or NoopStopper()
        self.placeholders = parts["placeholder_resolvers"]
        self.own_callbacks = parts["callbacks"] or []
        self.callbacks = CallbackList(self.own_callbacks)
        self.storage = self._storage = parts["storage"]
        self._metric = parts["metric"]
        self.trials: list[Any] = []
        self._start_time, self._session = time.time(), date_str()
        self._has_run = False

    @property
    def experiment_path(self) -> str:
        return str(self.storage.experiment_fs_path)

    def get_trials(self) -> list[Any]:
        return self.trials

    def get_live_trials(self) -> set[Any]:
        return {trial for trial in self.trials if not trial.is_finished()}

    def _used_resources_string(self) -> str:
        return "Each trial has a lease from Inspan"

    def update_max_pending_trials(self) -> None:
        """A trial is made when there may soon be a lease for it."""

    def setup_experiments(self, experiments: list[Any], total_num_samples: int) -> None:
        self.experiments = experiments
        self.callbacks.setup(**experiments[0].public_spec, total_num_samples=total_num_samples)

    def is_finished(self) -> bool:
        return self._has_run

    def step(self) -> None:
        """The whole search."""
        from inspan._scripts.ray.search import RaySearch

        self._has_run = True
        dispatch.run(RaySearch(self))

    def checkpoint(self, **_options: Any) -> None:
        """The file from which Ray's own `ExperimentAnalysis` loads a search later."""
        state = {
            "trial_data": [trial.get_json_state() for trial in self.trials],
            "runner_data": {"_session_str": self._session},
            "stats": {"start_time": self._start_time},
        }
        file = Path(self.experiment_path, TuneController.CKPT_FILE_TMPL.format(self._session))
        file.write_text(json.dumps(state))

    def cleanup(self) -> None:
        self.callbacks.on_experiment_end(trials=self.trials)
