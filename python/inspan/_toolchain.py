"""The compiler and libraries that build Inspan. They come from conda-forge, and need no root."""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

MICROMAMBA = "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
# They would point the compiler at the libraries of another environment.
FOREIGN_FLAGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH")


class BuildError(Exception):
    pass


def _cache() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("INSPAN_DEV_CACHE") or Path(caches, "inspan"))


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _installer() -> str:
    names = ["micromamba", "mamba", "conda", os.getenv("MAMBA_EXE"), os.getenv("CONDA_EXE")]
    for name in names:
        if name and (found := shutil.which(name)):
            return found
    raise BuildError(
        "building Inspan needs micromamba, mamba or conda to fetch its compiler, and none is on "
        f"PATH\nmicromamba is one file and needs no root: {MICROMAMBA}"
    )


def fetch(name: str, packages: Sequence[str]) -> Path:
    """The folder of an environment with those packages, which is created once."""
    prefix = _cache() / f"{name}-{_short_hash(' '.join(packages).encode())}"
    if (prefix / ".complete").exists():
        return prefix
    installer = _installer()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / ".complete").exists():
            return prefix
        print(f"Fetching the {name} into {prefix} (once)", file=sys.stderr, flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        command = [installer, "create", *options, "--prefix", str(prefix), *packages]
        environment = {"MAMBA_ROOT_PREFIX": str(_cache() / "mamba"), **os.environ}
        if subprocess.call(command, env=environment, stdin=subprocess.DEVNULL, stdout=2) != 0:
            raise BuildError(f"{installer} could not fetch the {name}; its own message is above")
        (prefix / ".complete").touch()
    return prefix


def toolchain(source: Path) -> Path:
    """That of ./dev where it exists, and else the part of it that comes before the tests' needs."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise BuildError(f"Inspan needs Linux on x86-64, not {platform.platform()}")
    listed = (source / "environment.yml").read_bytes()
    whole = _cache() / f"env-{_short_hash(listed)}"
    if (whole / ".complete").exists():
        return whole
    needed = listed.decode().partition("dependencies:")[2].partition("# Tests")[0]
    return fetch("toolchain", re.findall(r"^ *- (\S+)", needed, re.MULTILINE))


def build_environment(prefix: Path, source: Path) -> dict[str, str]:
    """What the "installed" preset of CMake runs in. It shares the compiler cache of ./dev."""
    inherited = {name: value for name, value in os.environ.items() if name not in FOREIGN_FLAGS}
    return inherited | {
        "PATH": f"{prefix / 'bin'}:{os.environ.get('PATH', os.defpath)}",
        "CONDA_PREFIX": str(prefix),
        "CCACHE_DIR": str(_cache() / "ccache"),
        "CCACHE_BASEDIR": str(source),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    }
