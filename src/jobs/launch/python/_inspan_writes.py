"""In a trial, tells the search which files this process writes afresh outside the trial's folder.

Such a file is often open too briefly for the search to see it in /proc.
"""

import os
import sys

from _inspan_importing import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_FILES = 200
_told: "set[bytes]" = set()


def _tell(file: "Any") -> None:
    search, own = os.environ.get("INSPAN_TRIAL_SOCKET"), os.environ.get("INSPAN_TRIAL_DIR")
    if not search or not own or isinstance(file, int) or len(_told) >= _MOST_FILES:
        return
    path = os.path.abspath(os.fsencode(file))
    if path in _told or b"/__pycache__/" in path or path.startswith(os.fsencode(own + "/")):
        return
    _told.add(path)
    # A temporary file without a name is opened by its folder's.
    if os.path.isdir(path):
        return
    import _socket

    line = _socket.socket(_socket.AF_UNIX)
    try:
        line.settimeout(1)
        line.connect("\0" + search)
        # In hexadecimal, because a file's name need not be text.
        real = os.path.realpath(path).hex().encode()
        line.sendall(b'{"request": "writes", "rank": 0, "path": "%s"}\n' % real)
    finally:
        line.close()


_EVENTS = frozenset(("open", "os.rename"))


def _on_event(event: str, arguments: "tuple[Any, ...]") -> None:
    if event not in _EVENTS:
        return
    try:
        if event == "os.rename":
            _tell(arguments[1])
        elif arguments[2] & os.O_TRUNC:
            _tell(arguments[0])
    except Exception:
        return


def watch_torch_save(serialization: "Any") -> None:
    """It opens its file in C++, where there are no events."""
    opener = getattr(serialization, "_open_zipfile_writer", None)

    def open_and_tell(file: "Any", *arguments: "Any", **options: "Any") -> "Any":
        if isinstance(file, (str, os.PathLike)):
            _on_event("open", (file, "w", os.O_TRUNC))
        return opener(file, *arguments, **options)  # type: ignore[misc]

    serialization._open_zipfile_writer = open_and_tell


when_imported("torch.serialization", __name__, "watch_torch_save")
if hasattr(sys, "addaudithook"):
    sys.addaudithook(_on_event)
