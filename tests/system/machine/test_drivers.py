"""Machines as they are: desktops, MPS, WSL2, compute modes, and drivers that are slow."""

import collections
import json
import shutil
import socket

import pytest

from gpus import EXCLUSIVE_PROCESS, LOST, POWER_CAP, PROHIBITED

SHOW = "--single printenv CUDA_VISIBLE_DEVICES"


def with_mounts(box, script, line, status=0):
    """Run `inspan` where `script` has mounted what a real driver would provide."""
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        f"{script}\nexec inspan {line}",
    ]
    return box.spawn(command).wait(status)


def own_dev(*files):
    return f"""
        mkdir -p dev
        (cd dev && touch null urandom {" ".join(files)})
        mount --bind /dev/null dev/null
        mount --bind /dev/urandom dev/urandom
        mount --rbind dev /dev
    """


def calls(box):
    """How often each GPU was asked each thing, since the last call."""
    counts = collections.Counter(box.lines("calls"))
    (box.folder / "calls").unlink()
    return counts


def test_a_desktop_leaves_a_gpu_free_but_a_large_renderer_that_computes_does_not(box, gpus):
    process = box.spawn(["sleep", "600"]).pid
    for index, mib in enumerate([20, 500, 3000, 20]):
        gpus.add_process(index, process, mib)
        gpus.add_process(index, process, None, graphics=True)
    gpus.change(3, compute_mode=EXCLUSIVE_PROCESS)
    assert box.states() == ["free", "free", "busy", "busy"]
    assert box.run(f"run -g 2 --max-wait 0 {SHOW}").out == "0,1\n"


def test_an_idle_mps_server_leaves_a_gpu_free_and_its_clients_count(box, gpus):
    program = shutil.copy(shutil.which("sleep"), box.folder / "nvidia-cuda-mps-server")
    server, client = box.spawn([program, "600"]).pid, box.spawn(["sleep", "600"]).pid
    for index in range(2):
        gpus.change(index, compute_mode=EXCLUSIVE_PROCESS)
        gpus.add_process(index, server, 30)
    gpus.add_process(0, client, 400, mps=True)
    busy, idle, *_ = box.devices()
    assert (busy["reason"], idle["state"]) == (f"process {client} computes on it", "free")
    assert [process["pid"] for process in busy["processes"]] == [server, client]
    assert box.run(f"run --devices 0-1 --max-wait 0 {SHOW}").out == "1\n"
    box.run("run --devices 1 -g 1 --nproc-per-node 2 true")


def test_only_a_live_mps_daemon_lets_ranks_share_an_exclusive_gpu(box, gpus, monkeypatch):
    gpus.change(0, compute_mode=EXCLUSIVE_PROCESS)
    box.env["CUDA_MPS_PIPE_DIRECTORY"] = "."
    monkeypatch.chdir(box.folder)
    line = "run --devices 0 -g 1 --nproc-per-node 2 true"
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        control.bind("control")
        control.listen()
        box.run(line)
    assert "exclusive-process" in box.run(line, status=125).err


def test_under_wsl2_windows_own_share_leaves_a_gpu_free(box, gpus):
    for index in range(3):
        gpus.change(index, memory={"total": 12288, "reserved": 0, "used": 2870})
    process = box.spawn(["sleep", "600"]).pid
    gpus.add_process(1, process, None)
    gpus.add_process(2, process, None)
    gpus.add_process(2, process, None, graphics=True)
    status = json.loads(with_mounts(box, own_dev("dxg"), "status --json").out)
    assert [gpu["state"] for gpu in status["gpus"]] == ["free", "busy", "free", "free"]
    assert box.states() == ["busy", "busy", "busy", "free"]


def test_a_prohibited_gpu_is_unavailable_and_keeps_the_others_numbers(box, gpus):
    gpus.change(0, compute_mode=PROHIBITED)
    first = box.devices()[0]
    assert (first["state"], first["reason"]) == ("unavailable", "its compute mode is Prohibited")
    assert box.run(f"run {SHOW}").out == "1\n"
    assert "Prohibited" in box.run("run -g 4 true", status=125).err


def test_a_gpu_that_is_prohibited_during_the_wait_ends_the_wait(box, gpus):
    holder = box.hold("--devices 0")
    waiter = box.start("run --devices 0 true")
    waiter.says("waiting")
    gpus.change(0, compute_mode=PROHIBITED)
    holder.process.terminate()
    assert "Prohibited" in waiter.wait(125).err


