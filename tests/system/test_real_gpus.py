"""On the machine's own driver and GPUs, under its own leases. ./dev gpu-check runs these."""

import json
import os
import re
import shutil
import signal
import sys

import pytest

from pictures import write_colours
from questions import paragraphs, write_model, write_squad
from support import ROOT, SUITES, wait_until

pytestmark = pytest.mark.peer

BUSY = """
    import os, torch
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    x = torch.randn(4096, 4096, device="cuda")
    print(f"pid={os.getpid()} GPU-{torch.cuda.get_device_properties(x.device).uuid}", flush=True)
    while True:
        (x @ x).sum().item()
"""


@pytest.fixture(autouse=True)
def real_gpus(box, request):
    # Other people's jobs have to be seen, and waited for.
    del box.env["INSPAN_LEASE_DIR"]
    kept = ("INSPAN_LEASE_DIR", "CUDA_VISIBLE_DEVICES")
    box.env |= {name: os.environ[name] for name in kept if name in os.environ}
    marker = request.node.get_closest_marker("real_gpus")
    wanted = marker.args[0] if marker else 1
    found = [gpu for gpu in box.devices() if gpu["uuid"].startswith("GPU-")]
    if len(found) < wanted:
        pytest.skip(f"needs {wanted} real GPU{'s' * (wanted > 1)}")
    count = "import torch; print(torch.cuda.device_count())"
    if int(box.spawn([sys.executable, "-c", count]).wait().out) < wanted:
        pytest.skip(f"needs {wanted} of the GPUs visible to a CUDA build of PyTorch")
    return found


def test_status_agrees_with_nvidia_smi(box, real_gpus):
    query = ["--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    theirs = box.spawn(["nvidia-smi", *query]).wait().out.splitlines()
    keys = ("index", "uuid", "name", "memory.total")
    assert {", ".join(str(gpu[key]) for key in keys) for gpu in real_gpus} <= set(theirs)


def test_a_job_computes_on_its_lease_is_healthy_and_frees_it_when_killed(box):
    box.write("busy.py", BUSY)
    job = box.start("run busy.py")
    job.says("GPU-")
    uuid = job.out.split()[1]

    def device():
        return next(gpu for gpu in box.devices() if gpu["uuid"] == uuid)

    assert device()["lease"]["pid"] == job.pid
    wait_until(lambda: box.json("why 1 --seconds 5 --json")["health"] == "healthy")
    assert device()["utilization.gpu"] > 50
    job.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    assert (device()["lease"] or {}).get("pid") != job.pid


def test_running_out_of_memory_is_named(box):
    box.write("greedy.py", "import torch; torch.empty(2**42, device='cuda')")
    assert "OutOfMemoryError" in box.run("run greedy.py", status=1).err.partition("error: ")[2]


def test_warm_trials_use_cuda(box):
    shutil.copytree(ROOT / "examples/migrating", box.folder, dirs_exist_ok=True)
    study = box.json("tune -n 6 --warm --maximize accuracy --json objective.py:objective")
    assert [trial["state"] for trial in study["trials"]] == ["COMPLETE"] * 6


@pytest.mark.real_gpus(2)
def test_a_ddp_script_learns_over_nccl(box):
    job = box.run("run -g 2", ROOT / "examples/digits/train.py")
    assert float(re.findall(r"val_accuracy=(\S+)", job.out)[-1]) > 0.95
    assert "warning" not in job.err


def test_the_training_librarys_own_tests_hold_on_a_gpu(box):
    assert "on cuda" in box.run("run training_tests hello").out
    box.run(f"run training_tests {SUITES}")


@pytest.mark.real_gpus(2)
def test_the_suites_hold_on_nccl(box):
    assert box.run("run -g 2 training_tests hello").out.count("on cuda by NCCL") == 2
    box.run(f"run -g 2 training_tests {SUITES}")


@pytest.mark.parametrize("count", [1, pytest.param(2, marks=pytest.mark.real_gpus(2))])
@pytest.mark.parametrize("amp", ["off", "fp16", "bf16"])
def test_both_recipes_learn(box, count, amp):
    write_colours(box.folder / "photos", 30)
    options = "--model cnn --size 32 --batch-size 16 --epochs 8 --out images"
    job = box.run(f"train images photos -g {count} --amp {amp} {options}")
    assert float(re.findall(r"val_accuracy=(\S+)", job.out)[-1]) > 0.8

    write_model(box.folder / "tiny")
    write_squad(box.folder / "q.json", paragraphs(400, unanswerable=False))
    options = "--model tiny --train-file q.json --predict-file q.json --lr 3e-3 --epochs 8 --out qa"
    box.run(f"train squad -g {count} --amp {amp} {options}")
    assert json.loads((box.folder / "qa/metrics.json").read_text())["f1"] > 80
