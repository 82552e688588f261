"""A little of everything."""

import json
import signal

from machine import JOBS
from support import wait_until


def test_status_agrees_with_nvidia_smi(box):
    box.needs_gpus()
    query = ["--query-gpu=index,uuid,name,memory.total", "--format=csv,noheader,nounits"]
    theirs = box.spawn(["nvidia-smi", *query]).wait().out.splitlines()
    print(box.run("status").out)
    keys = ("index", "uuid", "name", "memory.total")
    assert [", ".join(str(gpu[key]) for key in keys) for gpu in box.devices()] == theirs


def test_the_doctor_finds_the_driver_and_pytorch_sound(box):
    box.needs_gpus()
    checks = json.loads(box.run("doctor --json", status=None).out)["checks"]
    print(*(f"{c['name']}: {c['status']}: {c['detail']}" for c in checks), sep="\n")
    assert not {"driver", "pytorch"} & {c["name"] for c in checks if c["status"] == "fail"}


def test_a_job_holds_its_device_until_it_is_killed_and_then_the_queue_moves(box):
    job = box.start(f"run {box.cpu}", JOBS / "cases.py", "large_model")
    job.says("ready")
    (device,) = box.leased_by(job)
    line = f"run {box.cpu} --devices {device['index']}"
    waiter = box.start(line, "echo", "my turn")
    waiter.says("waiting for 1")
    if box.gpus:
        assert device["memory.used"] > 300
        assert wait_until(lambda: box.leased_by(job)[0]["utilization.gpu"] > 50)
    job.signal(signal.SIGKILL)
    assert waiter.wait().out == "my turn\n"
    wait_until(lambda: not box.survivors())


def test_running_out_of_memory_is_named(box):
    job = box.run(f"run {box.cpu}", JOBS / "cases.py", "greedy", status=1)
    summary = job.err[job.err.rindex("error: the command failed") :]
    assert ("the GPU is out of memory" if box.gpus else "can't allocate memory") in summary


def test_a_search_over_a_ddp_script_finds_a_model_that_learns(box):
    box.search("", trials=2)


def test_the_library_runs_its_back_end_in_a_world_of_one(box):
    job = box.run(f"run {box.cpu} training_tests --gtest_filter=WorldOfOne.*")
    assert f"over {'NCCL' if box.gpus else 'shared memory'}" in job.out


def test_both_recipes_learn(box):
    box.train_images("--amp bf16" if box.gpus else "")
    box.train_squad("--amp bf16" if box.gpus else "")
