"""Build `inspan train` and the C++ library against this Python's PyTorch, and install them."""

from __future__ import annotations

import argparse
import csv
import importlib.metadata
import importlib.util
import os
import re
import runpy
import shlex
import shutil
import site
import subprocess
import sys
import tempfile
from pathlib import Path

from inspan._toolchain import BuildError, build_environment, fetch, toolchain

PACKAGE = Path(__file__).resolve().parent
SOURCE = PACKAGE / "_source"
# What the compiler takes for one file of LibTorch's templates.
BYTES_A_JOB = 3e9


def _torch_folder() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        raise BuildError(f"{sys.executable} has no PyTorch; install it first: pip install torch")
    return Path(spec.origin).parent


def _cuda_headers(version: str) -> Path:
    """PyTorch's headers include some that its own packages do not bring."""
    packages = [f"cuda-version={version}", "cuda-crt-dev_linux-64", "cuda-cccl_linux-64"]
    return fetch("cuda-headers", packages) / "targets/x86_64-linux"


def _jobs() -> int:
    free = re.search(r"MemAvailable: +(\d+)", Path("/proc/meminfo").read_text())
    fitting = int(int(free[1]) * 1024 / BYTES_A_JOB) if free else 1
    return max(min(len(os.sched_getaffinity(0)), fitting), 1)


def _build(source: Path, torch: Path, cuda: str | None, prefix: Path) -> list[str]:
    """Returns the files that it has installed."""
    environment = build_environment(toolchain(source), source)
    if cuda:
        environment["CUDA_HOME"] = str(_cuda_headers(cuda))
    halves = ["-DINSPAN_BUILD_PROGRAM=OFF", "-DINSPAN_BUILD_TRAINING=ON"]
    choices = [*halves, f"-DINSPAN_LIBTORCH={torch}", *shlex.split(os.getenv("CMAKE_ARGS", ""))]
    folder = source / "build/installed"
    steps = {
        "configuring": ["--preset", "installed", "--log-level", "WARNING", *choices],
        "compiling": ["--build", str(folder), "--parallel", str(_jobs())],
        "installing": ["--install", str(folder), "--prefix", str(prefix)],
    }
    for step, arguments in steps.items():
        if subprocess.call(["cmake", *arguments], cwd=source, env=environment, stdout=2) != 0:
            raise BuildError(f"{step} failed, for the reason above")
    return (folder / "install_manifest.txt").read_text().splitlines()


def _register(files: list[str], torch_version: str) -> None:
    """So that pip can uninstall the files, and warns when PyTorch or Inspan changes under them."""
    version = importlib.metadata.version("inspan")
    for old in PACKAGE.parent.glob("inspan_training-*.dist-info"):
        shutil.rmtree(old)
    folder = PACKAGE.parent / f"inspan_training-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: inspan-training\nVersion: {version}\n"
        f"Requires-Dist: inspan=={version}\nRequires-Dist: torch=={torch_version}\n"
    )
    with (folder / "RECORD").open("w", newline="") as record:
        paths = [*files, str(folder / "METADATA"), str(folder / "RECORD")]
        csv.writer(record).writerows([os.path.relpath(p, PACKAGE.parent), "", ""] for p in paths)


def _install() -> None:
    if not SOURCE.is_dir():
        raise BuildError(
            "this copy of Inspan was not installed by pip; in a checkout, ./dev build makes "
            "inspan-train"
        )
    is_users = PACKAGE.parent == Path(site.getusersitepackages()).resolve()
    prefix = Path(site.getuserbase() if is_users else sys.prefix)
    if not os.access(prefix / "bin", os.W_OK):
        raise BuildError(f"cannot write to {prefix}; install Inspan in an environment of your own")
    torch = _torch_folder()
    # Importing PyTorch itself takes seconds.
    built = runpy.run_path(str(torch / "version.py"))
    version, cuda = built["__version__"].partition("+")[0], built.get("cuda")
    kind = f"CUDA {cuda}" if cuda else "CPUs only"
    print(f"Building for PyTorch {version} ({kind}), which takes minutes", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
        source = shutil.copytree(SOURCE, Path(scratch, "source"))
        _register(_build(Path(source), torch, cuda, prefix), version)
    print(f"Installed in {prefix}. Try: inspan train images --help", file=sys.stderr)


def main() -> int:
    argparse.ArgumentParser(
        prog="python -m inspan.install_training",
        description=__doc__,
        epilog="Run it again after changing PyTorch or Inspan. "
        "To undo it: pip uninstall inspan-training",
    ).parse_args()
    try:
        _install()
    except (BuildError, OSError) as error:
        print("error: " + str(error).replace("\n", "\n       "), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
