"""Ends a fork as the interpreter would, but without tearing down PyTorch, which takes 0.7 s."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import io
import os
import signal
import sys
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn


def status_of(script: Callable[[], None]) -> int:
    """Negative for a signal."""
    try:
        script()
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return (request.code or 0) & 0xFF
        print(request.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames, ours = error.__traceback__, str(Path(__file__).parents[1])
        while frames and frames.tb_frame.f_code.co_filename.startswith(ours):
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _open_files() -> list[io.IOBase]:
    """Those that the script opened: the collector does not list what the server froze."""
    everything = gc.get_objects()
    # Not by the abstract class, whose check crashes on a type that has been torn down.
    kinds = {kind for kind in set(map(type, everything)) if issubclass(kind, io.IOBase.__bases__)}
    return [each for each in everything if type(each) in kinds]


def _release_own_modules(preloaded: set[str]) -> None:
    """So that the script's objects are finalised."""
    libraries = (sys.prefix + "/lib", sys.base_prefix + "/lib")
    own = []
    for name in reversed([name for name in sys.modules if name not in preloaded]):
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        file = namespace.get("__file__")
        if isinstance(file, str) and "-packages/" not in file and not file.startswith(libraries):
            own.append(namespace)
    # Classes and functions last, as a destructor may still need them.
    for kept in ((types.ModuleType, type, types.FunctionType), (types.ModuleType,)):
        for namespace in own:
            for key in reversed(list(namespace)):
                if not key.startswith("__") and not issubclass(type(namespace[key]), kept):
                    namespace[key] = None
        gc.collect()


def _outermost_first(files: list[io.IOBase]) -> list[io.IOBase]:
    """Text, then compression, then buffers, and the raw file last."""
    layers = (io.TextIOBase, io.BufferedWriter, io.BufferedRandom, io.RawIOBase)

    def depth(file: io.IOBase) -> float:
        return next((n for n, layer in enumerate(layers) if isinstance(file, layer)), 0.5)

    return sorted(files, key=depth)


def spare_last_collections() -> None:
    """Before an ordinary exit, whose searches for cycles take a second once PyTorch is loaded."""
    for file in _outermost_first(_open_files()):
        with contextlib.suppress(Exception):
            file.flush()
    gc.freeze()


def _close_files() -> None:
    for file in [sys.stdout, sys.stderr, *_outermost_first(_open_files())]:
        with contextlib.suppress(Exception):
            file.flush()
        with contextlib.suppress(Exception):
            if file not in (sys.stdout, sys.stderr) and file.writable() and file.fileno() > 2:
                file.close()
    for stream in (sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            if stream:
                stream.flush()
    ctypes.CDLL(None).fflush(None)


def run_and_exit(script: Callable[[], None], releases_main: bool = True) -> NoReturn:
    preloaded = set(sys.modules) - ({"__main__"} if releases_main else set())
    status = 1
    try:
        status = status_of(script)
        vars(threading)["_shutdown"]()
        atexit._run_exitfuncs()
        # Daemon threads go on until the end, and may trip over what is released.
        threading.excepthook = lambda _: None
        _release_own_modules(preloaded)
    finally:
        _close_files()
        if status < 0:
            signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)
