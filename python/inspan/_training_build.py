"""Compiles the training half against one installation of PyTorch."""

from __future__ import annotations

import os
import re
import runpy
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan._toolchain import BuildError, build_environment, fetch, toolchain

# What the compiler takes for one file of LibTorch's templates.
BYTES_A_JOB = 3e9


@dataclass(frozen=True)
class Torch:
    folder: Path
    version: str
    cuda: str | None

    @classmethod
    def of(cls, python: str | Path) -> Torch:
        """The PyTorch that this Python would import. Importing it would take seconds."""
        find = "import importlib.util as u; s = u.find_spec('torch'); print(s and s.origin or '')"
        origin = subprocess.check_output([python, "-c", find], text=True).strip()
        if not origin:
            raise BuildError(f"{python} has no PyTorch; install it first: pip install torch")
        built = runpy.run_path(str(Path(origin).with_name("version.py")))
        return cls(Path(origin).parent, built["__version__"].partition("+")[0], built.get("cuda"))

    @property
    def home(self) -> Path:
        """The folder with lib/ and include/. conda's package only links to those."""
        return (self.folder / "lib/libtorch_cpu.so").resolve().parents[1]

    def __str__(self) -> str:
        return f"PyTorch {self.version} ({f'CUDA {self.cuda}' if self.cuda else 'CPUs only'})"


def cuda_headers(version: str) -> Path:
    """PyTorch's headers include some that its own packages do not bring."""
    packages = [f"cuda-version={version}", "cuda-crt-dev_linux-64", "cuda-cccl_linux-64"]
    return fetch("cuda-headers", packages) / "targets/x86_64-linux"


def _jobs() -> int:
    free = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    fitting = int(int(free[1]) * 1024 / BYTES_A_JOB) if free else 1
    return max(min(len(os.sched_getaffinity(0)), fitting), 1)


def build(
    source: Path,
    torch: Torch,
    prefix: Path,
    options: Sequence[str] = (),
    more_targets: Sequence[str] = (),
) -> list[str]:
    """Install into `prefix`, and return the installed files. `options` are for CMake."""
    environment = build_environment(toolchain(source))
    if torch.cuda:
        environment["CUDA_HOME"] = str(cuda_headers(torch.cuda))
    choices = ["-DINSPAN_BUILD_PROGRAM=OFF", "-DINSPAN_BUILD_LOADER=OFF"]
    choices += ["-DINSPAN_BUILD_TRAINING=ON", *options]
    choices += [f"-DINSPAN_LIBTORCH={torch.folder}", *shlex.split(os.getenv("CMAKE_ARGS", ""))]
    folder = str(source / "build/training")
    fresh = ["--fresh", "--preset", "installed", "-B", folder, "--log-level", "WARNING"]
    targets = ["--target", "inspan-train", *more_targets]
    steps = {
        "configuring": [*fresh, *choices],
        "compiling": ["--build", folder, "--parallel", str(_jobs()), *targets],
        "installing": ["--install", folder, "--prefix", str(prefix)],
    }
    for step, arguments in steps.items():
        shown = subprocess.DEVNULL if step == "installing" else 2
        if subprocess.call(["cmake", *arguments], cwd=source, env=environment, stdout=shown) != 0:
            raise BuildError(f"{step} failed, for the reason above")
    return Path(folder, "install_manifest.txt").read_text().splitlines()
