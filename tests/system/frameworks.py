"""Launchers and loggers that stay out of the default environment. Each is fetched once."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from inspan._toolchain import fetch

# This is also the oldest PyTorch and the oldest Python that the tests meet.
HOROVOD = ["horovod=0.28.1", "pytorch-cpu=2.1", "python=3.9", "numpy<2", "hydra-core=1.3"]
DEEPSPEED = ["deepspeed==0.20.3", "einops", "hjson", "msgpack", "py-cpuinfo"]
LOGGERS = [
    "hydra-core==1.3.8",
    "mlflow-skinny==3.19.0",
    "ray[tune]==2.61.0",
    "tensorboard==2.22.0",
    "tensorboardX==2.6.5",
    "wandb==0.32.0",
]
# What search scripts use beside those. The first get their dependencies from the environment.
SEARCH_TOOLS = (
    ["--no-deps", "cmaes==0.13.1", "hyperopt==0.3.0", "lightgbm==4.7.0", "xgboost-cpu==3.4.1"],
    ["--no-deps", "optuna-integration==5.1.0"],
    ["ipykernel==7.4.0", "plotly==7.3.0"],
)
TENSORBOARD = ["--no-deps", "absl-py==2.*", "protobuf==7.*", "tensorboard==2.22.0"]
OPTUNA_5 = ["--no-deps", "optuna==5.1.0"]


def use_horovod(box):
    """With PyTorch 2.1, its torchrun, MPICH's mpirun, and Hydra."""
    ours, _, rest = box.env["PATH"].partition(":")
    box.env["PATH"] = f"{ours}:{fetch('horovod', HOROVOD)}/bin:{rest}"
    del box.env["PYTHONPATH"]


def use_packages(box, *installs):
    """Each of `installs` has the arguments of one pip install."""
    name = hashlib.sha256(repr(installs).encode()).hexdigest()[:12]
    folder = Path(os.environ["INSPAN_DEV_CACHE"], f"packages-{name}")
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
            shutil.rmtree(folder, ignore_errors=True)
            for arguments in installs:
                subprocess.run([*pip, *arguments], check=True)
            (folder / ".complete").touch()
    box.env["PYTHONPATH"] += f":{folder}"


def use_loggers(box):
    """Some reach out when they start, so every command gets a network with only loopback."""
    use_packages(box, LOGGERS)
    box.prefix = ["unshare", "--map-root-user", "--net", "sh", "-ec"]
    box.prefix += ['PATH=$PATH:/usr/sbin ip link set lo up; exec "$@"', "offline"]
    box.env |= {"HOME": str(box.folder), "MLFLOW_ALLOW_FILE_STORE": "true"}


def use_search_tools(box, optuna=4):
    use_loggers(box)
    use_packages(box, *SEARCH_TOOLS)
    if optuna == 5:
        use_packages(box, OPTUNA_5)


def use_deepspeed(box):
    """On the default environment's PyTorch. It takes LOCAL_SIZE for its count of devices."""
    use_packages(box, ["--no-deps", "--no-build-isolation", *DEEPSPEED], ["pydantic==2.*"])
    box.env["LOCAL_SIZE"] = "4"
    box.env["PATH"] = f"{box.folder}:{box.env['PATH']}"
    box.write(
        "deepspeed", f"#!{sys.executable}\nfrom deepspeed.launcher.runner import main\nmain()\n"
    )
