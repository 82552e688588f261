"""The program of the last release, built once from this repository's history."""

import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

COMMIT = "1d8dc81"
ROOT = Path(__file__).parents[1]


class MissingReleaseError(Exception):
    pass


def build(source: Path, program: Path) -> None:
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode != 0:
        raise MissingReleaseError(f"this clone lacks the last release, commit {COMMIT}")
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    prefix = os.environ["CONDA_PREFIX"]
    settings = [f"-DCMAKE_CXX_COMPILER={prefix}/bin/g++", f"-DCMAKE_PREFIX_PATH={prefix}"]
    # Unoptimised, which builds in half the time.
    for command in (
        ["cmake", "-G", "Ninja", "-B", "build", *settings],
        ["cmake", "--build", "build", "--target", "inspan", "--parallel", "2"],
    ):
        subprocess.run(command, cwd=source, stdout=subprocess.DEVNULL, check=True)
    shutil.copy(source / "build/bin/inspan", program.with_suffix(".new"))
    program.with_suffix(".new").replace(program)


def last_release() -> Path:
    folder = Path(f"{os.environ['CONDA_PREFIX']}-release-{COMMIT}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "inspan").exists():
            with tempfile.TemporaryDirectory() as source:
                build(Path(source), folder / "inspan")
    return folder / "inspan"
