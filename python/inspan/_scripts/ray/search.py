"""One call of `tune.run`."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from ray.exceptions import RayTaskError
from ray.tune import TuneError
from ray.tune.experiment import Trial
from ray.tune.registry import get_trainable_cls
from ray.tune.result import RESULT_DUPLICATE, SHOULD_CHECKPOINT
from ray.tune.schedulers import TrialScheduler
from ray.tune.tune import _report_progress
from ray.tune.utils import flatten_dict

from inspan import _channel
from inspan._scripts import link, pickling
from inspan._scripts.ray import options, space
from inspan._scripts.ray import trial as running
from inspan._scripts.ray.controller import Controller
from inspan._scripts.ray.searcher import Searcher
from inspan._scripts.script import current, note, refuse, study_folder, trial_number
from inspan._scripts.search import Search, StoredTrial, is_finished


class RaySearch(Search):
    tool = "ray"
    steers = samples = is_metric_returned = is_endless = True

    def __init__(self, controller: Controller) -> None:
        super().__init__(controller.trainable, config=controller.options.get("config"))
        self._controller, self._scheduler = controller, controller.scheduler_alg
        self._goal = current.goal() or options.goal_of(
            controller.options, self._scheduler, controller.search_alg
        )
        self._trials: dict[int, Any] = {}
        self._failures: dict[int, Exception] = {}
        self._left_out: list[int] = []  # which failed for the script's sake, and are run again
        self._concluded: set[str] = set()  # a paused trial ends more than once
        self._total: int | None = None
        self._has_failure = False

    def plan(self) -> None:
        controller = self._controller
        experiment, *others = controller.experiments
        if others or not isinstance(experiment.run_identifier, str):
            refuse("inspan tune takes one trainable for each call of tune.run")
        trainable = get_trainable_cls(experiment.run_identifier)
        options.require_supported(experiment, trainable, self._scheduler, controller.own_callbacks)
        self.options, self.notes = options.device_options(experiment, trainable)
        self.options |= {self._goal[0]: self._goal[1]} if self._goal else {}
        self.options["parallel"] = controller.options.get("max_concurrent_trials") or None
        retries = controller.options.get("max_failures", 0)
        self.options["max-restarts"] = (retries if retries >= 0 else 1000) or None
        self.notes += controller.notes
        grid = controller.search_alg.total_samples // max(experiment.spec["num_samples"], 1)
        if int(current.option("trials") or grid) < grid:
            self.warnings.append(
                f"-n runs only the first {current.option('trials')} of the grid's {grid} points"
            )
        # Each report would import it.
        self.trial_modules = ["ray.air._internal.torch_utils"] if "torch" in sys.modules else []
        self.identity = json.dumps(space.fingerprint(controller.options.get("config")))
        self.prints = bool(controller.options["verbose"] or controller.options.get("callbacks"))

    def _tell(self, event: str, trial: Any, **more: Any) -> None:
        trials = self._controller.trials
        getattr(self._controller.callbacks, event)(iteration=0, trials=trials, trial=trial, **more)

    def _keep(self, number: int) -> None:
        pickling.save(self.trial_folder(number) / running.FILE, self._trials[number])

    def _add(self, number: int, trial: Any) -> None:
        self._trials[number] = trial
        self._controller.trials.append(trial)
        self._scheduler.on_trial_add(self._controller, trial)

    def _stay_in_first_folder(self, first: Any) -> None:
        """A search without a name gets a folder with the time in its name in each run."""
        storage = self._controller.storage
        folder, unused = Path(first.experiment_fs_path), Path(storage.experiment_fs_path)
        if not folder.exists():
            note(f"{folder} is gone, and with it the stored trials' checkpoints; --new starts anew")
            first._create_validation_file()
        if folder != unused and not any(each.is_dir() for each in unused.iterdir()):
            shutil.rmtree(unused)
        for each in (storage, self._controller.experiments[0].spec["storage"]):
            each.storage_fs_path = first.storage_fs_path
            each.experiment_dir_name = first.experiment_dir_name

    def _show_scheduler(self, trial: Any) -> None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            for line in Path(trial.path, "result.json").read_bytes().splitlines():
                self._scheduler.on_trial_result(
                    self._controller, trial, flatten_dict(json.loads(line))
                )

    def open(self, stored: list[StoredTrial]) -> dict[str, Any]:
        controller = self._controller
        self._searcher = Searcher(
            controller.search_alg, controller.placeholders, self.folder / "ray-searcher.pickle"
        )
        kept = [(t, pickling.load(self.trial_folder(t["number"]) / running.FILE)) for t in stored]
        kept = [(each, trial) for each, trial in kept if trial]
        if kept:
            self._stay_in_first_folder(kept[0][1].storage)
        self._searcher.resume([trial for _, trial in kept if not hasattr(trial, "rerun_of")])
        for each, trial in kept:
            self._drop(getattr(trial, "rerun_of", None))
            self._add(each["number"], trial)
            if is_finished(each):
                self._show_scheduler(trial)
                self._conclude(trial, each["state"] == "FAIL")
        were_rerun = {each["rerun_of"] for each in stored}
        were_rerun |= {getattr(trial, "rerun_of", None) for _, trial in kept}
        self._left_out = [
            each["number"]
            for each, _ in kept
            if each["left_out"] and each["number"] not in were_rerun
        ]
        self._total = int(current.option("trials") or 0) or self._searcher.total()
        self._look_ahead()
        return {"total": self._total}

    def _must_stop(self) -> bool:
        fails_fast = self._has_failure and self._controller.options.get("fail_fast")
        return bool(fails_fast or self._controller.stopper.stop_all())

    def _look_ahead(self) -> None:
        count = len(self._controller.trials)
        if self._total is None or count < self._total:
            self._searcher.prepare()
        self._searcher.save()
        self.limit = 0 if self._must_stop() else count + (self._searcher.next is not None)

    def _drop(self, number: int | None) -> Any:
        """A failed trial that is run again."""
        trial = self._trials.get(-1 if number is None else number)
        if trial in self._controller.trials:
            self._controller.trials.remove(trial)
        return trial

    def started(self, trial: StoredTrial) -> None:
        number = trial["number"]
        if number not in self._trials:
            failed = trial["rerun_of"]
            failed = self._left_out.pop(0) if failed is None and self._left_out else failed
            if failed is None:
                made = self._searcher.take()
            else:
                made = self._drop(failed).reset()
                made.rerun_of = failed
                made.create_placement_group_factory()
            made.init_local_path()
            self._add(number, made)
            self._keep(number)
        self._look_ahead()
        self.after_answer.append(lambda: self._begin(self._trials[number]))

    def _begin(self, trial: Any) -> None:
        trial.init_local_path()
        self._tell("on_trial_start", trial)
        trial.set_status(Trial.RUNNING)

    def _conclude(self, trial: Any, has_failed: bool) -> None:
        result = None if has_failed else flatten_dict(trial.last_result)
        if trial.trial_id not in self._concluded:
            self._concluded.add(trial.trial_id)
            if has_failed:
                self._scheduler.on_trial_error(self._controller, trial)
            else:
                self._scheduler.on_trial_complete(self._controller, trial, result)
            self._searcher.complete(trial, result)
        trial.set_status(Trial.ERROR if has_failed else Trial.TERMINATED)

    def ended(self, trial: StoredTrial) -> None:
        number, has_failed = trial["number"], trial["state"] == "FAIL"
        own, failure = self._trials[number], self._failures.pop(trial["number"], None)
        # Inspan also fails a result that is no number, which Ray keeps.
        has_failed = has_failed and not own.is_finished()
        self._conclude(own, has_failed)
        if has_failed:
            self._has_failure = True
            own.handle_error(failure or TuneError(trial["failure"]))
            self._keep(number)
        event = "on_trial_error" if has_failed else "on_trial_complete"
        self.after_answer.append(lambda: self._tell(event, own))
        self._look_ahead()
        if has_failed and str(self._controller.options.get("fail_fast")).lower() == "raise":
            raise failure or TuneError(trial["failure"])

    def relay(self) -> None:
        if self._controller.options["verbose"] and self._controller.trials:
            _report_progress(self._controller, self._controller.options["progress_reporter"])

    def close(self) -> None:
        # Those that a --timeout has interrupted.
        for trial in self._controller.get_live_trials():
            trial.set_status(Trial.TERMINATED)

    def result(self) -> Any:
        return self._controller.trials

    def recall(self, result: Any) -> None:
        self._controller.trials = result

    def run_trial(self, values: dict[str, Any]) -> Any:
        controller, metric = self._controller, self._goal[1] if self._goal else None
        if link.is_hosted():
            return running.run_hosted(controller.options.get("config"), metric)
        folder = study_folder()
        # A control has a number of its own.
        number = _channel.ask("about")["number"] if _channel.is_in_search() else trial_number()
        trial = folder and pickling.load(folder / f"trial-{number}" / running.FILE)
        if not trial:
            trial = Searcher(controller.search_alg, controller.placeholders, Path()).make()
        return running.run_alone(trial, metric)

    def on_begin(self, number: int) -> Any:
        return self._trials[number]

    def on_result(self, number: int, result: dict[str, Any]) -> running.Verdict:
        try:
            return self._judge(self._trials[number], result)
        except Exception as error:
            # As in Ray, a metric that is missing or a callback that fails ends the search.
            self.error = self.error or error
            raise

    def _judge(self, trial: Any, result: dict[str, Any]) -> running.Verdict:
        is_end = RESULT_DUPLICATE in result
        result = trial.last_result if is_end else result
        result.update(trial_id=trial.trial_id, **({"done": True} if is_end else {}))
        flat = flatten_dict(result)
        self._controller.validate(flat)
        stops = self._controller.stopper(trial.trial_id, result) or trial.should_stop(flat)
        stops, is_early = stops or self._must_stop(), False
        is_resumed = trial.trial_id in self._concluded
        if not stops and is_resumed:
            step = flat.get(getattr(self._scheduler, "_time_attr", ""), 0)
            stops = step >= getattr(self._scheduler, "_max_t", float("inf"))
        elif not stops:
            decision = self._scheduler.on_trial_result(self._controller, trial, flat)
            step = flat.get(getattr(self._scheduler, "_time_attr", ""), 0)
            is_last = step >= getattr(self._scheduler, "_max_t", float("inf"))
            stops = decision == TrialScheduler.STOP and (is_last or not current.prunes())
            is_early = stops and not is_last
        if stops:
            result["done"] = True
        elif not is_resumed:
            self._searcher.hear(trial, flat)
        if not is_end:
            self._tell("on_trial_result", trial, result=result)
            trial.update_last_result(result)
        saves = trial.should_checkpoint() or (not is_end and result.get(SHOULD_CHECKPOINT))
        return running.Verdict(bool(stops), is_early, bool(saves))

    def on_checkpoint(self, number: int, saved: Any) -> None:
        if saved.checkpoint:
            self._tell("on_checkpoint", self._trials[number], checkpoint=saved.checkpoint)
            self._trials[number].on_checkpoint(saved)
            self._keep(number)

    def on_failure(self, number: int, error: BaseException, text: str) -> None:
        self._failures[number] = RayTaskError("train", text, error).as_instanceof_cause()

    def on_finish(self, number: int) -> None:
        self._trials[number].set_status(Trial.TERMINATED)
        self._keep(number)
