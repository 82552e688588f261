"""The training library as real processes, under each launcher, beside PyTorch's own."""

import contextlib
import os
import random
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from support import BUILD, ROOT, SUITES, wait_until

pytestmark = pytest.mark.peer

CORES = min(len(os.sched_getaffinity(0)), 2)
MPIRUN = "mpirun --allow-run-as-root --oversubscribe"
PYTHON_DDP = """
    import os, torch, torch.distributed as dist
    from safetensors.torch import load_file, save_file
    from torch import nn
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    layers = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten(), nn.Linear(64, 5))
    data = {"inputs": torch.randn(50, 2, 8, 3, 6, 6), "labels": torch.randint(5, (50, 2, 8))}
    rank = dist.get_rank()
    if rank == 0:
        save_file(layers.state_dict(), "start.safetensors")
        save_file(data, "data.safetensors")
    model = nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    for inputs, labels in zip(data["inputs"], data["labels"]):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs[rank]), labels[rank]).backward()
        optimizer.step()
    if rank == 0:
        save_file(layers.state_dict(), "theirs.safetensors")
    dist.barrier()
    # PyTorch aborts if a Gloo thread frees a tensor while Python shuts down.
    os._exit(0)
"""


def on_cpus(ranks, line):
    return f"run --cpu --nproc-per-node {ranks} {line}"


def by_hand(box, rank, size, program, **variables):
    environment = {"RANK": str(rank), "WORLD_SIZE": str(size), "TORCHELASTIC_RUN_ID": box.marker}
    environment |= {"CUDA_VISIBLE_DEVICES": "", **variables}
    return box.spawn(["training_tests", program], env=environment)


def last_step(job):
    return max(map(int, re.findall(r"step (\d+)", job.out)), default=0)


def ready_pids(job, count):
    wait_until(lambda: job.out.count("ready") == count or job.process.poll() is not None)
    found = re.findall(r"ready (\d+) (\d+)", job.out)
    assert len(found) == count, job.err
    return [int(pid) for _, pid in sorted(found)]


@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_the_suites_hold_between_processes(box, ranks):
    job = box.run(on_cpus(ranks, f"training_tests {SUITES}"))
    assert len(re.findall(r"PASSED  \] [1-9]\d tests", job.out)) == ranks
    assert "never met" not in job.err


@pytest.mark.parametrize(
    "launcher",
    [
        "inspan run --cpu --nproc-per-node 2",
        "torchrun --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 --no-python",
        f"{MPIRUN} -np 2",
        "./srun",
    ],
)
def test_each_launcher_makes_one_world(box, launcher):
    box.write(
        "srun",
        """
        #!/bin/sh
        export SLURM_JOB_ID=$$ SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1
        SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
        SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!
        """,
    )
    job = box.spawn([*launcher.split(), "training_tests", "hello"], {"CUDA_VISIBLE_DEVICES": ""})
    lines = sorted(re.findall("rank .*", job.wait().out))
    assert lines == [f"rank {rank} of 2 on cpu by shared memory: 1" for rank in (0, 1)]


def test_started_plainly_it_is_a_world_of_one(box):
    job = box.spawn(["training_tests", "hello"], {"CUDA_VISIBLE_DEVICES": ""}).wait()
    assert job.out == "rank 0 of 1 on cpu by none: 0\n"


def test_a_leased_gpu_that_libtorch_cannot_use_is_an_error(box, gpus):
    error = box.run("run training_tests hello", status=1).err
    assert re.search("leased GPU 0, but .*(CPU-only|CUDA finds no device).*--cpu", error)


def test_ranks_on_several_hosts_need_an_address(box):
    job = by_hand(box, 0, 2, "hello", LOCAL_WORLD_SIZE="1").wait(1)
    assert "they need MASTER_ADDR" in job.err


def test_a_rank_that_never_starts_is_named(box):
    jobs = [by_hand(box, rank, 3, "hello", PLAY_TIMEOUT=str(3 + 60 * rank)) for rank in (1, 0)]
    assert re.search("rank [12] has not joined rank 0 within 3", jobs[1].wait(1).err)
    assert "rank 0" in jobs[0].wait(1).err


@pytest.mark.parametrize(
    ("number", "text"), [(signal.SIGKILL, "rank 1 died"), (signal.SIGSTOP, "for rank 1 in")]
)
def test_a_dead_or_frozen_peer_is_named_and_leaves_nothing(box, number, text):
    ranks = [by_hand(box, rank, 3, "forever", PLAY_TIMEOUT="10") for rank in range(3)]
    for rank in ranks:
        rank.says("ready")
    maps = Path(f"/proc/{ranks[0].pid}/maps").read_text()
    assert "/memfd:inspan-ranks" in maps
    assert not re.search("/dev/shm/(?!__KMP)", maps)
    ranks[1].signal(number)
    for rank in (0, 2):
        assert text in ranks[rank].wait(1).err


def test_inspan_run_blames_the_rank_that_died(box):
    job = box.start(on_cpus(3, "training_tests forever"))
    os.kill(ready_pids(job, 3)[2], signal.SIGKILL)
    assert "error: rank 2 was killed" in job.wait(128 + signal.SIGKILL).err


