"""Which script this process runs, and why."""

from __future__ import annotations

import enum
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

# In each study's folder: the results of the script's earlier searches, for trials that replay it.
EARLIER_FILE = "earlier-searches.pickle"
# What a search tells its trials. With "values", the process is part of one.
SEARCH_VARIABLE = "INSPAN_SEARCH"
# What a script tells the Python processes that it starts, which may start searches too.
HOST_VARIABLE = "INSPAN_HOST"


class Role(enum.Enum):
    PLAIN = enum.auto()  # other tools' searches are left alone
    HOST = enum.auto()
    REPLAY = enum.auto()  # a trial on its way to its search
    LOAD = enum.auto()  # a trial that only wants a function of the file


class Script:
    def __init__(self) -> None:
        self.role = Role.PLAIN
        self.words: list[str] = []  # FILE.py or -m MODULE, and the arguments
        self.folder = Path()  # in which it was started
        # Those of the command, by long name: True for a flag, and else a list of values.
        self.options: dict[str, Any] = {}
        self.plan: dict[str, Any] = {}  # see src/ui/cli/tune_script.cpp
        self.result_fd = 1
        self.is_trial = False
        self.has_failed = False  # its last search
        self.at_end: list[Callable[[], None]] = []  # for when it has run to its end

    def option(self, name: str) -> str | None:
        return str(self.options[name][-1]) if name in self.options else None

    def prunes(self) -> bool:
        """Whether the command has Inspan stop poor trials, in place of the script."""
        return bool({"prune", "budget", "resumable"} & set(self.options))

    def goal(self) -> tuple[str, str] | None:
        """The direction and the metric that the command names."""
        given = [(name, self.option(name)) for name in ("minimize", "maximize")]
        return next(((direction, metric) for direction, metric in given if metric), None)


current = Script()


def note(text: str) -> None:
    print(f"inspan: {text}", file=sys.stderr, flush=True)


def refuse(text: str) -> NoReturn:
    """Not by an Exception, which the script might catch."""
    print("error:", text.replace("\n", "\n       "), file=sys.stderr, flush=True)
    sys.exit(2)


def trial_number() -> int:
    return int(os.environ.get("INSPAN_TRIAL", "0"))


def study_folder() -> Path | None:
    """In a trial, or a command that reproduces one."""
    own = Path(os.environ.get("INSPAN_TRIAL_DIR", "/"))
    return next(
        (folder for folder in list(own.parents)[:2] if (folder / EARLIER_FILE).exists()), None
    )


def replace_file(file: Path, content: bytes) -> None:
    """A reader finds the old content or the new, also after a kill."""
    new = file.with_name(f"{file.name}.{os.getpid()}")
    new.write_bytes(content)
    new.replace(file)
