"""Starts `inspan tune --host`, with a fork of the script as its child."""

from __future__ import annotations

import contextvars
import ctypes
import importlib
import json
import os
import signal
import socket
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, NoReturn

from inspan._scripts import trial
from inspan._scripts.inherited import Inheritance
from inspan._scripts.search import Search
from inspan._warm import ending, rank, requests, server


class Program(NamedTuple):
    arguments: list[str]
    environment: dict[str, str]
    folder: Path
    streams: dict[int, int]  # the number that each must get, to the one that it has
    socket: socket.socket
    host_socket: socket.socket  # the other end


def _load_hooks() -> None:
    """Those that a new Python would find on the trials' path."""
    for entry in os.environ.get("PYTHONPATH", "").split(":"):
        hooks = sorted(Path(entry).glob("_inspan_*.py")) if entry else []
        sys.path.insert(0, entry)
        for hook in hooks:
            importlib.import_module(hook.stem)
        del sys.path[0]


def _trial_server(search: Search) -> Callable[[socket.socket], NoReturn]:
    inheritance, states = Inheritance(), trial.random_states()

    def run_trial(arguments: list[str]) -> NoReturn:
        # They are: python -m inspan.call KIND VALUES ...
        values = json.loads(arguments[4])
        inheritance.begin_trial()
        ending.run_and_exit(lambda: trial.run(search, values, states), releases_main=False)

    def serve(launcher: socket.socket) -> NoReturn:
        setup = requests.receive(launcher)
        if setup is None:
            os._exit(0)
        setup.install_descriptors([])
        os.environ.clear()
        os.environ.update(setup.environment)
        ranks, *modules = setup.arguments
        inheritance.settle()
        _load_hooks()
        # The first optimizer imports them, which takes as long as PyTorch itself.
        if "torch" in sys.modules or "torch" in modules:
            modules += ["torch._dynamo", "torch.profiler._cupti_monitor"]
        server.serve(launcher, modules + search.trial_modules, int(ranks), run_trial)

    return serve


def _fork_server(serve: Callable[[socket.socket], NoReturn], program: Program) -> dict[str, int]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    theirs.setblocking(True)
    pid = os.fork()
    if pid == 0:
        os.setsid()
        rank.die_with_parent()
        for line in (ours, program.socket, program.host_socket):
            line.close()
        serve(theirs)
    theirs.close()
    ours.set_inheritable(True)
    return {"pid": pid, "socket": ours.detach()}


def _become(program: Program, serve: Callable[[socket.socket], NoReturn] | None) -> NoReturn:
    try:
        fork = _fork_server(serve, program) if serve else None
        # Only the script can write to the other end, so it has to hear of the fork first.
        program.socket.sendall(json.dumps({"event": "forked", "fork": fork}).encode() + b"\n")
        os.chdir(program.folder)
        for number, fd in program.streams.items():
            os.dup2(fd, number)
        program.socket.set_inheritable(True)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(program.arguments[0], program.arguments, program.environment)
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    os._exit(1)


def start(program: Program, search: Search | None) -> int:
    """Returns the process. With a `search`, its trials are forks of this one."""
    serve = _trial_server(search) if search else None
    ctypes.CDLL(None).fflush(None)

    def fork() -> None:
        pids.append(os.fork() or _become(program, serve))

    # From a new thread: OpenMP would wait for ever for the workers of one that has used it. And
    # nothing that happens in a trial can then unwind the script's own stack.
    warnings.filterwarnings("ignore", ".*fork", module=__name__)
    pids: list[int] = []
    thread = threading.Thread(target=contextvars.copy_context().run, args=(fork,))
    thread.start()
    thread.join()
    return pids[0]
