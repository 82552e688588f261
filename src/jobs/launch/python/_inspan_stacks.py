"""Lets a job's keeper ask this Python process where it is, and shows where it crashed.

The keeper signals only a thread of our own: in the main thread, a signal would make system calls
fail with EINTR, and could run the script's handlers. The answer goes to a file without a name,
which the keeper finds among our open files.
"""

import _thread
import faulthandler
import gc
import os
import signal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

_QUESTION = signal.SIGRTMAX - 3
_calls_seen = 0


def _open_dump() -> int:
    process, _, thread = os.readlink("/proc/thread-self").split("/")
    folder = "/dev/shm" if os.access("/dev/shm", os.W_OK) else "/tmp"
    path = f"{folder}/inspan-stack-{process}-{thread}"
    dump = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
    os.unlink(path)
    return dump


def _is_new_call(frame: "FrameType") -> bool:
    """Tell a loop of backward passes or collectives from one that hangs, by marking its frame."""
    file = frame.f_code.co_filename
    if "torch/autograd/" not in file and "torch/distributed/distributed_c10d" not in file:
        return False
    unmarked, frame.f_trace_lines = frame.f_trace_lines, False
    return unmarked


def _frame_of(thread: int) -> "FrameType | None":
    # Before Python 3.12, a garbage collection inside this call can deadlock the interpreter.
    pause = sys.version_info < (3, 12) and gc.isenabled()
    if pause:
        gc.disable()
    try:
        return sys._current_frames().get(thread)
    finally:
        if pause:
            gc.enable()


def _stack_of(thread: int) -> bytes:
    global _calls_seen
    lines = ["Main thread:"]
    frame = _frame_of(thread)
    _calls_seen += bool(frame and _is_new_call(frame))
    while frame and len(lines) < 200:
        code = frame.f_code
        lines.append(f'  File "{code.co_filename}", line {frame.f_lineno} in {code.co_name}')
        frame = frame.f_back
    return "\n".join([*lines, f"Call {_calls_seen}", ""]).encode(errors="replace")


def _answer(main: int, ready: _thread.LockType) -> None:
    try:
        try:
            dump = _open_dump()
            # For when C code keeps the GIL from us. Only then is it safe to read other threads.
            faulthandler.register(signal.SIGURG, dump, all_threads=True)
        finally:
            ready.release()
        while signal.sigwait([_QUESTION]):
            os.write(dump, _stack_of(main))
    except Exception:
        return


def _offer_stacks() -> None:
    # The thread inherits this mask, and so takes no signal that is meant for the script.
    others = {*range(1, 32), *range(signal.SIGRTMIN, signal.NSIG)} - {signal.SIGURG}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, others)
    try:
        ready = _thread.allocate_lock()
        ready.acquire()
        _thread.start_new_thread(_answer, (_thread.get_ident(), ready))
        ready.acquire()
    except RuntimeError:
        return
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _before_fork() -> None:
    # Python warns of a fork with threads, but ours holds no lock that the child could need.
    if sys.version_info >= (3, 12) and len(os.listdir("/proc/self/task")) == 2:
        import warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)


def _after_fork() -> None:
    # Ranks and loader workers. Other forks may be about to exec, or need to be single-threaded.
    caller = sys._getframe().f_back
    origin = (caller.f_globals.get("__name__"), caller.f_code.co_name) if caller else ("", "")
    if origin[0] == "multiprocessing.popen_fork" or origin == ("inspan._warm.server", "_fork_rank"):
        _offer_stacks()


if not faulthandler.is_enabled():
    faulthandler.enable(2, all_threads=False)
_offer_stacks()
os.register_at_fork(before=_before_fork, after_in_child=_after_fork)
