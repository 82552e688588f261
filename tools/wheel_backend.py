"""What pip builds the wheel with: scikit-build-core, inside Inspan's own toolchain."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path
from typing import Any

from inspan._toolchain import BuildError, build_environment, toolchain
from scikit_build_core import build
from scikit_build_core.build import build_sdist

__all__ = ["build_sdist", "build_wheel"]

ROOT = Path(__file__).resolve().parents[1]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    try:
        environment = build_environment(toolchain(ROOT))
    except (BuildError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    os.environ.clear()
    # The toolchain's sysroot is that of glibc 2.28, and the wheel carries every other library.
    os.environ.update(environment, _PYTHON_HOST_PLATFORM="manylinux_2_28_x86_64")
    (ROOT / "build").mkdir(exist_ok=True)
    with (ROOT / "build/installed.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return str(build.build_wheel(wheel_directory, config_settings, metadata_directory))
