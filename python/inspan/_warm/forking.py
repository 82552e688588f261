"""Makes forks of a large Python cheaper, which counts when trials are short."""

from __future__ import annotations

import ctypes
import os
import signal
from pathlib import Path

_CLONE_PARENT = 0x8000
_SYS_CLONE = {"x86_64": 56, "aarch64": 220}.get(os.uname().machine)
_MADV_COLLAPSE = 25
_HUGE_PAGE = 2 << 20
# Pages that are shared with a script are copied, so its data sets have to stay out.
_MOST_COLLAPSED = 512 << 20

# Its calls keep the GIL.
_libc = ctypes.PyDLL(None)


def fork_sibling() -> int | None:
    """Fork a child for our own parent, without running any handlers. None where that is unsafe.

    The child must do no more than fork properly and execute a program.
    """
    # One thread is the stack hook's, which holds no lock. Another's might be held for ever.
    if _SYS_CLONE is None or len(list(Path("/proc/self/task").iterdir())) > 2:
        return None
    words = (_SYS_CLONE, _CLONE_PARENT | signal.SIGCHLD, 0, 0, 0, 0)
    pid = int(_libc.syscall(*map(ctypes.c_long, words)))
    return pid if pid >= 0 else None


def use_huge_pages() -> None:
    """A fork copies an entry for each page. Linux before 6.1 refuses this, which does no harm."""
    regions = []
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, permissions, _, _, inode, *_ = line.split()
        start, end = (int(address, 16) for address in addresses.split(b"-"))
        start += -start % _HUGE_PAGE
        if permissions == b"rw-p" and inode == b"0" and end - start >= _HUGE_PAGE:
            regions.append(((end - start) // _HUGE_PAGE * _HUGE_PAGE, start))
    room = _MOST_COLLAPSED
    for size, start in sorted(regions):
        if size > room:
            break
        if _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), _MADV_COLLAPSE) == 0:
            room -= size
