"""The script's side of src/tuning/loop/script_host.h."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from inspan._arguments import find_program, flags
from inspan._scripts import (
    dispatch,
    environment,
    history,
    inherited,
    link,
    pickling,
    side_effects,
    starting,
)
from inspan._scripts.script import EARLIER_FILE, HOST_VARIABLE, SEARCH_VARIABLE, current
from inspan._scripts.search import Search, StoredTrial


def _target(search: Search, number: int) -> list[str]:
    """FILE.py:LABEL and its arguments, by which a trial can replay the script."""
    label = f"{search.tool}-{number}"
    if not current.words:
        return [f"{Path(getattr(sys.modules['__main__'], '__file__', 'notebook')).stem}.py:{label}"]
    first, *rest = current.words
    if first != "-m":
        return [f"{first}:{label}", *rest]
    file = os.path.relpath(str(sys.modules["__main__"].__file__), current.folder)
    return [f"{file}:{label}@{rest[0]}", *rest[1:]]


def _flags(search: Search, number: int) -> Iterator[str]:
    options = search.command_options() | {"python": sys.executable}
    if not current.plan.get("has_ranks"):
        options["single"] = True
    if "study" in current.options and number > 1 and "study" not in search.options:
        options["study"] = f"{current.option('study')}-{number}"
    if "storage" in current.plan:
        options["storage"] = current.plan["storage"]
    return flags(options)


def _description(search: Search, target: list[str]) -> dict[str, Any]:
    same = "steers samples is_metric_returned prints is_endless is_reproducible identity notes"
    typed = current.plan.get("typed", [])
    has_file = typed and typed[0] != "-m"
    return {
        **{name: getattr(search, name) for name in (*same.split(), "warnings", "more_objectives")},
        "sweep": json.dumps(search.sweep, indent=1) if search.sweep else "",
        "typed": [typed[0] + target[0][target[0].rindex(":") :], *typed[1:]]
        if has_file
        else target,
        "project_folder": current.plan.get("project_folder", str(Path.cwd())),
        "snapshot": current.plan.get("snapshot", ""),
    }


class _Hosting:
    def __init__(self, search: Search, number: int, line: socket.socket) -> None:
        self._search, self._number, self._line = search, number, line
        self._description = _description(search, _target(search, search.continues or number))
        self._pending = b""
        self._told: dict[str, Any] | None = None  # nothing may come before the description
        self._stored: list[StoredTrial] = []
        self.closed: dict[str, Any] | None = None
        self.signals: list[int] = []

    def _send(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(ConnectionError):
            self._line.sendall(json.dumps(message).encode() + b"\n", socket.MSG_NOSIGNAL)

    def _limit(self) -> dict[str, Any]:
        search = self._search
        is_late = search.deadline is not None and time.monotonic() >= search.deadline
        return {"limit": 0 if is_late or search.error else search.limit}

    def _attempt(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except (Exception, SystemExit) as error:
            # Such as a callback's. Trials that still run are worth waiting for.
            self._search.error = self._search.error or error
            return None

    def _answer(self, react: Callable[[], dict[str, Any] | None]) -> None:
        answer = self._attempt(react)
        self._told = self._limit()
        self._send({"is_answer": True, **(answer or {}), **self._told})
        while self._search.after_answer:
            self._attempt(self._search.after_answer.pop(0))

    def _open(self, event: dict[str, Any]) -> dict[str, Any]:
        search = self._search
        search.study_name, search.folder = event["study"], Path(event["folder"])
        warning = history.open_study(search, self._number)
        results = {number: each.result() for number, each in dispatch.earlier.items()}
        pickling.save(search.folder / EARLIER_FILE, results)
        return search.open(self._stored) | {"warning": warning}

    def _take(self, event: dict[str, Any]) -> None:
        kind = event["event"]
        if kind == "forked":
            self._send(self._description | {"fork": event["fork"]})
            self._told = {"limit": None}
        elif kind == "stored":
            self._stored.append(event["trial"])
        elif kind == "opened":
            self._answer(lambda: self._open(event))
        elif kind == "closed":
            self.closed = event
        else:
            self._answer(lambda: getattr(self._search, kind)(event["trial"]))

    def _take_events(self) -> bool:
        """All that have come, so that a trial is known before its first call. False at the end."""
        while True:
            try:
                more = self._line.recv(1 << 20, socket.MSG_DONTWAIT)
            except BlockingIOError:
                return True
            except ConnectionError:
                return False
            if not more:
                return False
            *lines, self._pending = (self._pending + more).split(b"\n")
            for line in lines:
                self._take(json.loads(line))

    def serve(self, server: link.Server) -> None:
        search = self._search
        while True:
            watched: list[Any] = [self._line, server.listener, *server.clients]
            # Not for longer, since signals, the deadline and what is relayed do not wake us.
            ready = wait(watched, 0.1)
            if not self._take_events():
                return
            server.serve(ready, search)
            search.relay()
            state = self._limit() | ({"stop": True} if self.signals else {})
            if self._told not in (None, state):
                self._send(state)
                self._told = state

    @contextlib.contextmanager
    def deferring_signals(self) -> Iterator[None]:
        """The script gets them once the trials have stopped."""
        is_main = threading.current_thread() is threading.main_thread()
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] if is_main else []
        before = {
            number: signal.signal(number, lambda got, _: self.signals.append(got))
            for number in numbers
            if signal.getsignal(number) not in (signal.SIG_IGN, None)
        }
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _limits_devices() -> bool:
    """By a setting of the script's own."""
    own = os.environ.get(environment.DEVICES)
    at_start = current.plan.get("visible_devices", os.environ)
    return own is not None and own != at_start.get(environment.DEVICES)


