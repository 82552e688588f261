"""Runs the inspan program for `inspan.tune`, and passes on its progress."""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from typing import Any

from inspan._arguments import SearchError, find_program, flags


class Messages:
    """They go through `sys.stderr`, which in a notebook is the cell's output."""

    def __init__(self) -> None:
        self._last = ""

    def show(self, text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
        self._last = (self._last + text)[-100_000:]

    def as_error(self, status: Any) -> SearchError:
        message = re.search(r"^error: (.*)", self._last, re.MULTILINE | re.DOTALL)
        return SearchError(
            message[1].strip() if message else f"the search was stopped (status {status})"
        )


def run_program(options: Mapping[str, Any], target: list[str]) -> str:
    """Returns its output."""
    command = [find_program(), "tune", *flags(options), "--", *target]
    messages = Messages()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE, errors="replace")
        with process:
            try:
                for line in process.stderr or ():
                    messages.show(line)
            except BaseException:
                # Ctrl-C has reached the search too, and a second request would kill its trials.
                try:
                    process.wait(15)
                except subprocess.TimeoutExpired:
                    process.terminate()
                    process.wait()
                raise
        if process.returncode != 0:
            raise messages.as_error(process.returncode)
        output.seek(0)
        return output.read()
