"""`--memory`: several jobs on one GPU."""

import signal

import pytest

from gpus import EXCLUSIVE_PROCESS
from support import Terminal, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

OUT_OF_MEMORY = "echo 'torch.OutOfMemoryError: CUDA out of memory.' >&2; exit 1"


def shares(box):
    return [[share["memory"] // 1024 for share in device["shares"]] for device in box.devices()]


def compute(box, gpus, options, gibibytes):
    """Start a job whose process holds so much of GPU 0."""
    job = box.start(f"run --devices 0 {options} sh -c 'echo $$; exec sleep 600'")
    gpus.add_process(0, int(wait_until(lambda: job.out)), mib=gibibytes * 1024)
    return job


def test_shares_go_to_the_fullest_gpu_with_room_and_never_beside_a_whole_lease(box):
    box.hold()
    for size in (20, 30, 10, 10, 10, 10):
        box.hold(f"--memory {size}G")
    assert shares(box) == [[], [20, 10, 10], [30, 10], [10]]
    assert "shared by 1 job, with 30.0G left" in box.run("run --max-wait 0 true", status=125).err
    box.run("run --memory 31G --max-wait 0 true", status=125)
    assert box.states() == ["leased"] * 4


def test_shares_that_come_at_once_neither_overfill_a_gpu_nor_spread_out(box):
    holder = box.hold("-g 4")
    jobs = [box.start(f"run --memory {size}G sh -c 'echo on; sleep 600'") for size in [8, 12] * 4]
    wait_until(lambda: len(box.queue()) == 8)
    holder.signal(signal.SIGTERM)
    for job in jobs:
        job.says("on")
    totals = [sum(each) for each in shares(box)]
    assert (sum(totals), max(totals) <= 40, totals[3]) == (80, True, 0)


def test_a_job_for_a_whole_gpu_gets_through_a_stream_of_sharers(box):
    first = box.hold("--devices 0 --memory 10G")
    whole = box.submit("--devices 0", "echo whole >> order")
    sharer = box.start("run --devices 0 --memory 10G sh -c 'echo sharer >> order'")
    sharer.says("is kept for")
    first.signal(signal.SIGTERM)
    sharer.wait()
    box.run(f"wait {whole}")
    assert box.lines("order") == ["whole", "sharer"]


def test_a_job_for_all_gpus_does_not_keep_free_ones_idle_behind_an_old_sharer(box):
    box.hold("--memory 10G")
    box.submit("-g 4", "true")
    assert box.run("run --memory 1G printenv CUDA_VISIBLE_DEVICES").out == "1\n"


def test_a_share_of_several_gpus_and_one_inside_a_share(box):
    box.hold("--devices 2 --memory 30G")
    assert box.run("run -g 2 --single --memory 8G printenv CUDA_VISIBLE_DEVICES").out == "0,2\n"
    inner = "run --memory 10G inspan run --memory 6G inspan run"
    assert "enclosing job has only 6.0G" in box.run(f"{inner} --memory 7G true", status=125).err
    script = """
        inspan run --memory 6G sh -c 'touch on; sleep 600' &
        until [ -e on ]; do sleep 0.01; done
        inspan run --memory 4G true && inspan run --memory 6G --max-wait 0 true
    """
    assert "--max-wait" in box.run("run --memory 10G sh -c", script, status=125).err


def test_what_cannot_be_shared_is_refused_with_the_reason(box, gpus):
    assert "the largest has 40.0G" in box.run("run --memory 41G true", status=125).err
    assert "such as 20G" in box.run("run --memory 10 true", status=2).err
    gpus.change(0, compute_mode=EXCLUSIVE_PROCESS)
    assert "exclusive-process" in box.run("run --devices 0 --memory 1G true", status=125).err
    assert "takes a whole one" in box.run("run --cpu --memory 1G true").err


def test_threads_follow_the_share(box, gpus):
    gpus.configure(gpus=[gpus[0]])
    whole, half = (
        int(box.run(f"run {options} printenv INSPAN_DEVICE_CORES").out)
        for options in ("", "--memory 20G")
    )
    assert half == max(whole // 2, 1)


def test_a_job_that_outgrows_its_share_is_named_everywhere(box, gpus):
    hog = compute(box, gpus, "--memory 10G --name hog", 25)
    hog.says("this job holds 25.0G of GPU 0, but its share is 10.0G")
    victim = box.run("run --devices 0 --memory 10G sh -c", OUT_OF_MEMORY, status=1)
    assert "a neighbour holds 25.0G of GPU 0, but its share is 10.0G" in victim.err
    assert f"job 1 (hog), pid {hog.pid}" in victim.err
    assert "25.0G (over its share)" in box.run("status").out
    assert box.devices()[0]["shares"][0]["memory.used"] == 25 * 1024
    assert box.json("why hog --seconds 1 --json")["health"] == "over-share"
    box.run("run --devices 0 --memory 20G --max-wait 0 true", status=125)
    terminal = Terminal(box, columns=120)
    terminal.type("inspan top")
    assert "[hog, 10.0G share]" in terminal.shows("1 share, 15.0G left")
    terminal.close()


def test_a_neighbour_that_keeps_to_its_share_is_not_blamed(box, gpus):
    neighbour = compute(box, gpus, "--memory 20G", 19)
    victim = box.run("run --devices 0 --memory 10G sh -c", OUT_OF_MEMORY, status=1)
    assert "no neighbour was seen to outgrow" in victim.err
    assert "share of 20.0G on GPU 0, and holds 19.0G" in box.run("why 1 --seconds 1").out
    assert "warning" not in neighbour.err


def test_a_process_outside_inspan_closes_a_shared_gpu(box, gpus):
    compute(box, gpus, "--memory 10G", 5)
    gpus.add_process(0, box.spawn(["sleep", "600"]).pid, mib=20 * 1024)
    line = "run --devices 0 --max-wait 0"
    assert "outside Inspan" in box.run(f"{line} --memory 1G true", status=125).err
    box.run(f"{line} --allow-busy --memory 10G true")
    box.run(f"{line} --allow-busy --memory 11G true", status=125)