@pytest.mark.parametrize(("program", "expected"), [("forever", []), ("with-store", ["127.0.0.1"])])
@pytest.mark.parametrize("launcher", ["inspan run --cpu --nproc-per-node 2", f"{MPIRUN} -np 2"])
def test_ranks_on_one_host_listen_on_loopback_at_most(box, launcher, program, expected):
    job = box.spawn([*launcher.split(), "training_tests", program], {"CUDA_VISIBLE_DEVICES": ""})
    sockets = [s for pid in ready_pids(job, 2) for s in psutil.Process(pid).net_connections()]
    assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == expected


def test_fifty_steps_match_pythons_ddp(box):
    box.write("ddp.py", PYTHON_DDP)
    box.run(on_cpus(2, "ddp.py"))
    box.run(on_cpus(2, "training_tests as-python"))
    compare = """
import torch
from safetensors.torch import load_file
start, ours, theirs = (load_file(f"{name}.safetensors") for name in ("start", "ours", "theirs"))
torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-5)
assert (ours["4.weight"] - start["4.weight"]).abs().max() > 0.1
"""
    box.spawn([sys.executable, "-c", compare]).wait()


@pytest.mark.parametrize(("form", "ranks"), [("data", 3), ("pipeline", 4)])
def test_a_run_killed_at_random_moments_ends_bit_for_bit(box, form, ranks):
    unbroken = box.run(on_cpus(ranks, f"training_tests train {form} unbroken"))
    moments, statuses = random.Random(1), []
    for step in sorted(moments.sample(range(5, 110), 5)):
        job = box.start(on_cpus(ranks, f"training_tests train {form} broken"))
        wait_until(lambda j=job, s=step: last_step(j) > s or j.process.poll() is not None)
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            moments.choice(job.keepers()[0].children()).kill()
        statuses.append(job.wait(None).process.returncode)
    assert 128 + signal.SIGKILL in statuses
    resumed = box.run(on_cpus(ranks, f"training_tests train {form} broken"))
    assert "step 1\n" in unbroken.out
    assert "step 1\n" not in resumed.out
    assert "damaged" not in resumed.err

    def last(run):
        folder = max((box.folder / run).glob("checkpoint-*"))
        return [(folder / f"{part}.safetensors").read_bytes() for part in ("model", "scaler")]

    assert last("broken") == last("unbroken")


def test_a_full_disk_fails_the_save_on_every_rank_and_keeps_the_last_checkpoint(box):
    # Room for one checkpoint and a part of the next.
    line = on_cpus(2, "training_tests train data disk")
    script = f"mount -t tmpfs -o size=100k none disk; inspan {line}; cp -r disk saved"
    (box.folder / "disk").mkdir()
    job = box.spawn(["unshare", "--map-root-user", "--mount", "sh", "-c", script]).wait()
    assert "No space left on device" in job.err
    assert [path.name for path in (box.folder / "saved").glob("*/")] == ["checkpoint-000001"]
    assert "step 4\n" in box.run(on_cpus(2, "training_tests train data saved")).out[:10]


@pytest.mark.slow
def test_memory_is_flat_over_ten_thousand_steps(box):
    job = box.run(on_cpus(2, "training_tests long-run"))
    for rank in (0, 1):
        early, late = map(int, re.findall(rf"memory {rank} (\d+)", job.out))
        # A leak of 120 bytes a step would show.
        assert late - early < 1024


@pytest.mark.parametrize(
    "line",
    [
        on_cpus(2, "example_data_parallel"),
        on_cpus(4, "example_pipeline"),
        on_cpus(2, "example_mixed_precision"),
        f"run --cpu -g {CORES} --single example_threads",
    ],
)
def test_each_example_learns(box, line):
    out = box.run(line).out
    assert float(re.findall(r"val_accuracy=(\S+)", out)[-1]) > 0.95
    assert "threads" not in line or f"ranks={CORES}" in out


def test_a_search_drives_an_example(box):
    line = f"tune --cpu -g {CORES} --sampler grid --maximize val_accuracy --"
    box.run(line, "example_data_parallel", "choice(1e-7,1e-2)", "{trial_dir}")
    assert "0.01" in box.run("study best").out
    assert len(list(box.folder.glob("inspan-runs/**/checkpoint-000004/model.safetensors"))) == 2


@pytest.mark.slow
def test_a_project_outside_the_checkout_builds_against_the_installed_library(box):
    prefix, project = box.folder / "prefix", box.folder / "project"
    shutil.copytree(ROOT / "examples/cpp", project)
    compiler = f"-DCMAKE_CXX_COMPILER={shutil.which('g++')}"
    for command in (
        ["--install", BUILD, "--prefix", prefix],
        ["-S", project, "-B", "build", "-G", "Ninja", compiler, f"-DCMAKE_PREFIX_PATH={prefix}"],
        ["--build", "build", "--target", "example_data_parallel"],
    ):
        box.spawn(["cmake", *command]).wait()
    assert str(ROOT) not in box.spawn(["ldd", "build/example_data_parallel"]).wait().out
    assert "epoch=4" in box.run(on_cpus(2, "build/example_data_parallel")).out
    assert "--weights" in box.spawn([prefix / "bin/inspan", "train", "images", "--help"]).wait().out
