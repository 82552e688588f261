"""The check that travels to a GPU machine, rehearsed on CPUs with nothing else at hand."""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("gpu-check")]

# PyTorch and pytest, and what they cannot do without.
NEEDED = """
    torch torchgen functorch filelock fsspec jinja2 markupsafe mpmath networkx setuptools sympy
    typing_extensions.py pytest _pytest py.py iniconfig packaging pluggy pygments
"""


def bare_python(folder):
    """GPU_CHECK_TORCH names a release to rehearse with. This environment's builds much sooner."""
    if release := os.environ.get("GPU_CHECK_TORCH"):
        return release, Path(os.environ["INSPAN_DEV_CACHE"], f"torch-{release}/bin")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for name in NEEDED.split():
        (packages / name).symlink_to(Path(sysconfig.get_path("purelib"), name))
    for record in Path(sysconfig.get_path("purelib")).glob("pluggy-*.dist-info"):
        (packages / record.name).symlink_to(record)
    return sys.executable, folder / "bin"


def test_the_folder_installs_and_passes_with_no_network_no_conda_and_no_compiler(box):
    torch, programs = bare_python(box.folder / "node")
    flags = {"CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"}
    packing = [ROOT / "dev", "gpu-check", "--pack", box.folder / "packed", "--torch", torch]
    subprocess.run(packing, env=os.environ | flags, check=True)
    pack = (box.folder / "packed").rename(box.folder / "carried here")
    assert sum(file.stat().st_size for file in pack.rglob("*")) <= 45 << 20

    tools = box.folder / "tools"
    tools.mkdir()
    for name in ("sh", "env", "echo", "sleep", "timeout", "unshare", "ip"):
        (tools / name).symlink_to(shutil.which(name, path="/usr/bin:/bin:/usr/sbin:/sbin"))
    node = {"PATH": f"{programs}:{tools}", "HOME": str(box.folder), "SANDBOX": box.marker}

    def run(*words):
        offline = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up; "$@"']
        command = [*offline, "-", pack / "run", *words]
        return subprocess.run(
            command, env=node, cwd=box.folder, capture_output=True, text=True, check=False
        )

    if not Path("/dev/nvidiactl").exists():
        assert "can use no GPU (there is no NVIDIA driver)" in run("first").stderr
    done = run("--cpu", "--out", "results")
    assert done.returncode == 0, done.stdout + done.stderr
    report = (box.folder / "results/gpu-check.md").read_text()
    assert "nothing here is a GPU result" in report
    assert len(re.findall(r"^## \S+: passed", report, re.MULTILINE)) == 9
    readings = list(map(json.loads, box.lines("results/gpu-readings.jsonl")))
    assert len(readings) == 5
    assert all(reading["status"] for reading in readings)
    assert not box.survivors()
