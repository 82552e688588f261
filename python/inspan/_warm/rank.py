"""Makes a fork of the server look like a Python that has just been started on a script."""

from __future__ import annotations

import builtins
import ctypes
import importlib.machinery
import os
import runpy
import signal
import socket
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from inspan._warm import ending, requests

Runner = Callable[[list[str]], NoReturn]  # takes a rank's whole command

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)
set_by_imports: dict[str, str] = {}  # environment variables


def set_title(words: list[str]) -> None:
    """Overwrite our arguments, which is what ps and nvidia-smi show."""
    fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    start, end = int(fields[45]), int(fields[46])
    if size := end - start:
        title = b"\0".join(map(os.fsencode, words))[: size - 1]
        ctypes.memmove(start, title.ljust(size, b"\0"), size)


def _reseed() -> None:
    """Python's own `random` does so after a fork."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _thread_setting() -> str:
    return os.environ.get("MKL_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")


def _follow_thread_setting(at_import: str) -> None:
    """A script may set its threads in the environment, which PyTorch reads as it is imported."""
    real_import = builtins.__import__

    def watch(name: str, *arguments: Any, **named: Any) -> Any:
        if name.partition(".")[0] == "torch" and builtins.__import__ is watch:
            builtins.__import__ = real_import
            if (now := _thread_setting()) != at_import and now.isdigit() and int(now) > 0:
                sys.modules["torch"].set_num_threads(int(now))
        return real_import(name, *arguments, **named)

    if "torch" in sys.modules:
        builtins.__import__ = watch


def run_as_main(words: list[str]) -> None:
    """`words` are a file or -m and a module, and its arguments."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    importlib.invalidate_caches()
    if words[0] == "-m":
        sys.argv = ["-m", *words[2:]]
        # What the interpreter itself calls. The public function puts the old __main__ back.
        vars(runpy)["_run_module_as_main"](words[1])
        return
    sys.argv = words
    path = Path(words[0]).absolute()
    loader = importlib.machinery.SourceFileLoader("__main__", str(path))
    vars(main).update(__file__=str(path), __cached__=None, __loader__=loader)
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(main))


def script_runner(entry: int) -> Runner:
    """`entry` is where the script or "-m" stands among the arguments."""
    at_import = _thread_setting()

    def run(arguments: list[str]) -> NoReturn:
        set_title(arguments)
        sys.orig_argv = arguments
        _reseed()
        _follow_thread_setting(at_import)
        ending.run_and_exit(lambda: run_as_main(arguments[entry:]))

    return run


def die_with_parent() -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def sleep_and_run(keeper_line: socket.socket, keeper: int, run: Runner) -> NoReturn:
    die_with_parent()
    request = requests.receive(keeper_line) if os.getppid() == keeper else None
    if request is None:
        os._exit(1)
    keeper_line.close()
    request.install_descriptors([])
    os.environ.clear()
    os.environ.update(set_by_imports | request.environment)
    run(request.arguments)
