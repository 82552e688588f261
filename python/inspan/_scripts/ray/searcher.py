"""Takes trials from the script's searcher, and keeps what that has learnt for a resume."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import Any

from ray.tune.search import SearchGenerator

from inspan._scripts import pickling
from inspan._scripts.script import note


class Searcher:
    def __init__(self, search_alg: Any, placeholders: Any, file: Path) -> None:
        self._search_alg, self._placeholders, self._file = search_alg, placeholders, file
        self._learns = isinstance(search_alg, SearchGenerator)
        self._open: set[str] = set()  # the trials whose end it waits for
        self.next: Any = None  # made beforehand, since only then is it sure that there is one

    def total(self) -> int | None:
        total = int(self._search_alg.total_samples)
        return total if total < sys.maxsize else None

    def make(self) -> Any:
        trial = self._search_alg.next_trial()
        if trial is not None:
            if self._placeholders:
                trial.resolve_config_placeholders(self._placeholders)
            trial.create_placement_group_factory()
            self._open.add(trial.trial_id)
        return trial

    def prepare(self) -> None:
        if self.next is None:
            self.next = self.make()

    def take(self) -> Any:
        trial, self.next = self.next, None
        return trial

    def hear(self, trial: Any, result: dict[str, Any]) -> None:
        if trial.trial_id in self._open:
            self._search_alg.on_trial_result(trial.trial_id, result)

    def complete(self, trial: Any, result: dict[str, Any] | None) -> None:
        if trial.trial_id in self._open:
            self._open.remove(trial.trial_id)
            self._search_alg.on_trial_complete(trial.trial_id, result=result, error=result is None)

    def save(self) -> None:
        if not self._learns:
            return None
        with tempfile.TemporaryDirectory() as folder:
            try:
                self._search_alg.save_to_dir(folder, "inspan")
            except Exception as error:
                self._learns = False
                return note(f"the searcher cannot be saved, so it forgets at a resume: {error!r}")
            files = {file.name: file.read_bytes() for file in Path(folder).iterdir()}
        return pickling.save(self._file, (files, self._open, self.next))

    def resume(self, trials: list[Any]) -> None:
        """`trials` are those that it has made in earlier runs."""
        search_alg = self._search_alg
        if not isinstance(search_alg, SearchGenerator):
            # A grid comes in the same order again.
            for made in filter(None, (self.make() for _ in trials)):
                self.complete(made, None)
            return
        files, self._open, self.next = pickling.load(self._file, ({}, set(), None))
        state = search_alg.get_state()
        if any(name.startswith("searcher-state") for name in files):
            with tempfile.TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, name).write_bytes(content)
                search_alg.restore_from_dir(folder)
        else:
            self._open.clear()
        if self.next is not None and any(t.trial_id == self.next.trial_id for t in trials):
            self.next = None
        search_alg.set_state(state | {"counter": len(trials) + (self.next is not None)})
