"""Who gets a device next, and which."""

import signal
import subprocess

import psutil
import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")


def join_queue(box, options, name):
    script = f"echo {name} >> order"
    job = box.start(f"run --single {options} sh -c", script)
    wait_until(lambda: job.pid in [waiter["pid"] for waiter in box.queue()], f"{name} to queue")
    return job


def leased(box, options):
    return box.run(f"run --single {options} printenv CUDA_VISIBLE_DEVICES").out.strip()


def pass_a_large_waiter(box):
    """Leave a waiter for 4 GPUs blocked only by one job that passed it."""
    earlier = box.hold()
    large = join_queue(box, "-g 4", "large")
    passer = box.hold()
    earlier.signal(signal.SIGTERM)
    earlier.wait(143)
    return large, passer


def test_waiters_are_served_in_the_order_of_their_arrival(box):
    holder = box.hold("-g 4")
    waiters = [join_queue(box, "-g 4", str(n)) for n in range(6)]
    assert [waiter["pid"] for waiter in box.queue()] == [waiter.pid for waiter in waiters]
    assert "echo 5" in box.run("status").out
    holder.signal(signal.SIGKILL)
    for waiter in waiters:
        waiter.wait()
    assert box.lines("order") == list("012345")


def test_devices_are_kept_for_a_waiter_once_only_those_who_passed_it_are_in_its_way(box):
    large, passer = pass_a_large_waiter(box)
    small = join_queue(box, "", "small")
    small.says("is kept for")
    assert box.states().count("free") == 3
    passer.signal(signal.SIGTERM)
    large.wait()
    small.wait()
    assert box.lines("order") == ["large", "small"]


def test_a_waiter_that_an_outside_process_blocks_keeps_nothing(box, gpus):
    notebook = box.spawn(["sleep", "600"])
    gpus.add_process(0, notebook.pid)
    large = join_queue(box, "-g 4", "large")
    assert leased(box, "-g 3 --max-wait 0") == "1,2,3"
    notebook.signal(signal.SIGKILL)
    notebook.wait(-9)
    large.wait()


def test_a_waiter_keeps_nothing_from_those_who_want_other_devices(box):
    earlier = box.hold("--devices 0")
    join_queue(box, "-g 2 --devices 0-1", "pair")
    box.hold("--devices 1")
    earlier.signal(signal.SIGTERM)
    earlier.wait(143)
    assert leased(box, "-g 2 --max-wait 0") == "2,3"


def test_a_dead_waiter_blocks_nobody(box):
    large, _ = pass_a_large_waiter(box)
    small = join_queue(box, "", "small")
    large.signal(signal.SIGKILL)
    small.wait()
    assert box.queue() == []


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_stopped_waiter_blocks_nobody_and_keeps_its_place(box, number):
    large, passer = pass_a_large_waiter(box)
    small = join_queue(box, "", "small")
    large.signal(number)
    small.wait()
    later = join_queue(box, "-g 4", "later")
    large.signal(signal.SIGCONT)
    wait_until(lambda: not box.queue()[0]["stopped"])
    passer.signal(signal.SIGTERM)
    later.wait()
    assert box.lines("order") == ["small", "large", "later"]


def test_a_job_for_all_gpus_gets_in_between_the_trials_of_a_long_search(box):
    script = 'echo trial >> order; sleep "$1"; echo loss=1'
    search = box.start("tune -n 100000 --minimize loss sh -c", script, "-", "uniform(0.05,0.2)")
    wait_until(lambda: len(box.lines("order")) > 8)
    box.run("run -g 4 --single sh -c 'echo large >> order'")
    wait_until(lambda: box.lines("order")[-1] == "trial", "the search to go on")
    search.signal(signal.SIGTERM)
    search.wait(143)


def test_a_waiter_sleeps_between_events(box):
    holder = box.hold("-g 4")
    waiter = join_queue(box, "", "waiter")
    (ticket,) = box.leases.glob("wait-*")
    process = psutil.Process(waiter.pid)
    before = process.num_ctx_switches().voluntary
    seen = set()
    wait_until(lambda: seen.add(int(ticket.stat().st_mtime)) or len(seen) > 3, "three heartbeats")
    assert process.num_ctx_switches().voluntary - before < 40
    holder.signal(signal.SIGTERM)
    waiter.wait()


@pytest.mark.parametrize("limit", ["0", "1s"])
def test_max_wait_gives_up_and_says_what_was_in_the_way(box, limit):
    holder = box.hold("-g 4")
    refused = box.run(f"run --max-wait {limit} touch ran", status=125)
    assert "--max-wait" in refused.err
    assert f"pid {holder.pid}" in refused.err
    assert (box.queue(), (box.folder / "ran").exists()) == ([], False)


def test_min_memory_skips_small_gpus_and_refuses_the_impossible(box, gpus):
    for index in (0, 1):
        gpus.change(index, memory={"total": 16384, "reserved": 300, "used": 4})
    assert leased(box, "-g 2 --min-memory 20G") == "2,3"
    assert "--min-memory" in box.run("run -g 3 --min-memory 20G true", status=125).err


def test_allow_busy_joins_an_outside_process_only_when_it_must_and_never_a_lease(box, gpus):
    gpus.add_process(0, box.spawn(["sleep", "600"]).pid, mib=30_000)
    assert leased(box, "--allow-busy") == "1"
    box.hold("-g 3")
    assert leased(box, "--allow-busy") == "0"
    refused = box.run("run --allow-busy --min-memory 20G --max-wait 0 true", status=125)
    assert "GPU 0 has less than" in refused.err
    box.run("run -g 2 --allow-busy --max-wait 0 true", status=125)


def test_several_gpus_are_of_one_model_and_then_on_the_closest_link(box, gpus):
    for index, switch in enumerate("abab"):
        gpus.change(index, switch=switch)
    assert leased(box, "-g 2") == "0,2"
    gpus.change(1, nvlink=2)
    gpus.change(2, nvlink=1)
    assert leased(box, "-g 2") == "1,2"
    gpus.change(2, name="Tesla T4")
    assert leased(box, "-g 2") == "1,3"


def test_a_gpu_with_mig_is_never_leased_and_the_error_says_why(box, gpus):
    gpus.change(0, mig=1)
    assert "00000000-" not in leased(box, "-g 3")
    refused = box.run("run -g 4 true", status=125)
    assert "MIG" in refused.err
    assert "not supported" in refused.err


def test_a_stopped_launcher_does_not_hold_the_devices_of_a_job_that_has_ended(box):
    job = box.start("run -g 4 --single sh -c 'echo started; read line'", stdin=subprocess.PIPE)
    job.says("started")
    job.signal(signal.SIGSTOP)
    job.process.stdin.close()
    assert leased(box, "-g 4") == "0,1,2,3"


def test_waiters_take_signals_while_the_driver_hangs_and_go_on_once_it_answers(box, gpus):
    holder = box.hold("-g 4")
    lines = ["run true", "tune -n 1 --minimize a echo a=int(1,9)", "run echo ran"]
    *stopped, patient = waiters = [box.start(line) for line in lines]
    for waiter in waiters:
        waiter.says("waiting for 1 GPU")
    gpus.configure(hangs=True)
    holder.signal(signal.SIGTERM)
    for waiter in waiters:
        waiter.says("the NVIDIA driver, which has not answered")
    for waiter in stopped:
        waiter.signal(signal.SIGTERM)
        waiter.wait(128 + signal.SIGTERM)
    gpus.configure(hangs=False)
    assert patient.wait().out == "ran\n"
