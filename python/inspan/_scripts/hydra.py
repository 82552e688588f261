"""Hydra's multirun: its sweep syntax is the space, and each trial runs one job."""

from __future__ import annotations

import hashlib
import importlib
import json
import subprocess
import types
from pathlib import Path
from typing import Any

from inspan import _channel
from inspan._arguments import find_program
from inspan._scripts import dispatch
from inspan._scripts.script import current, refuse, study_folder, trial_number
from inspan._scripts.search import NO_METRIC, Search, StoredTrial

_FOLDER_FILE = "hydra-folder.json"


def _omegaconf() -> Any:
    return importlib.import_module("omegaconf")


def _range_of(override: Any) -> str | None:
    """In Inspan's syntax. None for a list of choices."""
    sweep = override.value()
    log = "log" if "log" in getattr(sweep, "tags", ()) else ""
    if override.is_interval_sweep():
        is_whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
        return f"{log}{'int' if is_whole else 'uniform'}({sweep.start},{sweep.end})"
    values = sorted(sweep.range()) if override.is_range_sweep() else []
    if len(values) < 2:
        return None
    kind, step = "int" if isinstance(values[0], int) else "uniform", abs(sweep.step)
    if log and kind == "int" and step == 1:
        return f"logint({values[0]},{values[-1]})"
    return f"{kind}({values[0]},{values[-1]},{step})"


def _choices_of(override: Any) -> list[tuple[Any, str]]:
    """Each as it is stored, and as an override spells it."""
    choices = []
    for value in override.sweep_iterator():
        text = override._get_value_element_as_str(value)
        value = getattr(value, "text", value)
        choices.append((_channel.plain(text if isinstance(value, (list, dict)) else value), text))
    return choices


