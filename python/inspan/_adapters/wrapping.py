from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

from inspan import _channel


def listen(owner: Any, name: str, listener: Callable[..., None]) -> None:
    """After each call of `owner.name` on a trial's rank 0, give `listener` the call's arguments.

    It gets as many as it takes, in the order in which the function declares them. The script sees
    the function's own result or error, and never one of the listener's.
    """
    function = getattr(owner, name)
    signature = inspect.signature(function)
    count = len(inspect.signature(listener).parameters)

    @functools.wraps(function)
    def call_and_tell(*arguments: Any, **options: Any) -> Any:
        result = function(*arguments, **options)
        with contextlib.suppress(Exception):
            if _channel.is_in_search() and _channel.rank() == 0:
                call = signature.bind(*arguments, **options)
                call.apply_defaults()
                listener(*list(call.arguments.values())[:count])
        return result

    setattr(owner, name, call_and_tell)
