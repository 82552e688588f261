"""Imports what is slow, and then always has a keeper and its ranks stand by for the next job."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import importlib
import os
import select
import socket
import sys
import time
import weakref
from typing import NoReturn

from inspan._warm import forking, rank, requests

_CUDA_NOT_INITIALISED = 3
_SHORT_JOBS = 5  # in as many seconds


def has_initialised_cuda() -> bool:
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _CUDA_NOT_INITIALISED)


def _preload(modules: list[str]) -> None:
    # Otherwise asking whether there is a GPU initialises CUDA, which no fork can then use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    before, was_collecting = set(os.environ), gc.isenabled()
    gc.disable()
    for name in modules:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name)
    rank.set_by_imports.update({k: v for k, v in os.environ.items() if k not in before})
    if has_initialised_cuda():
        sys.exit("an import has initialised CUDA")
    # These only take PyTorch's operators apart again, which no fork needs to do.
    for finaliser in list(vars(weakref.finalize)["_registry"]):
        finaliser.atexit = False
    # No fork's collector then reads, and so copies, what is here now.
    gc.freeze()
    if was_collecting:
        gc.enable()


def _fork_rank() -> int:
    """The stack hook knows this function by its name."""
    return os.fork()


def _stand_by(
    launcher: socket.socket, server_line: int, parent: int, ranks: int, run: rank.Runner
) -> None:
    """Fork the ranks of the next job, wait for its request, and become its keeper."""
    os.setsid()
    keeper = os.getpid()
    pids, lines = [], []
    for _ in range(ranks):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        for line in (ours, theirs):
            line.setblocking(True)
        lines.append(ours.detach())
        pid = _fork_rank()
        if pid == 0:
            for fd in (*lines, server_line, launcher.detach()):
                os.close(fd)
            rank.sleep_and_run(theirs, keeper, run)
        theirs.close()
        pids.append(pid)
    # The launcher has to have adopted us before it learns of us.
    while os.getppid() == parent:
        time.sleep(0.001)

    request = requests.receive(launcher)
    if request is None:
        return
    launcher.send(b"%d" % keeper)
    launcher.close()
    os.write(server_line, b"taken")
    lines = request.install_descriptors(lines)
    sleepers = [f"{pid}:{line}" for pid, line in zip(pids, lines)]
    os.execve(request.program, [*request.arguments, *sleepers], request.environment)


def _offer_job(launcher: socket.socket, ranks: int, run: rank.Runner) -> int:
    """Returns a pipe, which ends without a word if the offer's processes end before it is taken."""
    reader, writer = os.pipe()
    sibling = forking.fork_sibling()
    # Or a grandchild, which the launcher adopts once its parent has gone.
    child = os.fork() if sibling is None else sibling
    if child == 0:
        try:
            os.close(reader)
            parent = os.getpid()
            if sibling is not None or os.fork() == 0:
                _stand_by(launcher, writer, parent, ranks, run)
        finally:
            os._exit(0)
    os.close(writer)
    if sibling is None:
        os.waitpid(child, 0)
    return reader


def serve(launcher: socket.socket, modules: list[str], ranks: int, run: rank.Runner) -> NoReturn:
    _preload(modules)
    launcher.send(b"ready")
    start, jobs, losses = time.monotonic(), 0, 0
    offers, count = select.poll(), 0
    # A launcher that cleans up after a killed keeper also ends the processes that stand by.
    while losses < 10:
        # A second one, so that jobs that end together do not wait for each other's forks.
        while count < (1 if jobs < _SHORT_JOBS else 2):
            offers.register(_offer_job(launcher, ranks, run), select.POLLIN)
            count += 1
        offer, _ = offers.poll()[0]
        is_taken = bool(os.read(offer, 16))
        offers.unregister(offer)
        os.close(offer)
        count, jobs, losses = count - 1, jobs + is_taken, 0 if is_taken else losses + 1
        if is_taken and jobs == _SHORT_JOBS and time.monotonic() - start < _SHORT_JOBS:
            forking.use_huge_pages()
    os._exit(1)


def main() -> None:
    _, descriptor, ranks, entry, folder, modules, _room_for_titles = sys.argv
    rank.set_title([sys.executable, "(waiting to start warm trials)"])
    # As in a cold start, the script's own modules come before those of the same name.
    sys.path[0] = folder
    launcher = socket.socket(fileno=int(descriptor))
    serve(launcher, modules.split(","), int(ranks), rank.script_runner(int(entry)))
