"""Each way to install, from a copy of the checkout that is gone before anything runs."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from inspan._toolchain import fetch
from inspan._training_build import Torch
from PIL import Image

from pictures import save, write_colours
from support import ROOT, Sandbox

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("install")]

TOOLCHAIN = Path(sys.prefix)
OLD_GLIBC = TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64"
OLDEST_VISION = ["python=3.9", "pytorch-cpu=2.0", "torchvision", "numpy<2"]
SEARCH = """
    import inspan
    def objective(trial):
        return (trial.suggest_int("x", 0, 4) - 3) ** 2
    if __name__ == "__main__":
        # One at a time, since the first trials of an objective may repeat each other.
        print(inspan.tune(objective, trials=5, minimize="loss", cpu=True, parallel=1).best.params)
"""


def call(*command, env, status=0, cwd=None):
    """With no deadline, since a compiler may have to run."""
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


class User(Sandbox):
    """Has a virtual environment and the system's programs, and nothing of ours."""

    def __init__(self, folder, *venv_options):
        super().__init__(folder)
        self.venv = folder / "my venv"
        call(sys.executable, "-m", "venv", *venv_options, self.venv, env=self.env)
        for name in ("PYTHONPATH", "CONDA_PREFIX", "LD_LIBRARY_PATH"):
            self.env.pop(name, None)
        self.env["PATH"] = f"{self.venv}/bin:/usr/bin:/bin"

    def python(self, *words, status=0, **variables):
        # With the flags of ./dev build, nearly all comes from the compiler's cache.
        variables["CMAKE_ARGS"] = "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"
        if "INSPAN_DEV_CACHE" in os.environ:
            variables.setdefault("INSPAN_DEV_CACHE", os.environ["INSPAN_DEV_CACHE"])
        return call("python", *words, env=self.env | variables, status=status, cwd=self.folder)

    def searches(self):
        self.write("search.py", SEARCH)
        return self.spawn(["python", "search.py"]).wait().out == "{'x': 3}\n"

    def foreign_libraries(self, program):
        loaded = re.findall(r"=> (.*) \(", call("ldd", self.venv / program, env=self.env))
        outside = [path for path in map(Path, loaded) if not path.is_relative_to(self.venv)]
        return {path.name.partition(".")[0] for path in outside}


def copy_checkout(folder):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = copy_checkout(folder / "source")
    flags = {"CMAKE_ARGS": "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"}
    call(source / "dev", "wheel", env=os.environ | flags)
    (built,) = (source / "dist").iterdir()
    kept = shutil.move(built, folder)
    shutil.rmtree(source)
    return Path(kept)


@pytest.fixture
def user(tmp_path, request):
    sandbox = User(tmp_path, *getattr(request, "param", ()))
    yield sandbox
    sandbox.close()


def test_the_wheel_needs_only_glibc_and_searches_in_a_bare_environment(user, wheel):
    assert wheel.name.endswith("-py3-none-manylinux_2_28_x86_64.whl")
    assert any("licenses/inspan/pcre2/" in name for name in zipfile.ZipFile(wheel).namelist())
    user.python("-m", "pip", "install", "--no-index", wheel)
    assert (user.venv / "bin/inspan").read_bytes().startswith(b"\x7fELF")
    assert user.foreign_libraries("bin/inspan") <= {"libc", "libm", "libdl", "libpthread", "librt"}
    assert str(TOOLCHAIN) not in call(
        shutil.which("readelf"), "-d", user.venv / "bin/inspan", env={}
    )
    assert user.searches()

    error = user.run("train images photos", status=127).err
    assert f"'{user.venv}/bin/python' -m inspan.install_training" in error
    assert "has no PyTorch" in user.python("-m", "inspan.install_training", status=1)
    user.python("-m", "pip", "uninstall", "--yes", "inspan")
    assert not [
        path
        for path in user.venv.rglob("*")
        if "inspan" in str(path.relative_to(user.venv)) and path.is_file()
    ]


