"""One call of `Study.optimize`."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Mapping
from typing import Any

import optuna
from optuna.trial import TrialState

from inspan import _channel
from inspan._scripts import history, pickling
from inspan._scripts.optuna import objective, settings
from inspan._scripts.optuna.trials import ScriptTrials
from inspan._scripts.script import current, refuse
from inspan._scripts.search import Search, StoredTrial, is_finished

# So many trials may die without an exception before the first result.
_MOST_CRASHES = 5


def _counts(trial: StoredTrial) -> bool:
    return is_finished(trial) and not trial["left_out"]


def _name_of(study: Any) -> str:
    return "" if study.study_name.startswith("no-name-") else str(study.study_name)


class OptunaSearch(Search):
    tool = "optuna"
    steers = is_metric_returned = is_endless = True
    remedy = "use trial.set_user_attr"

    def __init__(self, call: Mapping[str, Any]) -> None:
        super().__init__(call["func"], **{"the study's name": _name_of(call["self"])})
        self._call, self._study = call, call["self"]
        catch = call["catch"]
        self._catch = tuple(catch) if isinstance(catch, Iterable) else (catch,)
        self._callbacks = list(call["callbacks"] or ())
        self._failures: dict[int, BaseException | None] = {}  # None where the objective returned
        self._tried: dict[int, tuple[str, ...]] = {}
        self._crashes, self._has_result = 0, False
        self._trials: ScriptTrials = None  # type: ignore[assignment]
        self._progress: dict[str, Any] = {}

    def plan(self) -> None:
        study, call = self._study, self._call
        names = study.metric_names or [f"values_{i}" for i in range(len(study.directions))]
        names = names if study.metric_names or len(names) > 1 else ["value"]
        goals = [(name, each.name.lower()) for name, each in zip(names, study.directions)]
        (metric, direction), *self.more_objectives = goals
        if (goal := current.goal()) and goal[0] != direction:
            refuse(f"the script's study is to {direction} {metric}, so --{goal[0]} cannot hold")
        self.options = {direction: metric, "trials": call["n_trials"] or None}
        self.options["parallel"] = call["n_jobs"] if call["n_jobs"] > 1 else None
        # A name may have the time in it.
        self.identity = re.sub(r"\d", "", _name_of(study))
        is_kept = not isinstance(study._storage, optuna.storages.InMemoryStorage)
        self.starts_afresh = is_kept and all(
            t.state == TrialState.WAITING for t in study.get_trials(deepcopy=False)
        )
        if goal:
            self.notes.append(
                f"to {goal[0]} {goal[1]}: the trial's user attribute of that name, or else "
                "what the objective returns"
            )
        self.prints = bool(self._callbacks)

        sampler = type(study.sampler).__name__
        is_named = study.sampler is not getattr(study, "_default_sampler", None)
        self.samples = is_named and "sampler" not in current.options
        if self.samples:
            self.notes.append(f"the script's {sampler} chooses the parameters")
            unused = [f"--{name}" for name in ("sampler", "seed") if name in current.options]
            self.notes += [f"{name} is not used, so set that in the script" for name in unused]
        if optuna.storages._heartbeat.is_heartbeat_enabled(study._storage):
            self.notes.append("heartbeat_interval is not used: the same command reruns lost trials")

    def host(self, number: int) -> None:
        self._study._stop_flag, self._study._thread_local.in_optimize_loop = False, True
        try:
            super().host(number)
        finally:
            self._study._thread_local.in_optimize_loop = False
            self._study._storage.remove_session()
            if self._trials and isinstance(self._study._storage, optuna.storages.InMemoryStorage):
                self._trials.fail_open_ones()

    def _earlier(self, others: list[Any]) -> list[dict[str, Any]]:
        signs = [-1 if each.name == "MAXIMIZE" else 1 for each in self._study.directions]
        return [
            {
                "settings": {
                    name: settings.setting(each, each.to_internal_repr(trial.params[name]))
                    for name, each in trial.distributions.items()
                },
                "losses": _channel.plain([sign * v for sign, v in zip(signs, trial.values)]),
            }
            for trial in others
            if trial.state == TrialState.COMPLETE
        ]

    def _note_progress(self, **news: Any) -> None:
        self._progress |= news
        history.write(self.folder / "optuna-progress.json", self._progress)

    def _total(self, stored: list[StoredTrial], has_own_storage: bool) -> int | None:
        """`n_trials` more for each run of a script that keeps its study, but not for a resume."""
        before = history.read(self.folder / "optuna-progress.json")
        count, asked = sum(map(_counts, stored)), self._call["n_trials"]
        adds_more = self.is_run_again and has_own_storage
        first = count if adds_more else before.get("first", 0)
        self._note_progress(first=first, asked=asked)
        if "trials" in current.options:
            return int(str(current.option("trials")))
        # As by study.stop() or its timeout.
        has_ended = before.get("has_ended") and before.get("asked") == asked and not adds_more
        if has_ended and not {"retry-failed", "try", "timeout", "budget"} & set(current.options):
            return count
        return None if asked is None else int(first + asked)

    def _room_in_grid(self) -> int:
        sampler, trials = self._study.sampler, self._study.get_trials(deepcopy=False)
        spaces = [(trial.system_attrs.get("search_space"), trial) for trial in trials]
        taken = {
            t.system_attrs["grid_id"] for s, t in spaces if s and sampler._same_search_space(s)
        }
        waiting = sum(trial.state == TrialState.WAITING for trial in trials)
        return int(len(sampler._all_grids) - len(taken) + waiting)

    def _has_grid(self) -> bool:
        return self.samples and isinstance(self._study.sampler, optuna.samplers.GridSampler)

    def open(self, stored: list[StoredTrial]) -> dict[str, Any]:
        self._trials = trials = ScriptTrials(self._study, self.folder, self.trial_folder)
        existing = self._study.get_trials(deepcopy=False)
        found = {each["number"]: trials.find(each["number"], existing) for each in stored}
        own = {trial.number for trial in found.values() if trial}
        earlier = self._earlier([trial for trial in existing if trial.number not in own])
        were_rerun = {each["rerun_of"] for each in stored}
        for each in stored:
            if each["left_out"] and each["number"] not in were_rerun and not found[each["number"]]:
                continue
            frozen, is_over = found[each["number"]], is_finished(each)
            if frozen and frozen.state.is_finished():
                continue
            if frozen:
                trials.adopt(each["number"], frozen)
            elif is_over or trials.was_started(each["number"]):
                trials.start(each)
            else:
                continue
            trials.fill(each)
            if is_over:
                self._finish(each)
        if stored and self.samples:
            # With its seed, it would propose the stored trials again.
            self._study.sampler.reseed_rng()
        self._has_result = any(each["state"] == "COMPLETE" for each in stored)

        total = self._total(stored, bool(own))
        if self._has_grid():
            most = sum(not each["left_out"] for each in stored) + self._room_in_grid()
            total = most if total is None else min(total, most)
        if self._call["timeout"] is not None and "timeout" not in current.options:
            self.deadline = time.monotonic() + self._call["timeout"]
        return {"total": total, "earlier": [] if self.samples else earlier}

    def started(self, trial: StoredTrial) -> None:
        self._tried[trial["number"]] = tuple(trial["fixed"])
        self.after_answer.append(lambda: self._trials.start(trial))

    def _finish(self, trial: StoredTrial) -> None:
        study, was_stopped = self._study, self._study._stop_flag
        frozen = self._trials.finish(trial)
        if self._has_grid():
            # The total sees to that, and leaves room to rerun what a faulty GPU has failed.
            study._stop_flag = was_stopped
        failure = self._failures.pop(trial["number"], None)
        if failure is not None and not isinstance(failure, self._catch):
            raise failure
        for callback in self._callbacks:
            callback(study, frozen)
        self.limit = 0 if study._stop_flag else None

    def ended(self, trial: StoredTrial) -> None:
        self._crashes += trial["state"] == "FAIL" and trial["number"] not in self._failures
        self._has_result |= trial["state"] == "COMPLETE"
        if not (self.samples or self._callbacks or trial["state"] == "FAIL"):
            self.after_answer.append(lambda: self._finish(trial))
            return
        self._finish(trial)
        if self._crashes >= _MOST_CRASHES and not self._has_result:
            raise pickling.TrialError(f"no trial has a result; the last: {trial['failure']}")

    def close(self) -> None:
        # An option's limit is not the script's.
        self._note_progress(has_ended=not {"trials", "timeout", "budget"} & set(current.options))

    def result(self) -> Any:
        trials = self._study.get_trials(deepcopy=False)
        return [trial for trial in trials if trial.state.is_finished()]

    def recall(self, result: Any) -> None:
        storage, study = optuna.storages.InMemoryStorage(), self._study
        study._study_id = storage.create_new_study(study.directions, study.study_name)
        study._storage = storage
        study.add_trials(result)

    def run_trial(self, values: dict[str, Any]) -> Any:
        trial = objective.make_trial(values, self._study)
        result, goal = objective.call(self.function, trial), current.goal()
        named = _channel.plain(trial.user_attrs.get(goal[1])) if goal else None
        return named if type(named) in (int, float) and not isinstance(result, list) else result

    def on_begin(self, number: int) -> objective.Beginning:
        trial = self._trials.open[number]
        frozen = trial._cached_frozen_trial
        return objective.Beginning(
            study_id=self._study._study_id,
            trial_id=trial._trial_id,
            samples=self.samples,
            prunes=not current.prunes(),
            drawn={
                n: d.to_internal_repr(frozen.params[n]) for n, d in frozen.distributions.items()
            },
            tried=self._tried[number],
            frozen=frozen,
        )

    def on_sample(self, number: int, name: str, distribution: Any) -> Any:
        distribution = self._trials.usual(name, distribution)
        return distribution.to_internal_repr(self._trials.open[number]._suggest(name, distribution))

    def on_storage(self, number: int, method: str, arguments: list[Any]) -> Any:
        is_own = bool(arguments) and arguments[0] == self._trials.open[number]._trial_id
        if is_own and method == "set_trial_param":
            return self._trials.set_param(number, *arguments[1:])
        result = getattr(self._study._storage, method)(*arguments)
        if is_own and method == "set_trial_user_attr":
            self._trials.note_attribute(number, *arguments[1:])
        return result

    def _frozen(self, number: int) -> Any:
        return self._study._storage.get_trial(self._trials.open[number]._trial_id)

    def on_prune(self, number: int) -> bool:
        return bool(self._study.pruner.prune(self._study, self._frozen(number)))

    def on_failure(self, number: int, error: BaseException, text: str) -> None:
        self._failures[number] = pickling.unpack_error(error, text)

    def on_finish(self, number: int, stops: bool) -> Any:
        """Returns the trial's constraints, which the sampler would work out too late for Inspan."""
        self._failures[number] = None
        if stops:
            self._study._stop_flag, self.limit = True, 0
        constraints = getattr(self._study.sampler, "_constraints_func", None)
        return None if constraints is None else list(constraints(self._frozen(number)))
