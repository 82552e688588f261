"""`--idle-timeout`, idle times in `status`, and `inspan usage`."""

import datetime
import json
import os
import signal
import time

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# In the stand-in, GPU N is 10 N percent busy.
IDLE, BUSY = "--devices 0", "--devices 3"


def test_an_idle_job_is_warned_and_then_ended(box):
    job = box.run(f"run {IDLE} --idle-timeout 1s sleep 600", status=124)
    assert job.err.index("--idle-timeout ends it in") < job.err.index("--idle-timeout ended")
    assert box.states() == ["free"] * 4


def test_a_job_goes_on_while_any_of_its_gpus_works_or_the_driver_cannot_tell(box, gpus):
    busy = box.start("run -g 2 --devices 0-1 --single --idle-timeout 1s sleep 2.5")
    gpus.change(2, utilization=None)
    unknown = box.start("run --devices 2 --idle-timeout 1s sh -c 'echo $$; exec sleep 2.5'")
    gpus.add_process(2, int(wait_until(lambda: unknown.out)))
    busy.wait()
    unknown.wait()
    assert busy.err == ""


def test_work_after_the_warning_starts_the_count_anew(box, gpus):
    job = box.start(f"run {IDLE} --idle-timeout 4s sleep 600")
    job.says("have been idle")
    gpus.change(0, utilization=50)
    wait_until(lambda: not list(box.leases.glob("idle-*")))
    gpus.change(0, utilization=0)
    assert job.wait(124).err.count("have been idle") == 2


def test_a_sharer_is_not_kept_alive_by_its_neighbours_work(box, gpus):
    options = f"run {BUSY} --memory 1G --idle-timeout 2s"
    worker = box.start(f"{options} sh -c 'echo $$; exec sleep 600'")
    gpus.add_process(3, int(wait_until(lambda: worker.out)))
    box.run(f"{options} sleep 600", status=124)
    assert worker.process.poll() is None


def test_a_shell_that_holds_gpus_is_ended(terminal):
    terminal.type(f"inspan run {IDLE} --idle-timeout 1s --grace 1s bash --norc; echo status $?")
    assert "have been idle" in terminal.shows("status 124")


def test_on_cores_a_job_is_idle_when_it_uses_no_time(box):
    box.run("run --cpu --idle-timeout 1s sleep 600", status=124)
    box.run("run --cpu --idle-timeout 1s sh -c 'timeout 2 sh -c \"while :; do :; done\"; true'")


def test_status_shows_how_long_a_held_gpu_has_been_idle(box, gpus):
    box.hold(IDLE)
    box.hold(BUSY)
    wait_until(lambda: (box.devices()[0]["idle_seconds"] or 0) >= 2)
    assert [device["idle_seconds"] for device in box.devices()[1:]] == [None] * 3
    assert box.run("status").out.count("idle for") == 1
    gpus.change(0, utilization=5)
    assert box.devices()[0]["idle_seconds"] is None


def own_usage(box, options=""):
    (row,) = box.json(f"usage --json {options}")["users"]
    return 3600 * row["gpu_hours"], row["busy_percent"], 3600 * row["waited_hours"]


def test_usage_counts_gpus_shares_load_and_waiting_but_no_nested_job(box):
    start = time.monotonic()
    box.run("run -g 2 --devices 1,3 inspan run --single sh -c 'sleep 1 # secret'")
    most = 2 * (time.monotonic() - start)
    held, busy, waited = own_usage(box)
    assert (2 <= held <= most, busy, waited) == (True, 20, 0)
    start = time.monotonic()
    box.run(f"run {BUSY} --memory 10G sleep 1")
    assert 0.25 <= own_usage(box)[0] - held <= (time.monotonic() - start) / 4
    assert not any(b"secret" in f.read_bytes() for f in box.leases.rglob("*") if f.is_file())

    holder = box.hold("-g 4")
    waiter = box.start("run true")
    wait_until(lambda: own_usage(box)[2] > 0.5)
    holder.signal(signal.SIGKILL)
    waiter.wait()
    assert own_usage(box)[2] > 0.5
    assert box.json("usage --cpu --json")["users"] == []


def day_file(box, days_ago):
    day = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=days_ago)
    file = box.leases / f"usage-{os.geteuid()}" / day.strftime("%Y-%m-%d")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def hour(days_ago, **changes):
    times = {"span": 3600, "held": 7200, "measured": 7200, "busy": 1800, "waited": 0}
    return (
        json.dumps({"end": time.time() - 86400 * days_ago, "cpu": False} | times | changes) + "\n"
    )


def test_usage_goes_back_as_far_as_it_is_asked_to(box):
    for days_ago in (0, 3, 10):
        day_file(box, days_ago).write_text(hour(days_ago))
    hours = [own_usage(box, since)[0] / 3600 for since in ("--since 30m", "", "--since 30d")]
    assert hours == pytest.approx([1, 4, 6], abs=0.1)
    assert box.run("usage").out.split()[-3:-1] == ["4.00", "25%"]


def test_usage_leaves_out_what_cannot_be_true_or_is_too_large(box):
    lies = [
        hour(0, held=1e300),
        hour(0, busy=-1),
        hour(0, span="x"),
        hour(-9),
        "[" * 9999,
        "\x1b[2J",
    ]
    day_file(box, 0).write_text(hour(0) + "\n".join(lies))
    day_file(box, 1).touch()
    os.truncate(day_file(box, 1), 1 << 40)
    os.mkfifo(day_file(box, 2))
    day_file(box, 3).symlink_to("/dev/zero")
    (box.leases / "usage-61001").symlink_to(day_file(box, 0).parent)
    job = box.run("usage")
    assert (job.out.split()[-3], len(job.out.splitlines())) == ("2.00", 2)
    assert "damaged or too large" in job.err