class HydraSearch(Search):
    tool = "hydra"

    def __init__(self, config: Any, hydra_context: Any, task_function: Any) -> None:
        super().__init__(task_function)
        self._config, self._context = config, hydra_context
        self._sweeper = _omegaconf().OmegaConf.to_container(config.hydra.sweeper, resolve=True)
        # As the Optuna sweeper has.
        self._direction = self._sweeper.get("direction")
        self._overrides: list[Any] = []

    def run(self, arguments: list[str]) -> None:
        parser = importlib.import_module("hydra.core.override_parser.overrides_parser")
        listed = [f"{key}={value}" for key, value in (self._sweeper.get("params") or {}).items()]
        overrides = parser.OverridesParser.create(config_loader=self._context.config_loader)
        last = {
            each.get_key_element(): each for each in overrides.parse_overrides(listed + arguments)
        }
        self._overrides = list(last.values())
        dispatch.run(self)

    def _follow_sweeper(self) -> None:
        sweeper, kind = self._sweeper, self._sweeper["_target_"].rpartition(".")[2]
        if kind not in ("BasicSweeper", "OptunaSweeper"):
            refuse(f"inspan tune follows Hydra's basic and Optuna sweepers, and not {kind}")
        for name in ("search_space", "custom_search_space"):
            if sweeper.get(name):
                refuse(f"inspan tune does not read hydra.sweeper.{name}; use hydra.sweeper.params")
        if isinstance(self._direction, list):
            refuse("hydra.sweeper.direction has several objectives, and inspan tune takes one")
        launcher = self._config.hydra.launcher._target_.rpartition(".")[2]
        if launcher != "BasicLauncher":
            self.notes.append(f"Inspan starts the jobs on this machine, so {launcher} is not used")
        if not self._direction:
            return
        sampler = sweeper.get("sampler") or {}
        name = sampler.get("_target_", "").rpartition(".")[2]
        self.options = {
            getattr(self._direction, "name", self._direction): "value",
            "trials": sweeper["n_trials"],
            "parallel": sweeper["n_jobs"] if sweeper.get("n_jobs", 1) > 1 else None,
            "sampler": {"RandomSampler": "random", "GridSampler": "grid"}.get(name),
            "seed": sampler.get("seed"),
        }
        unused = [f"hydra.sweeper.{key}" for key in ("storage", "study_name") if sweeper.get(key)]
        unused += [] if self.options["sampler"] else [name]
        if unused:
            self.notes.append(f"Inspan samples and stores, and does not use {', '.join(unused)}")

    def _group_options(self, override: Any) -> list[Any]:
        """The contents of the files that it chooses from."""
        repository, group = self._context.config_loader.repository, override.key_or_group
        if not override.is_choice_sweep() or not repository.group_exists(group):
            return []
        found = [repository.load_config(f"{group}/{name}") for name, _ in _choices_of(override)]
        return [_omegaconf().OmegaConf.to_container(each.config) for each in found if each]

    def plan(self) -> None:
        self._follow_sweeper()
        self.is_metric_returned = not current.goal()
        swept = [each for each in self._overrides if each.is_sweep_override()]
        self.sweep = {
            each.get_key_element(): _range_of(each) or {"values": [v for v, _ in _choices_of(each)]}
            for each in swept
        }
        if not swept:
            self.options["trials"] = 1
        elif not self._direction and "trials" not in current.options:
            is_finite = all(each.is_discrete_sweep() for each in swept)
            self.options["sampler"] = "grid" if is_finite else None
        # Results from another base config belong to another study.
        base = _omegaconf().OmegaConf.to_container(self._config, resolve=False)
        base["hydra"] = [self._group_options(each) for each in swept]
        self.identity = hashlib.sha256(json.dumps(_channel.plain(base)).encode()).hexdigest()

    def open(self, stored: list[StoredTrial]) -> dict[str, Any]:
        # Its name has the time in it, and a resumed search stays in the first.
        file = self.folder / _FOLDER_FILE
        if not file.exists():
            file.write_text(json.dumps(str(Path(self._config.hydra.sweep.dir).absolute())))
        self._jobs_folder = Path(json.loads(file.read_bytes()))
        self._jobs_folder.mkdir(parents=True, exist_ok=True)
        _omegaconf().OmegaConf.save(self._config, self._jobs_folder / "multirun.yaml")
        return {}

    def close(self) -> None:
        if not self._direction:
            # As under Hydra's own sweeper.
            current.has_failed |= self.failures > 0
        if not self._direction or current.has_failed:
            return
        storage = current.plan.get("storage") or current.option("storage")
        command = [current.plan.get("program") or find_program(), "study", "best", "--json"]
        command += [f"--study={self.study_name}", *([f"--storage={storage}"] if storage else [])]
        best = json.loads(subprocess.check_output(command, cwd=current.folder))
        results = {"name": "inspan", "best_params": best["params"], "best_value": best["value"]}
        _omegaconf().OmegaConf.save(results, self._jobs_folder / "optimization_results.yaml")

    def _job_overrides(self, values: dict[str, Any]) -> list[str]:
        words = []
        for override in self._overrides:
            key = override.get_key_element()
            if not override.is_sweep_override():
                words.append(override.input_line)
            elif _range_of(override):
                words.append(f"{key}={values[key]!r}")
            else:
                equal = [each for each in _choices_of(override) if each[0] == values[key]]
                # True equals 1.
                _, text = max(equal, key=lambda each: type(each[0]) is type(values[key]))
                words.append(f"{key}={text}")
        return words

    def run_trial(self, values: dict[str, Any]) -> Any:
        utils: Any = importlib.import_module("hydra.core.utils")
        config = self._context.config_loader.load_sweep_config(
            self._config, self._job_overrides(values)
        )
        folder = study_folder()
        with _omegaconf().open_dict(config):
            config.hydra.job.id = config.hydra.job.num = trial_number()
            if folder and _channel.is_in_search() and not _channel.ask("about")["is_control"]:
                jobs_folder = json.loads((folder / _FOLDER_FILE).read_bytes())
                config.hydra.sweep.dir = jobs_folder.replace("${", r"\${")
        returned = utils.run_job(
            hydra_context=self._context,
            task_function=self.function,
            config=config,
            job_dir_key="hydra.sweep.dir",
            job_subdir_key="hydra.sweep.subdir",
        ).return_value
        # With a metric on the command line, the hook on run_job has offered it already.
        if current.goal():
            return None
        if self._direction or not _channel.is_in_search():
            return _channel.plain(returned)
        is_number = isinstance(_channel.plain(returned), (int, float))
        return {NO_METRIC: 0} | ({"value": returned} if is_number else {})


def adapt(plugins: Any) -> None:
    instantiate = plugins.Plugins.instantiate_sweeper

    def instantiate_ours(own: Any, **parts: Any) -> Any:
        if not dispatch.is_taking():
            return instantiate(own, **parts)
        return types.SimpleNamespace(sweep=HydraSearch(**parts).run)

    plugins.Plugins.instantiate_sweeper = instantiate_ours