def test_in_exclusive_process_mode_nothing_puts_two_processes_on_a_gpu(box, gpus):
    for index in range(3):
        gpus.change(index, compute_mode=EXCLUSIVE_PROCESS)
    search = "-n 2 --per-gpu 2 --minimize a echo a=int(1,9)"
    for line, cause, status in (
        (f"tune --devices 0-2 {search}", "--per-gpu 2", 1),
        ("run -g 2 --nproc-per-node 4 true", "--nproc-per-node 4", 125),
    ):
        error = box.run(line, status=status).err
        assert f"{cause} puts several processes on a GPU, which exclusive-process mode" in error
    box.run(f"tune {search}")
    assert box.run("run -g 1 --nproc-per-node 2 printenv CUDA_VISIBLE_DEVICES").out == "3\n3\n"
    box.run("run -g 4 true")

    gpus.add_process(0, box.spawn(["sleep", "600"]).pid)
    error = box.run("run --devices 0 --allow-busy --max-wait 0 true", status=125).err
    assert "exclusive-process mode allows no other" in error


def test_a_nested_job_does_not_wait_for_a_parent_that_holds_an_exclusive_gpu(box, gpus):
    gpus.change(0, compute_mode=EXCLUSIVE_PROCESS)
    script = "echo $$ > pid; until [ -e go ]; do sleep 0.01; done; inspan run true"
    job = box.start("run --devices 0 sh -c", script)
    gpus.add_process(0, box.pids("pid", 1)[0])
    box.write("go", "")
    assert "exclusive-process mode allows no other" in job.wait(125).err


def test_only_the_gpus_of_the_pool_are_opened(box, gpus):
    gpus.configure(log=str(box.folder / "calls"))
    for options, variables in (("--devices 2", {}), ("", {"CUDA_VISIBLE_DEVICES": "2"})):
        assert box.run(f"run {options} {SHOW}", env=variables).out == "2\n"
        assert {call.split()[1] for call in calls(box)} == {"2"}


def kernel_lists(*usable):
    """All four GPUs, of which only some have a device file."""
    listing = """
        mount -t tmpfs none /proc/driver
        for n in 0 1 2 3; do
          mkdir -p /proc/driver/nvidia/gpus/9999:0$n:00.0
          echo "Device Minor: $n" > /proc/driver/nvidia/gpus/9999:0$n:00.0/information
        done
    """
    return listing + own_dev(*(f"nvidia{minor}" for minor in usable))


def test_the_kernel_tells_of_a_gpu_outside_the_pool_that_shifts_the_numbers(box, gpus):
    gpus.change(0, open_error=LOST)
    job = with_mounts(box, kernel_lists(1, 2, 3), f"run --devices 2 {SHOW}")
    assert job.out.strip() == gpus[2]["uuid"]


def test_a_gpu_outside_the_pool_is_opened_only_once_the_job_strays_to_it(box, gpus):
    gpus.configure(log=str(box.folder / "calls"))
    box.write("job.sh", "exec 3</dev/nvidia1; echo $$ > pid; exec sleep 600")
    script = f"{kernel_lists(0, 1, 2, 3)}\nexec inspan run --devices 2 sh job.sh"
    job = box.spawn(["unshare", "--map-root-user", "--mount", "sh", "-ec", script])
    gpus.add_process(1, box.pids("pid", 1)[0])
    job.says("computes on GPU 1, which is outside its lease")
    assert {call.split()[1] for call in calls(box)} == {"1", "2"}


def test_one_look_at_a_slow_driver_starts_a_trial_on_every_gpu(box):
    gpus = box.use_gpus(16)
    gpus.configure(query_ms=50, log=str(box.folder / "calls"))
    # Each waits for all the others, and the calls are counted when the first starts.
    trial = """
        [ -e early ] || cp calls early
        echo >> up
        until [ $(wc -l < up) = 16 ]; do sleep 0.05; done
        echo a=$0
    """
    box.run("tune -n 16 --minimize a sh -c", trial, "uniform(0,1)")
    assert calls(box)["open 15"] == 1
    assert box.lines("early").count("processes 15") <= 3


@pytest.mark.parametrize(
    ("limit", "clock", "throttle"),
    [(350, 1560, "none"), (350, 900, "none"), (200, 1560, "power"), (350, 210, "power")],
)
def test_a_card_at_its_default_power_limit_is_not_throttled(box, gpus, limit, clock, throttle):
    limits = {"limit_milliwatts": limit * 1000, "default_limit_milliwatts": 350_000}
    gpus.change(0, **limits, clock_reasons=POWER_CAP, clock=clock, top_clock=2100)
    assert box.devices()[0]["throttle"] == throttle
