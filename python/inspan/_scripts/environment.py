"""Keeps a script from changing the variables that hold it to its lease and its ranks."""

from __future__ import annotations

import os
from typing import Any

from inspan import _channel

DEVICES = "CUDA_VISIBLE_DEVICES"
# Scripts that were written for mpirun copy its variables into PyTorch's.
_MPI_NAMES = {
    "OMPI_COMM_WORLD_RANK": "RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK": "LOCAL_RANK",
    "OMPI_COMM_WORLD_SIZE": "WORLD_SIZE",
}
RANK_VARIABLES = {*_MPI_NAMES, *_MPI_NAMES.values()}
RANK_VARIABLES |= {"LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}
_fixed: dict[str, str] = {}  # each name, with the warning for a change


class _Environment(os._Environ):  # type: ignore[type-arg]
    def __setitem__(self, name: str, value: Any) -> None:
        hides_gpus = name == DEVICES and value in ("", "-1")
        if name not in _fixed or hides_gpus:
            super().__setitem__(name, value)
        elif _fixed[name] and value != self.get(name) and _channel.is_in_search():
            _channel.tell("warning", text=_fixed[name])


def _fix(warnings: dict[str, str]) -> None:
    _fixed.update(warnings)
    os.environ.__class__ = _Environment


def fix_devices(is_quiet: bool = False) -> None:
    warning = (
        f"the trial's change of {DEVICES} is ignored, since it has to stay on its leased GPUs, "
        "numbered from cuda:0; a list or queue of GPU numbers can go"
    )
    _fix({DEVICES: "" if is_quiet else warning})


def fix_ranks() -> None:
    if "RANK" in os.environ:
        os.environ.update({name: os.environ[own] for name, own in _MPI_NAMES.items()})
        _fix(dict.fromkeys(RANK_VARIABLES, ""))