LOADING = """
    import sys, {imports}
    images, labels = next(iter(inspan.ImageLoader("photos", 12, 16, "none", dtype=torch.uint8)))
    import PIL.Image
    PIL.Image.open("photos/red/00.jpg").load()
    means = images.float().mean((2, 3))
    print(sys.version_info[1], labels.tolist() == (2 - means.argmax(1)).tolist())
    libraries = {{line.split("/")[-1] for line in open("/proc/self/maps") if "/loader/" in line}}
    assert all(name.startswith("libinspan") for name in libraries) and len(libraries) > 5
"""


@pytest.mark.parametrize("is_oldest", [False, True])
def test_the_wheels_loader_works_beside_other_image_libraries(user, wheel, is_oldest):
    """Also with the oldest Python and PyTorch, which bring other builds of those libraries."""
    home = fetch("oldest-vision", OLDEST_VISION) if is_oldest else TOOLCHAIN
    call(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--prefix",
        user.folder / "site",
        wheel,
        env=user.env,
    )
    loader = user.folder / "site/lib/inspan/loader/libinspan_loader.so"
    own = {file.name.partition(".")[0] for file in loader.parent.glob("libinspan-*")}
    system = {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s"}
    assert user.foreign_libraries(loader) - system == own
    write_colours(user.folder / "photos", 3)
    for number, suffix in enumerate(("bmp", "tif", "jpg")):
        colour = ("blue", "green", "red")[number]
        save(Image.new("RGB", (9, 9), colour), user.folder / f"photos/{colour}/more.{suffix}")
    for imports in (
        "torch, torchvision, inspan",
        "inspan._images.library as l; l.library(); import inspan, torch",
    ):
        user.write("load.py", LOADING.format(imports=imports))
        job = user.spawn(
            [home / "bin/python", "load.py"],
            env={"PYTHONPATH": str(next(user.folder.glob("site/lib/python*/*")))},
        )
        assert job.wait().out == f"{9 if is_oldest else 12} True\n"


def test_the_wheel_searches_on_glibc_2_28(user, wheel):
    user.python("-m", "pip", "install", "--no-index", wheel)
    # Every program of the system then fails to start, so the trial is one of conda's.
    script = """
        mount --bind "$0" "$(dirname "$(realpath /lib64/ld-linux-x86-64.so.2)")" &&
        LD_LIBRARY_PATH=$0 exec "$@"
    """
    trial = "import os, sys; print(sys.argv[1], os.confstr('CS_GNU_LIBC_VERSION'))"
    search = ["inspan", "tune", "--cpu", "-n", "2", "--json", "--minimize", "x", sys.executable]
    old = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, OLD_GLIBC]
    job = user.spawn([*old, *search, "-c", trial, "x=int(1,2)"])
    best = json.loads(job.wait().out)["best"]
    assert (user.folder / best["folder"] / "rank0.log").read_text() == "x=1 glibc 2.28\n"


def test_pip_installs_from_git_and_names_a_missing_prerequisite(user):
    source = copy_checkout(user.folder / "source")
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init", "add .", "commit -m all"):
        call(*git, *step.split(), env=user.env)
    install = ["-m", "pip", "install", f"git+file://{source}"]
    (user.venv / "bin/git").symlink_to(shutil.which("git"))
    without = {"PATH": f"{user.venv}/bin", "MAMBA_EXE": "", "CONDA_EXE": ""}
    error = user.python(*install, status=1, INSPAN_DEV_CACHE=str(user.folder / "new"), **without)
    assert "needs micromamba, mamba or conda" in error
    user.python(*install)
    shutil.rmtree(source)
    assert user.searches()


