"""This process's line to the search that runs it: lines of JSON, some of which it answers."""

from __future__ import annotations

import contextlib
import json
import math
import numbers
import os
import re
import socket
import sys
import threading
from collections.abc import Iterator, Mapping
from typing import Any

# A signal's handler may log while its thread is in the middle of a request.
_lock = threading.RLock()
_connection: socket.socket | None = None


def _forget_connection() -> None:
    global _lock, _connection
    _lock, _connection = threading.RLock(), None


os.register_at_fork(after_in_child=_forget_connection)


def is_in_search() -> bool:
    return bool(os.environ.get("INSPAN_TRIAL_SOCKET"))


def rank() -> int:
    """Ranks that a script spawns itself have no variable that says so."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return int(distributed.get_rank())
    given = map(os.environ.get, ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "LOCAL_RANK"))
    return int(next(filter(None, given), 0))


def plain(value: Any) -> Any:
    """As JSON can carry it. Tensors and arrays become numbers and lists, and the rest text."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if not isinstance(value, str):
        # Without its address, which differs in each trial.
        value = getattr(value, "__qualname__", None) or re.sub(" at 0x[0-9a-f]+", "", repr(value))
    return value.encode(errors="replace").decode()


@contextlib.contextmanager
def _sent(request: str, fields: dict[str, Any]) -> Iterator[socket.socket]:
    global _connection
    line = json.dumps({"request": request, "rank": rank(), **plain(fields)}) + "\n"
    with _lock:
        # Taken out meanwhile, so that after an interruption nobody reads this request's answer.
        connection, _connection = _connection, None
        if connection is None:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(None)
            connection.connect("\0" + os.environ["INSPAN_TRIAL_SOCKET"])
        connection.sendall(line.encode(), socket.MSG_NOSIGNAL)
        yield connection
        _connection = connection


def tell(request: str, **fields: Any) -> None:
    """For the requests that get no answer."""
    with _sent(request, fields):
        pass


def ask(request: str, **fields: Any) -> Any:
    with _sent(request, fields) as connection, connection.makefile("rb") as answers:
        text = answers.readline()
        if not text:
            raise ConnectionError("the search that runs this trial does not answer")
    answer = json.loads(text)
    if "error" in answer:
        raise ValueError(answer["error"])
    return answer["value"]
