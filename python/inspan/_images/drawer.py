"""Batches that the library's threads fill, in memory that becomes the tensors' own."""

from __future__ import annotations

import contextlib
import ctypes
import json
import mmap
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from inspan._images.image_set import ImageSet
from inspan._images.library import Handle, ImageError, library

_UNDER_WAY = -2
# Python notices Ctrl-C only between two waits.
_WAIT_MILLISECONDS = 50


class Blocks:
    """Reuses the memory of batches that nothing refers to any more.

    malloc returns blocks of this size to the system, and faulting them in again would take longer
    than drawing a cached image does.
    """

    def __init__(self, size: int, most_kept: int) -> None:
        self._size, self._most_kept = size, most_kept
        self._free: list[mmap.mmap] = []

    def take(self) -> mmap.mmap:
        if self._free:
            return self._free.pop()
        block = mmap.mmap(-1, self._size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        with contextlib.suppress(OSError, AttributeError):
            block.madvise(mmap.MADV_HUGEPAGE)
        return block

    def lend(self, block: mmap.mmap, dtype: torch.dtype, count: int) -> torch.Tensor:
        view = memoryview(block)
        # At exit too, a block must not be reused while a tensor still has it.
        weakref.finalize(view, self._give_back, block).atexit = False  # type: ignore[misc]
        return torch.frombuffer(view, dtype=dtype, count=count)

    def _give_back(self, block: mmap.mmap) -> None:
        if len(self._free) < self._most_kept:
            self._free.append(block)


class Drawer:
    """The threads and the cache of one loader in one process."""

    def __init__(self, images: ImageSet, options: Mapping[str, Any], blocks: Blocks | None) -> None:
        """Without `blocks`, batches are in pinned memory."""
        native = library()
        address = native.inspan_open_drawer(images.handle, json.dumps(options).encode())
        self.handle = Handle(address, native.inspan_free_drawer)
        self.options, self.blocks = options, blocks
        self.has_threads = False

    def start(self, threads: int) -> None:
        library().inspan_add_threads(self.handle, threads)
        self.has_threads = True

    def skipped(self) -> dict[str, str]:
        return dict(json.loads(library().inspan_skipped(self.handle)))


class Order:
    """One batch, which may still be under way."""

    def __init__(self, drawer: Drawer, indices: Sequence[int], seed: int, epoch: int) -> None:
        self._ticket: Handle | None = None
        self._native, self._keep_for_ever = library(), ctypes.pythonapi.Py_IncRef
        self._options, self._blocks, self.size = drawer.options, drawer.blocks, len(indices)
        self._values = 3 * drawer.options["size"] ** 2
        as_bytes, is_pinned = drawer.options["as_bytes"], drawer.blocks is None
        self._dtype = torch.uint8 if as_bytes else torch.float32
        self._labels = torch.empty(self.size, dtype=torch.int64, device="cpu", pin_memory=is_pinned)
        self._memory: Any
        if drawer.blocks:
            self._memory = drawer.blocks.take()
            images = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        else:
            count = self.size * self._values
            self._memory = torch.empty(count, dtype=self._dtype, device="cpu", pin_memory=True)
            images = self._memory.data_ptr()
        self._boxed = ctypes.py_object((self._memory, self._labels))
        listed = (ctypes.c_int64 * self.size)(*indices)
        labels = self._labels.data_ptr()
        address = self._native.inspan_order(
            drawer.handle, listed, self.size, seed, epoch, images, as_bytes, labels
        )
        self._ticket = Handle(address, self._native.inspan_free_ticket)

    def _has_ended(self, milliseconds: int) -> bool:
        try:
            return bool(self._native.inspan_wait(self._ticket, milliseconds) != _UNDER_WAY)
        except ImageError:
            return True

    def is_ready(self) -> bool:
        return self._has_ended(0)

    def collect(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Wait for the images and labels that are usable. It is called only once."""
        while (kept := self._native.inspan_wait(self._ticket, _WAIT_MILLISECONDS)) == _UNDER_WAY:
            pass
        self._ticket = None
        count = max(kept, 1) * self._values
        flat = self._blocks.lend(self._memory, self._dtype, count) if self._blocks else self._memory
        size = self._options["size"]
        if self._options["channels_last"]:
            images = flat.view(-1, size, size, 3).permute(0, 3, 1, 2)
        else:
            images = flat.view(-1, 3, size, size)
        return images[:kept], self._labels[:kept]

    def __del__(self) -> None:
        if self._ticket is None or self._ticket.is_inherited:
            return
        # Threads may write to the memory until the batch has ended, and one may be stuck on a dead
        # file server. The memory is then never freed, which also holds if Ctrl-C comes meanwhile.
        has_ended = False
        try:
            self._native.inspan_cancel(self._ticket)
            has_ended = self._has_ended(1000)
        finally:
            if not has_ended:
                self._keep_for_ever(self._boxed)
