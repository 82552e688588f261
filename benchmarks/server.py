"""A shared server in a temporary folder: stand-in GPUs, and users who can all run Inspan."""

import contextlib
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class User:
    uid: int
    umask: int


# The kernel needs no account for an id.
USERS = (User(61001, 0o077), User(61002, 0o022), User(61003, 0o002))


@dataclass(frozen=True)
class Server:
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin",
            "LD_LIBRARY_PATH": str(self.folder / "lib"),
            "NVML_STANDIN": str(self.folder / "gpus.json"),
            "INSPAN_LEASE_DIR": str(self.folder / "leases"),
            "XDG_STATE_HOME": "",
            "HOME": str(self.folder),
            # A kill in the midst of LeakSanitizer's check at exit leaves a process spinning.
            "ASAN_OPTIONS": "detect_leaks=0",
        }

    def home(self, user: User) -> Path:
        return self.folder / f"home{user.uid}"

    def processes(self) -> list[psutil.Process]:
        """Those that were started with its environment."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("NVML_STANDIN") == str(self.folder / "gpus.json"):
                    found.append(process)
        return found

    def as_user(self, user: User) -> dict[str, Any]:
        """Options for `subprocess`. Only root can use them."""
        home = self.home(user)
        if not home.exists():
            home.mkdir()
            shutil.chown(home, user.uid, user.uid)
        identity = {"user": user.uid, "group": user.uid, "extra_groups": [], "umask": user.umask}
        return identity | {"cwd": home, "env": self.environment | {"HOME": str(home)}}


def install(build: Path, folder: Path) -> None:
    """Copy the program and its libraries, which may lie where others cannot read them."""
    program = build / "bin/inspan"
    needed = re.findall(r"=> (\S+)", subprocess.check_output(["ldd", program], text=True))
    libraries = [name for name in needed if not name.startswith(("/lib", "/usr/lib"))]
    contents = {"bin": [program], "lib": [build / "standin/current/libnvidia-ml.so.1", *libraries]}
    for name, files in contents.items():
        (folder / name).mkdir()
        (folder / name).chmod(0o755)
        for file in files:
            Path(shutil.copy(str(file), folder / name)).chmod(0o755)


@contextlib.contextmanager
def shared_server(build: Path, gpus: int) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="inspan-server-") as name:
        folder = Path(name)
        folder.chmod(0o1777)
        install(build, folder)
        idle = {"name": "A100", "memory": {"total": 40960, "reserved": 600, "used": 4}}
        devices = [idle | {"uuid": f"GPU-{index:08x}", "processes": []} for index in range(gpus)]
        (folder / "gpus.json").write_text(json.dumps({"driver_version": "580", "gpus": devices}))
        (folder / "gpus.json").chmod(0o644)
        server = Server(folder)
        try:
            yield server
        finally:
            for process in (left := server.processes()):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            psutil.wait_procs(left, timeout=1)