def _environment(number: int, server: link.Server) -> dict[str, str]:
    has_ranks = current.plan.get("has_ranks", False)
    # W&B's service belongs to the script, and ends with it.
    own = {"WANDB_SERVICE", HOST_VARIABLE, *(environment.RANK_VARIABLES if has_ranks else ())}
    options = {name: value for name, value in current.options.items() if name != "storage"}
    search = {"number": number, "link": server.address, "options": options, "has_ranks": has_ranks}
    variables = {name: value for name, value in os.environ.items() if name not in own}
    if "devices" in current.options and _limits_devices():
        del variables[environment.DEVICES]
        variables |= current.plan["visible_devices"]
    return variables | {SEARCH_VARIABLE: json.dumps(search)}


def run(search: Search, number: int) -> None:
    """Returns if the script should go on, also when the search has no result."""
    search.plan()
    # Before the fork, which needs them too.
    _ = search.inputs
    history.before_search(search, number)
    if search.remedy and (names := side_effects.foreseen(search.function)):
        search.warnings.append(side_effects.warning(names, search.remedy))
    if _limits_devices() and "devices" not in current.options:
        setting = f"{environment.DEVICES}={os.environ[environment.DEVICES]}"
        search.notes.append(f"trials keep to the script's {setting}; --devices would override it")
    obstacle = inherited.why_no_fork()
    if obstacle:
        search.warnings.append(
            f"{obstacle}, so each trial runs the script again up to its search\n"
            "whatever it does before that, such as clearing a folder, happens in each trial"
        )
    forks = not obstacle and "check" not in current.options
    target = _target(search, number)
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    with ours, theirs, contextlib.closing(link.Server()) as server:
        own = [f"--host={theirs.fileno()}", f"--caller={os.getpid()}"]
        program = starting.Program(
            arguments=[
                current.plan.get("program") or find_program(),
                "tune",
                *own,
                *_flags(search, number),
                "--",
                *target,
            ],
            environment=_environment(number, server),
            folder=current.folder,
            streams={1: current.result_fd} | search.streams,
            socket=theirs,
            host_socket=ours,
        )
        hosting = _Hosting(search, number, ours)
        pid = starting.start(program, search if forks else None)
        theirs.close()
        with hosting.deferring_signals():
            try:
                hosting.serve(server)
            finally:
                ours.close()
                status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
                search.relay()
    current.has_failed = status != 0
    if hosting.signals:
        signal.raise_signal(hosting.signals[0])
        raise KeyboardInterrupt
    closed = hosting.closed
    if closed is None or closed["is_broken"] or closed["stop_signal"]:
        sys.exit(status if status >= 0 else 128 - status)
    if search.error:
        is_a_trials = isinstance(search.error.__cause__, pickling.TrialError)
        raise search.error.with_traceback(None) if is_a_trials else search.error
    search.failures = closed["failures"]
    search.close()
