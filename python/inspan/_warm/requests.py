"""What the launcher and the keeper send in place of starting a program; see job/warm_start.h."""

from __future__ import annotations

import fcntl
import os
import socket
from typing import NamedTuple


class Request(NamedTuple):
    program: str
    arguments: list[str]
    environment: dict[str, str]
    descriptors: dict[int, int]  # the number that each must get, to the one that it has

    def install_descriptors(self, kept: list[int]) -> list[int]:
        """Move each to its number, and `kept` out of their way. Returns where those are now."""
        above = max(self.descriptors, default=2) + 1
        moved = [
            fcntl.fcntl(fd, fcntl.F_DUPFD, above) for fd in [*self.descriptors.values(), *kept]
        ]
        for fd in [*self.descriptors.values(), *kept]:
            os.close(fd)
        for number in self.descriptors:
            os.dup2(fd := moved.pop(0), number)
            os.close(fd)
        return moved


def receive(sender: socket.socket) -> Request | None:
    """None once the sender has gone."""
    header, fds, _, _ = socket.recv_fds(sender, 4096, 253)
    if not fds:
        return None
    count, *numbers = map(int, header.split())
    with os.fdopen(fds[0], "rb") as file:
        program, *words = map(os.fsdecode, file.read().split(b"\0")[:-1])
    environment = dict(variable.split("=", 1) for variable in words[count:])
    return Request(program, words[:count], environment, dict(zip(numbers, fds[1:])))
