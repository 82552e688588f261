"""A trial's calls to the script that hosts its search."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pickle
import socket
import struct
import threading
from multiprocessing.connection import Connection
from typing import Any

from inspan import _channel
from inspan._scripts import pickling
from inspan._scripts.script import SEARCH_VARIABLE, trial_number


def _is_own_user(line: socket.socket) -> bool:
    """Anybody can reach an abstract socket, and a pickle can run code."""
    credentials = line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


class Server:
    def __init__(self) -> None:
        self.address = f"inspan-script-{os.urandom(16).hex()}"
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind("\0" + self.address)
        self.listener.listen(socket.SOMAXCONN)
        self.clients: list[Connection] = []

    def close(self) -> None:
        self.listener.close()
        for client in self.clients:
            client.close()

    def serve(self, ready: list[Any], search: Any) -> None:
        for client in [each for each in self.clients if each in ready]:
            try:
                client.send_bytes(self._answer(client.recv_bytes(), search))
            except (EOFError, OSError):
                self.clients.remove(client)
                client.close()
        if self.listener in ready:
            with self.listener.accept()[0] as line:
                line.setblocking(True)
                if _is_own_user(line):
                    self.clients.append(Connection(line.detach()))

    @staticmethod
    def _answer(request: bytes, search: Any) -> bytes:
        try:
            name, *arguments = pickle.loads(request)
            return pickling.dumps((getattr(search, "on_" + name)(*arguments), None))
        except Exception as error:
            return pickling.dumps((None, pickling.pack_error(error)))


def _address() -> str | None:
    address: str | None = json.loads(os.environ.get(SEARCH_VARIABLE, "{}")).get("link")
    return address


@functools.cache
def _connection(_pid: int) -> tuple[Connection, threading.Lock]:
    with socket.socket(socket.AF_UNIX) as line:
        line.setblocking(True)
        line.connect(f"\0{_address()}")
        if not _is_own_user(line):
            raise ConnectionError("the script that hosts this search has gone")
        return Connection(line.detach()), threading.Lock()


def is_hosted() -> bool:
    """Not in a check, a reproduction, or a good trial's rerun that only tests a device."""
    return bool(_address()) and _channel.is_in_search() and not _channel.ask("about")["is_control"]


def call(name: str, *arguments: Any) -> Any:
    request = pickling.dumps((name, trial_number(), *arguments))
    connection, lock = _connection(os.getpid())
    with lock:
        connection.send_bytes(request)
        value, error = connection.recv()
    if error:
        raise pickling.unpack_error(*error)
    return value


def send_failure(error: BaseException) -> None:
    with contextlib.suppress(EOFError, OSError):
        call("failure", *pickling.pack_error(error))
