"""The compiler and libraries that build Inspan. They come from conda-forge, and need no root."""

from __future__ import annotations

import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path


class BuildError(Exception):
    pass


def _ask(action: str, *words: str) -> Path:
    script = Path(__file__).with_name("_environment.sh")
    # Its own tools are the system's, whatever PATH is.
    variables = os.environ | {"PATH": f"{os.environ.get('PATH', '')}:{os.defpath}"}
    done = subprocess.run(
        ["bash", script, action, *words], env=variables, stdout=subprocess.PIPE, check=False
    )
    if done.returncode != 0:
        raise BuildError(f"the {words[0]} could not be fetched, for the reason above")
    return Path(os.fsdecode(done.stdout.rstrip(b"\n")))


def fetch(name: str, packages: Sequence[str]) -> Path:
    """The folder of an environment with those packages, which is created once."""
    return _ask("create", name, *packages)


def toolchain(source: Path) -> Path:
    """The environment of ./dev where it exists, and else one with only what the build needs."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise BuildError(f"Inspan needs Linux on x86-64, not {platform.platform()}")
    needed = f"@{source / 'cmake/toolchain.txt'}"
    whole = _ask("path", "environment", needed, f"@{source / 'tools/development.txt'}")
    return whole if (whole / ".complete").exists() else fetch("toolchain", [needed])


def build_environment(prefix: Path) -> dict[str, str]:
    """What CMake's presets run in. They have the settings of the compiler and of ccache."""
    return os.environ | {
        "PATH": f"{prefix / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        "CONDA_PREFIX": str(prefix),
        "INSPAN_DEV_CACHE": str(_ask("cache")),
    }
