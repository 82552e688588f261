"""The native library, whose functions training/binding/interface.cpp describes."""

from __future__ import annotations

import ctypes
import functools
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FILE = "lib/inspan/loader/libinspan_loader.so"
_INTERFACE = 1
_POINTER, _TEXT, _INT, _SEED = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int64, ctypes.c_uint64
# The type of the result, and then those of the arguments.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "list_folder": (_POINTER, _TEXT, _TEXT),
    "list_samples": (_POINTER, _POINTER, _POINTER, _INT, _TEXT, _TEXT),
    "free_list": (None, _POINTER),
    "describe": (_TEXT, _POINTER),
    "file": (_TEXT, _POINTER, _INT),
    "labels": (_INT, _POINTER, _POINTER),
    "shuffle": (_INT, _POINTER, _INT, _SEED, _INT),
    "cores_of_rank": (_INT,),
    "open_drawer": (_POINTER, _POINTER, _TEXT),
    "add_threads": (_INT, _POINTER, _INT),
    "free_drawer": (None, _POINTER),
    "skipped": (_TEXT, _POINTER),
    "order": (_POINTER, _POINTER, _POINTER, _INT, _SEED, _INT, _POINTER, ctypes.c_bool, _POINTER),
    "wait": (_INT, _POINTER, _INT),
    "cancel": (None, _POINTER),
    "free_ticket": (None, _POINTER),
}


class ImageError(OSError, ValueError):
    """The images cannot be listed or loaded as asked."""


def _find_file() -> Path:
    """It is installed with the program. A job gets this package from the program that starts it."""
    launcher, on_path = os.environ.get("INSPAN_PROGRAM"), shutil.which("inspan")
    prefixes = [
        *([Path(launcher).parents[1]] if launcher else []),
        *Path(__file__).parents,
        *([Path(on_path).resolve().parents[1]] if on_path else []),
    ]
    for prefix in prefixes:
        if os.access(prefix / _FILE, os.R_OK):
            return prefix / _FILE
    raise ImportError(f"this installation of Inspan lacks {_FILE}; install Inspan with pip")


@functools.cache
def library() -> ctypes.CDLL:
    file = _find_file()
    native = ctypes.CDLL(str(file))
    if native.inspan_interface() != _INTERFACE:
        raise ImportError(f"{file} is from another version of Inspan than {Path(__file__).parent}")
    native.inspan_error.restype = _TEXT

    def check(result: Any, *_: Any) -> Any:
        if result is None or result == -1:
            raise ImageError(native.inspan_error().decode(errors="replace"))
        return result

    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(native, f"inspan_{name}")
        function.restype, function.argtypes = result, arguments
        if result is not None:
            function.errcheck = check
    return native


class Handle:
    """Owns an object of the library's, and is passed to its functions in that object's place."""

    def __init__(self, address: int, free: Callable[[int], None]) -> None:
        self._as_parameter_ = _POINTER(address)
        self._address, self._free = address, free
        # Module globals may be gone by the time that __del__ runs.
        self._getpid, self._pid = os.getpid, os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Through a fork, which copies no threads, and copies locks that they may have held."""
        return self._getpid() != self._pid

    def __del__(self) -> None:
        if not self.is_inherited:
            self._free(self._address)
