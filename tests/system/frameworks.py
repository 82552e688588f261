"""Other people's launchers, which stay out of the default environment. Each is fetched once."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from inspan._toolchain import fetch

# This is also the oldest PyTorch and the oldest Python that the tests meet.
HOROVOD = ["horovod=0.28.1", "pytorch-cpu=2.1", "python=3.9", "numpy<2", "hydra-core=1.3"]
DEEPSPEED = ["deepspeed==0.20.3", "einops", "hjson", "msgpack", "py-cpuinfo"]


def use_horovod(box):
    """With PyTorch 2.1, its torchrun, MPICH's mpirun, and Hydra."""
    ours, _, rest = box.env["PATH"].partition(":")
    box.env["PATH"] = f"{ours}:{fetch('horovod', HOROVOD)}/bin:{rest}"
    del box.env["PYTHONPATH"]


def use_deepspeed(box):
    """On the default environment's PyTorch. It takes LOCAL_SIZE for its count of devices."""
    folder = Path(os.environ["INSPAN_DEV_CACHE"], DEEPSPEED[0].replace("==", "-"))
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run([*pip, "--no-deps", "--no-build-isolation", *DEEPSPEED], check=True)
            subprocess.run([*pip, "pydantic==2.*"], check=True)
            (folder / ".complete").touch()
    box.env["PYTHONPATH"] += f":{folder}"
    box.env["LOCAL_SIZE"] = "4"
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    box.write(
        "deepspeed", f"#!{sys.executable}\nfrom deepspeed.launcher.runner import main\nmain()\n"
    )
