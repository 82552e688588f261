"""`inspan.tune` for a function that no file gives by name: a cell's, a lambda or a closure."""

from __future__ import annotations

import codecs
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from inspan._arguments import SearchError
from inspan._calling import as_result
from inspan._program import Messages, run_program
from inspan._scripts import inherited
from inspan._scripts.script import Role, current
from inspan._scripts.search import Search
from inspan._trial import call_objective

_LOADER = """import pathlib, pickle, sys
sys.path[:0] = {path!r}
{name} = pickle.loads(pathlib.Path(__file__).with_suffix(".pickle").read_bytes())
"""


class FunctionSearch(Search):
    """`target` is such a function, or the words of any other target."""

    tool = "function"
    is_reproducible = False
    remedy = "return them, or write a file"

    def __init__(self, target: Callable[..., Any] | list[str], options: dict[str, Any]) -> None:
        super().__init__(target)
        self._target, self.options = target, options
        self._messages = Messages()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.output = ""

    def command_options(self) -> dict[str, Any]:
        return super().command_options() | {"json": True}

    def host(self, number: int) -> None:
        if not callable(self._target):
            self.output = run_program(self.command_options(), self._target)
            return
        # Nothing tells whether such a function, or what it refers to, is still the same.
        self.options["new"] = not self.command_options().get("study") or self.options.get("new")
        obstacle = inherited.why_no_fork()
        if obstacle and current.role is not Role.HOST:
            self._run_pickled(obstacle)
        else:
            self._run_forked(number)

    def _run_pickled(self, obstacle: str) -> None:
        try:
            pickled = __import__("cloudpickle").dumps(self._target)
        except Exception as error:
            raise SearchError(
                f"{obstacle}, so trials cannot be forks of this process, and cloudpickle cannot "
                f"send them the function: {error}; restart Python, and search before that"
            ) from error
        with tempfile.TemporaryDirectory(prefix="inspan-") as folder:
            file = Path(folder, "function.py")
            file.write_text(_LOADER.format(path=sys.path, name="function"), encoding="utf-8")
            file.with_suffix(".pickle").write_bytes(pickled)
            options = self.command_options()
            options["resume"] = not options["new"]
            self.output = run_program(options, [f"{file}:function"])

    def _run_forked(self, number: int) -> None:
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as output,
            tempfile.TemporaryFile() as log,
        ):
            self.streams, self._log, self._read = {1: output.fileno(), 2: log.fileno()}, log, 0
            try:
                super().host(number)
            except SystemExit as request:
                raise self._messages.as_error(request.code) from None
            if current.has_failed:
                current.has_failed = False
                raise self._messages.as_error(1)
            output.seek(0)
            self.output = output.read()

    def relay(self) -> None:
        while more := os.pread(self._log.fileno(), 1 << 16, self._read):
            self._read += len(more)
            self._messages.show(self._decoder.decode(more))

    def result(self) -> Any:
        return self.output

    def recall(self, result: Any) -> None:
        self.output = result

    def run_trial(self, values: dict[str, Any]) -> Any:
        assert callable(self._target)
        if self.options.get("param") or self.options.get("space"):
            return as_result(self._target(values))
        return call_objective(self._target, values, False)
