"""Mends what a fork of a script shares with it, and what it lacks: every other thread."""

from __future__ import annotations

import atexit
import contextlib
import fcntl
import gc
import io
import logging
import os
import queue
import signal
import stat
import sys
import threading
import weakref
from pathlib import Path
from typing import Any

from inspan._warm import server


def _class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())


def why_no_fork() -> str | None:
    distributed = sys.modules.get("torch.distributed")
    if server.has_initialised_cuda() or _class("torch.cuda", "_initialized"):
        return "CUDA is already initialised"
    if distributed and distributed.is_available() and distributed.is_initialized():
        return "it has a process group"
    if _class("jax._src.xla_bridge", "_backends"):
        return "JAX is already running"
    if getattr(_class("tensorflow.python.eager.context", "_context"), "_initialized", False):
        return "TensorFlow is already running"
    return None


def _files_being_read() -> dict[int, int]:
    """Each descriptor, with its position."""
    positions = {}
    for fd in (int(entry.name) for entry in Path("/proc/self/fd").iterdir()):
        with contextlib.suppress(OSError):
            is_read = fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if fd > 2 and is_read and stat.S_ISREG(os.fstat(fd).st_mode):
                positions[fd] = os.lseek(fd, 0, os.SEEK_CUR)
    return positions


def _leave_notebook() -> None:
    """Output and displays go to the trial's log, not to the kernel's sockets."""
    for module, name in (("ipykernel.kernelbase", "Kernel"), ("IPython", "InteractiveShell")):
        if (kind := _class(module, name)) and kind.initialized():
            type(kind.instance()).clear_instance()
    sys.stdout, sys.stderr = (os.fdopen(fd, "w", buffering=1, closefd=False) for fd in (1, 2))
    sys.excepthook, sys.displayhook = sys.__excepthook__, sys.__displayhook__


class Inheritance:
    """Made in the script, in the thread that starts the search, just before the fork."""

    def __init__(self) -> None:
        everything = gc.get_objects()
        kinds = set(map(type, everything))

        def all_of(*bases: Any) -> list[Any]:
            wanted = {kind for kind in kinds if issubclass(kind, bases)}
            return [each for each in everything if type(each) in wanted] if wanted else []

        self._kernel_stream = _class("ipykernel.iostream", "OutStream")
        self._written = all_of(io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
        self._handlers = all_of(logging.StreamHandler)
        self._pools = all_of(_class("concurrent.futures.thread", "ThreadPoolExecutor"))
        self._loaders = all_of(_class("torch.utils.data", "DataLoader"))
        self._writers = all_of(
            _class("torch.utils.tensorboard", "SummaryWriter"),
            _class("tensorboardX", "SummaryWriter"),
        )
        self._kept: list[Any] = []  # whose destructors would disturb the script
        # Or each trial would write what the script has buffered.
        self._flush()
        self._positions = _files_being_read()
        self._torch = sys.modules.get("torch")
        if self._torch:
            self._threads = self._torch.get_num_threads()
            self._has_grad = self._torch.is_grad_enabled()
            self._device = getattr(
                _class("torch", "_GLOBAL_DEVICE_CONTEXT"), "device_context", None
            )

    def _flush(self) -> None:
        for file in self._written:
            with contextlib.suppress(Exception):
                file.flush()

    def _forget_exit_work(self) -> None:
        atexit._clear()
        vars(weakref.finalize)["_registry"].clear()
        weakref.finalize._registered_with_atexit = False  # type: ignore[attr-defined]
        if end_workers := _class("multiprocessing.util", "_exit_function"):
            _class("multiprocessing.process", "_children").clear()
            atexit.register(end_workers)

    def _forget_threads(self) -> None:
        """These start new ones when they find that they have none."""
        for pool in self._pools:
            pool._threads, pool._work_queue = set(), queue.SimpleQueue()
            pool._idle_semaphore = threading.Semaphore(0)
        stale = [(loader, "_iterator") for loader in self._loaders]
        stale += [(each, name) for each in self._writers for name in ("file_writer", "all_writers")]
        if loky := sys.modules.get("joblib.externals.loky.reusable_executor"):
            stale.append((loky, "_executor"))
        for owner, name in stale:
            self._kept.append(getattr(owner, name, None))
            setattr(owner, name, None)

    def settle(self) -> None:
        """Once, in the fork that the trials are forked from. It has their variables by now."""
        self._forget_exit_work()
        self._forget_threads()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if isinstance(sys.stdout, self._kernel_stream):
            self._kept += [sys.stdout, sys.stderr]
            _leave_notebook()
        for handler in self._handlers:
            if isinstance(handler.stream, self._kernel_stream):
                handler.stream = sys.stderr
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream:
                stream.reconfigure(line_buffering=True)
        self._limit_threads(int(os.environ["OMP_NUM_THREADS"].partition(",")[0]))
        if self._torch:
            self._torch.set_grad_enabled(self._has_grad)
            if self._device:
                self._torch.set_default_device(self._device.device)
            getattr(self._torch.cuda.device_count, "cache_clear", int)()

    def _limit_threads(self, count: int) -> None:
        """Libraries read their variables when they are loaded, which was before the lease."""
        if "numpy" in sys.modules:
            with contextlib.suppress(ImportError):
                __import__("threadpoolctl").threadpool_limits(count)
        if self._torch:
            self._torch.set_num_threads(min(count, self._threads))

    def begin_trial(self) -> None:
        # Forks share a file's position, so one's seek would move another's read.
        for fd, position in self._positions.items():
            with contextlib.suppress(OSError):
                own = os.open(f"/proc/self/fd/{fd}", os.O_RDONLY)
                os.lseek(own, position, os.SEEK_SET)
                os.dup2(own, fd, inheritable=False)
                os.close(own)
        atexit.register(self._flush)
        for writer in self._writers:
            atexit.register(writer.close)
