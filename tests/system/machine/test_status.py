import getpass
import json
import os
from pathlib import Path

import pytest

from gpus import HEAT, LOST, POWER_CAP
from support import wait_until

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


@pytest.mark.parametrize(
    "fault", [{key: code} for key in ("open_error", "error") for code in (LOST, 16, 999)]
)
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


@pytest.mark.parametrize(("code", "reason"), [(4, "no permission"), (17, "operating system")])
def test_a_gpu_that_is_counted_but_cannot_be_opened_is_unavailable(box, gpus, code, reason):
    gpus.change(0, open_error=code)
    assert box.states() == ["unavailable", "free", "free", "free"]
    assert reason in box.devices()[0]["reason"]


def test_a_process_list_that_grows_between_two_calls_is_read_whole(box, gpus):
    gpus.configure(list_growths=3)
    gpus.add_process(0, os.getpid(), None)
    (process,) = box.devices()[0]["processes"]
    assert (process["pid"], process["gpu_memory_usage"]) == (os.getpid(), None)


def test_mig_has_no_utilisation_and_gb10_no_memory_figures(box, gpus):
    gpus.change(0, mig=1, utilization=None)
    gpus.change(1, memory=None)
    mig, gb10, *_ = box.devices()
    assert (mig["state"], mig["utilization.gpu"]) == ("unavailable", None)
    assert (gb10["state"], gb10["memory.total"]) == ("free", None)
    box.run("run --devices 1 true")


@pytest.mark.parametrize("generation", ["legacy", "current"])
def test_heat_and_throttling_are_read_by_the_old_calls_or_by_the_new(box, generation):
    gpus = box.use_gpus(6, generation)
    gpus.configure(drops_deprecated=generation == "current")
    gpus.change(1, clock_reasons=HEAT | POWER_CAP)
    gpus.change(2, clock_reasons=POWER_CAP, clock=700)
    gpus.change(3, clock_reasons=POWER_CAP, clock=1350)
    gpus.change(4, clock_reasons=0x80)
    gpus.change(5, clock_reasons=None)
    devices = box.devices()
    assert [d["throttle"] for d in devices] == ["none", "heat", "power", "none", "hardware", None]
    assert devices[0]["temperature.gpu"] == 30


@pytest.mark.parametrize("command", ["status", "run true"])
def test_a_driver_that_is_slow_to_start_is_named_and_waited_for(box, gpus, command):
    gpus.configure(hangs=True)
    waiting = box.start(command)
    waiting.says("waiting for the NVIDIA driver")
    gpus.configure(hangs=False)
    waiting.wait()


def test_watch_repeats_json_lines_that_follow_the_machine(box, gpus):
    watch = box.start("status --watch 0.1 --json")
    watch.says('"free"')
    gpus.change(0, error=LOST)
    watch.says("lost")
    states = [json.loads(line)["gpus"][0]["state"] for line in watch.out.split("\n")[:-1]]
    assert states[0] == "free"
    gpus.change(0, error=0)
    wait_until(lambda: json.loads(watch.out.split("\n")[-2])["gpus"][0]["state"] == "free")


@pytest.mark.parametrize("options", ["--watch", "--watch --cpu", "--watch=100ms", "--watch 0.1"])
def test_watch_repeats_the_plain_table_until_its_reader_goes(box, gpus, options):
    script = f"set -o pipefail; inspan status {options} | grep -m 2 STATE"
    shown = box.spawn(["bash", "-c", script]).wait().out
    assert (len(shown.splitlines()), "\x1b" in shown) == (2, False)


@pytest.mark.parametrize("seconds", ["0", "-1", "soon", "nan", "1e9"])
def test_watch_refuses_an_interval_that_makes_no_sense(box, seconds):
    assert "--watch takes seconds" in box.run(f"status --watch {seconds}", status=2).err


def test_a_password_in_a_processs_command_is_not_shown(box, gpus):
    process = box.spawn(["sh", "-c", "sleep 600; :", "postgresql://me:hunter2@db/studies"])
    gpus.add_process(0, process.pid, 100)
    for line in ("status", "status --json"):
        assert "me:***@db" in box.run(line).out
