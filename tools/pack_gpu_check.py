"""Build the folder that checks Inspan on a machine with GPUs. ./dev gpu-check starts this.

usage: pack_gpu_check.py FOLDER PYTHON

The training half is built against the PyTorch of PYTHON.
"""

import fcntl
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from inspan._toolchain import BuildError
from inspan._training_archive import write_archive
from inspan._training_build import Torch

ROOT = Path(__file__).resolve().parents[1]
MOST_BYTES = 45 << 20
# The machine has PyTorch and pytest, and perhaps not even pip.
WHEELS = ["pip==26.*", "pillow==12.*", "psutil==7.*"]
# They keep their places, so that their imports work as they do here.
FILES = [
    "tests/gpu/**/*.py",
    "tests/system/gpus.py",
    "tests/system/support.py",
    "benchmarks/**/__init__.py",
    "benchmarks/report.py",
    "benchmarks/training/ranks.py",
    *(f"benchmarks/recipes/{name}.py" for name in ("beside_python", "made_up", "twin_*")),
    "LICENSE",
]


def pip(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *words], check=True, stdout=2)


def fill(folder: Path, torch: Torch, python_version: str) -> None:
    wheels = folder / "wheels"
    pip("wheel", "--no-deps", "--wheel-dir", wheels, ROOT)
    version = next(wheels.iterdir()).name.split("-")[1]
    target = ["--python-version", python_version, "--platform", "manylinux_2_28_x86_64"]
    pip("download", "--no-deps", "--only-binary", ":all:", *target, "--dest", wheels, *WHEELS)
    with (ROOT / "build/training.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tests = ["-DINSPAN_BUILD_TESTS=ON"]
        write_archive(folder / "training.zip", ROOT, torch, version, tests, ["training_tests"])
    for file in (file for pattern in FILES for file in ROOT.glob(pattern)):
        copy = folder / file.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    shutil.copy(ROOT / "tools/run_gpu_check.py", folder / "run")
    (folder / "pack.json").write_text(json.dumps({"python": python_version}))


def pack(folder: Path, python: str) -> None:
    if folder.exists() and any(folder.iterdir()) and not (folder / "pack.json").exists():
        raise BuildError(f"{folder} has other files in it; name a new folder")
    torch = Torch.of(python)
    ask = "import sys; print(*sys.version_info[:2], sep='.')"
    python_version = subprocess.check_output([python, "-c", ask], text=True).strip()
    print(f"Packing for Python {python_version} and {torch}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".inspan-", dir=folder.parent) as scratch:
        draft = Path(scratch, "pack")
        fill(draft, torch, python_version)
        size = sum(file.stat().st_size for file in draft.rglob("*") if file.is_file())
        if size > MOST_BYTES:
            raise BuildError(f"the folder would have {size >> 20} MiB, and the limit is 45")
        # Reports of earlier runs stay.
        shutil.rmtree(folder / "wheels", ignore_errors=True)
        shutil.copytree(draft, folder, dirs_exist_ok=True)
    print(
        f"{folder} has {size / 2**20:.1f} MiB. On the GPU machine: {folder.name}/run",
        file=sys.stderr,
    )


if __name__ == "__main__":
    try:
        pack(Path(sys.argv[1]).resolve(), sys.argv[2])
    except (BuildError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