@pytest.mark.parametrize("user", [["--system-site-packages"]], indirect=True)
def test_the_training_half_installs_against_the_environments_pytorch(user, wheel):
    user.python("-m", "pip", "install", "--no-index", wheel)
    user.python("-m", "inspan.install_training")
    write_colours(user.folder / "photos", 6)
    options = "--cpu -n 2 --maximize val_accuracy --json inspan train images photos --model cnn"
    study = user.json(f"tune {options} --size 16 --epochs 1 --lr loguniform(1e-3,1e-2)")
    assert [trial["state"] for trial in study["trials"]] == ["COMPLETE"] * 2
    assert not {"libjpeg", "libstdc++"} & user.foreign_libraries("bin/inspan-train")

    # Two hosts, as mpirun describes them. This build has no MPI.
    rank = "OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_RANK={} inspan-train images photos --model cnn"
    ranks = [f"{rank.format(n)} --size 16 --epochs 1 --out two" for n in range(2)]
    assert "mpirun -x MASTER_ADDR=" in user.spawn(["sh", "-c", ranks[0]]).wait(1).err
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    script = f"{ip} link set lo up; {ranks[1]} & {ranks[0]} && wait $!"
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", script]
    assert "2 ranks on CPUs" in user.spawn(isolated, env={"MASTER_ADDR": "127.0.0.1"}).wait().err

    # What another release of PyTorch looks like: it says so, or it lacks what was linked against.
    version = user.write("v.c", "long aoti_torch_abi_version() { return 0x0263L << 48; }")
    for soname, cause in (("v.so", "but 2.99.0 is loaded"), ("libc10.so", "undefined symbol")):
        options = ["-shared", f"-Wl,-soname,{soname}", "-o", user.folder / "v.so"]
        call(shutil.which("gcc"), version, *options, env=os.environ)
        error = user.run("train images photos", status=125, env={"LD_PRELOAD": "./v.so"}).err
        assert cause in error
        assert "-m inspan.install_training" in error

    user.python("-m", "pip", "uninstall", "--yes", "inspan-training")
    user.run("train images photos", status=127)
    assert user.searches()


@pytest.mark.parametrize("user", [["--system-site-packages"]], indirect=True)
def test_the_training_half_is_built_in_one_place_and_installed_in_another(user, wheel):
    user.python("-m", "pip", "install", "--no-index", wheel)
    user.python("-m", "inspan.install_training", "--output", "t.zip")
    user.run("train images photos", status=127)

    # The other machine has the same PyTorch in another folder, and nothing to build with.
    (packages,) = user.venv.glob("lib/python*/site-packages")
    real = Torch.of(sys.executable)
    (packages / "torch/lib").mkdir(parents=True)
    (packages / "torch/__init__.py").touch()
    for library in (real.home / "lib").glob("*.so*"):
        (packages / "torch/lib" / library.name).symlink_to(library)
    (packages / "torch/lib/libtorch_cpu.so").unlink()
    shutil.copy(real.home / "lib/libtorch_cpu.so", packages / "torch/lib")
    install = ("-m", "inspan.install_training", "--from")
    bare = {"INSPAN_DEV_CACHE": str(user.folder / "none"), "PATH": f"{user.venv}/bin"}
    (packages / "torch/version.py").write_text("__version__ = '2.9.1'; cuda = '12.8'")
    error = user.python(*install, "t.zip", status=1, **bare)
    assert f"built for {real}, and this Python has PyTorch 2.9.1 (CUDA 12.8)" in error
    shutil.copy(real.folder / "version.py", packages / "torch")
    (user.folder / "cut.zip").write_bytes((user.folder / "t.zip").read_bytes()[:-999])
    assert "not a whole archive" in user.python(*install, "cut.zip", status=1, **bare)
    user.python(*install, "t.zip", **bare)

    assert "libtorch_cpu" not in user.foreign_libraries("bin/inspan-train")
    config = (user.venv / "lib/cmake/inspan/inspanConfig.cmake").read_text()
    assert (f"{packages}/torch/include" in config, str(real.home) in config) == (True, False)
    write_colours(user.folder / "photos", 6)
    user.run("train images photos --cpu --model cnn --size 16 --epochs 1 --out model")
    user.python("-m", "pip", "uninstall", "--yes", "inspan-training")
    user.run("train images photos", status=127)


def test_a_pytorch_that_is_too_old_is_refused_before_anything_compiles(user, wheel):
    user.python("-m", "pip", "install", "--no-index", wheel)
    (packages,) = user.venv.glob("lib/python*/site-packages")
    files = {
        "__init__.py": "",
        "version.py": "__version__ = '2.1.0+cpu'",
        "lib/libtorch_cpu.so": "",
        "include/torch/csrc/api/include/torch/version.h": (
            "#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 1\n"
        ),
    }
    for name, text in files.items():
        (packages / "torch" / name).parent.mkdir(parents=True, exist_ok=True)
        (packages / "torch" / name).write_text(text)
    error = " ".join(user.python("-m", "inspan.install_training", status=1).split())
    assert re.search(r"needs PyTorch 2.\d+ or later .* is 2.1\.", error)
