from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inspan._scripts.inputs import Inputs
from inspan._scripts.script import current

NO_METRIC = "(no metric)"
StoredTrial = dict[str, Any]  # see src/tuning/loop/script_json.cpp


def is_finished(trial: StoredTrial) -> bool:
    return trial["state"] not in ("WAITING", "RUNNING")


class Search:
    """One search that a script has started. The attributes are explained in hosted_search.h.

    A method named `on_NAME` answers a trial's `link.call(NAME, ...)`, and gets its number first.
    """

    tool = ""
    steers = False
    samples = False
    is_metric_returned = False
    is_endless = False
    is_reproducible = True
    prints = False
    # For a function that changes the script's variables. Empty where the tool never shares them.
    remedy = ""

    def __init__(self, function: Any, **more_inputs: Any) -> None:
        self.function, self._more_inputs = function, more_inputs
        self.starts_afresh = False  # the script has thrown away the results that it had kept
        self.is_run_again = False  # the script has reached its end since the study was last used
        self.failures = 0  # of the whole study, once it is closed
        self.options: dict[str, Any] = {}  # of `inspan tune`, as the script would have them
        self.sweep: dict[str, Any] | None = None
        self.identity = ""
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self.more_objectives: list[tuple[str, str]] = []
        self.limit: int | None = None  # how many trials the study may have for now
        self.deadline: float | None = None  # by time.monotonic; no trial starts after it
        self.error: BaseException | None = None  # to raise once the running trials have ended
        self.trial_modules: list[str] = []  # that are imported once for all forks
        self.streams: dict[int, int] = {}  # for the program, in place of the script's own
        self.continues: int | None = None  # the number of an earlier search with the same study
        # Work on an event that cannot change the limit, and so need not hold new trials back.
        self.after_answer: list[Callable[[], None]] = []
        self.study_name = ""
        self.folder = Path()

    def read_inputs(self) -> Inputs:
        return Inputs({"the function": self.function, **self._more_inputs})

    @functools.cached_property
    def inputs(self) -> Inputs:
        """As they were when the search began."""
        return self.read_inputs()

    def trial_folder(self, number: int) -> Path:
        return self.folder / f"trial-{number}"

    def command_options(self) -> dict[str, Any]:
        """Those of the command override the script's."""
        own = dict(self.options)
        for given, rivals in (
            ("minimize maximize", "minimize maximize"),
            ("gpus per-gpu memory", "gpus per-gpu cpu"),
            ("new resume", "new resume"),
        ):
            if any(name in current.options for name in given.split()):
                own = {name: value for name, value in own.items() if name not in rivals.split()}
        return own | current.options

    def host(self, number: int) -> None:
        """Run it, as the script's search of that number."""
        from inspan._scripts import hosting

        hosting.run(self, number)

    def plan(self) -> None:
        """In the host: set the attributes, or refuse."""

    def open(self, stored: list[StoredTrial]) -> dict[str, Any]:
        """Catch up with the study. May give its "total", and "earlier" results to learn from."""
        return {}

    def started(self, trial: StoredTrial) -> None:
        """Only a search that steers hears of this, and of the end."""

    def ended(self, trial: StoredTrial) -> None:
        pass

    def relay(self) -> None:
        """Show what has come meanwhile. It is called at least ten times a second."""

    def close(self) -> None:
        """The search has run its course."""

    def result(self) -> Any:
        """What a replay needs to get past this search."""

    def recall(self, result: Any) -> None:
        pass

    def run_trial(self, values: dict[str, Any]) -> Any:
        """In the trial's process. Returns its result."""
        raise NotImplementedError
