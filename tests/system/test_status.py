import getpass
import json
import os
from pathlib import Path

import pytest

from gpus import LOST

has_driver = Path("/dev/nvidiactl").exists()


def test_the_real_gpustat_agrees(box, gpus):
    worker = box.spawn(["sleep", "600"])
    desktop = box.spawn(["sleep", "601"])
    gpus.add_process(1, worker.pid, 9000)
    gpus.add_process(1, desktop.pid, 20, graphics=True)
    gpus.add_process(1, worker.pid, 9000, graphics=True)
    gpus.add_process(2, worker.pid, None)
    gpus.change(3, fan=None, utilization=None, memory=None, processes=None, milliwatts=None)

    theirs = json.loads(box.spawn(["gpustat", "--json"]).wait().out)
    ours = box.json("status --json")

    assert set(theirs) <= set(ours)
    assert (ours["hostname"], ours["driver_version"]) == (theirs["hostname"], "580.65.06")
    assert len(ours["gpus"][1]["processes"]) == 2
    for mine, peer in zip(ours["gpus"], theirs["gpus"], strict=True):
        for pair in zip(mine["processes"] or [], peer["processes"] or [], strict=True):
            # These two are sampled, and so differ from one moment to the next.
            assert pair[0].pop("cpu_percent") == pytest.approx(pair[1].pop("cpu_percent"), abs=10)
            assert pair[0].pop("cpu_memory_usage") == pytest.approx(
                pair[1].pop("cpu_memory_usage"), abs=2**20
            )
        assert {key: mine[key] for key in peer} == peer


def test_a_reading_that_the_driver_cannot_give_is_null(box, gpus):
    gpus.change(0, celsius=None, memory=None, processes=None, encoder=None)
    device = box.devices()[0]
    for key in ("temperature.gpu", "memory.used", "memory.total", "processes", "utilization.enc"):
        assert device[key] is None
    assert device["utilization.gpu"] == 0
    assert "-/-" in box.run("status").out


@pytest.mark.parametrize("fault", [{"open_error": LOST}, {"error": LOST}, {"open_error": 999}])
def test_a_lost_gpu_is_marked_and_never_leased_and_hides_no_other(box, gpus, fault):
    gpus.change(1, **fault)
    assert box.states() == ["free", "unavailable", "free", "free"]
    assert "lost" in box.run("status").out.splitlines()[2]
    seen = box.run("run -g 3 --single printenv CUDA_VISIBLE_DEVICES").out.strip()
    assert seen == ",".join(gpus[i]["uuid"] for i in (0, 2, 3))
    assert "GPU 1 is unavailable" in box.run("run -g 4 true", status=125).err


def test_a_lease_is_shown_with_its_holder(box, gpus):
    job = box.hold("-g 2 --devices 2-3")
    devices = box.devices()
    assert [device["lease"] is not None for device in devices] == [False, False, True, True]
    assert (devices[2]["lease"]["user"], devices[2]["lease"]["pid"]) == (getpass.getuser(), job.pid)
    assert f"leased by {getpass.getuser()}" in box.run("status").out


@pytest.mark.parametrize(
    ("generation", "entry_size"), [("legacy", 0), ("current", 24), ("current", 32)]
)
def test_process_lists_are_read_in_every_layout_and_at_any_length(box, generation, entry_size):
    gpus = box.use_gpus(1, generation)
    gpus.configure(entry_size=entry_size)
    listed = [{"pid": 5_000_000 + i, "mib": i + 1, "foreign": True} for i in range(70)]
    gpus.change(0, processes=listed)
    (device,) = box.devices()
    assert [(p["pid"], p["gpu_memory_usage"], p["username"]) for p in device["processes"]] == [
        (p["pid"], p["mib"], None) for p in listed
    ]
    assert device["temperature.gpu"] == 30
    assert device["memory.used"] == (604 if generation == "legacy" else 4)


@pytest.mark.parametrize(("code", "cause"), [(18, "version mismatch"), (9, "not loaded")])
def test_a_broken_driver_is_an_error_and_no_reason_to_use_cpus(box, gpus, code, cause):
    gpus.configure(init_error=code)
    assert cause in box.run("status", status=1).err
    assert cause in box.run("run true", status=125).err
    box.run("run --cpu true")


def test_a_library_that_cannot_be_loaded_is_an_error(box):
    box.write("libnvidia-ml.so.1", "not a library")
    failed = box.run("status", status=1, env={"LD_LIBRARY_PATH": str(box.folder)})
    assert "cannot be loaded" in failed.err


@pytest.mark.skipif(has_driver, reason="needs a machine without an NVIDIA driver")
def test_without_a_driver_each_usable_core_is_a_device(box):
    core = max(os.sched_getaffinity(0))
    shown = box.spawn(["taskset", "-c", str(core), "inspan", "status", "--json"]).wait()
    status = json.loads(shown.out)
    assert status["device_kind"] == "cpu"
    assert [(d["index"], d["memory.total"]) for d in status["gpus"]] == [(core, None)]
    assert box.run("run true").err.count("each CPU core is one device") == 1
