"""This program and the last release's, in one lease folder."""

import json
import signal

import pytest

from benchmarks.last_release import MissingReleaseError, last_release

from support import wait_until

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer, pytest.mark.xdist_group("old")]

HOLD = "echo holding; exec sleep 600"


@pytest.fixture
def old(box):
    try:
        program = last_release()
    except MissingReleaseError as error:
        pytest.skip(str(error))
    return lambda line, *words: box.spawn([program, *line.split(), *words])


def test_neither_takes_what_the_other_holds(box, old):
    box.hold()
    box.hold("--memory 1G")
    old("run --single sh -c", HOLD).says("holding")
    assert old("run printenv CUDA_VISIBLE_DEVICES").wait().out == "3\n"
    old("run -g 2 --allow-busy --max-wait 1s true").wait(125)
    assert box.run("run printenv CUDA_VISIBLE_DEVICES").out == "3\n"
    box.run("run --devices 2 --memory 1G --max-wait 0 true", status=125)


def test_it_cannot_take_the_gpu_of_a_sharer_that_is_suspended(box, old):
    box.hold("--devices 0 --memory 1G").signal(signal.SIGSTOP)
    assert old("run printenv CUDA_VISIBLE_DEVICES").wait().out == "1\n"
    for marker in box.leases.glob("wait-*"):
        marker.unlink()
    old("run --devices 0 --max-wait 1s true").wait(125)


def test_its_job_keeps_its_gpu_when_a_cleaner_takes_the_lock_file(box, old):
    old("run -g 4 --single sh -c", HOLD).says("holding")
    for lock in box.leases.glob("*.lock"):
        lock.unlink()
    for wish in ("", "--memory 1G"):
        box.run(f"run {wish} --max-wait 0 true", status=125)


def test_it_respects_a_lock_file_that_was_restored(box, old):
    box.hold("-g 4")
    for lock in box.leases.glob("*.lock"):
        lock.unlink()
    wait_until(lambda: len(list(box.leases.glob("*.lock"))) == 4)
    old("run --max-wait 1s true").wait(125)


def test_its_waiter_gets_a_turn_among_a_long_line_and_among_sharers(box, old):
    holder = box.hold("-g 4")
    box.write("many.txt", "".join(f"echo {n} >> order\n" for n in range(12)))
    box.run("batch many.txt -g 4 --single --memory 30G")
    waiter = old("run -g 4 --single sh -c", "echo old >> order")
    waiter.says("waiting")
    holder.signal(signal.SIGTERM)
    waiter.wait()
    box.run("wait many")
    assert box.lines("order") == ["0", "old", *map(str, range(1, 12))]


def test_each_lists_and_stops_the_others_jobs(box, old):
    theirs = int(old("run --detach -g 4 --single sleep 600").wait().out)
    ours = box.submit("--name new", "sleep 600")
    later = int(old("run --detach true").wait().out)
    follower = box.submit(f"--after-any {theirs}", "true")
    listed = json.loads(old("ps --json").wait().out)["jobs"]
    assert [job["id"] for job in listed] == [theirs, ours, later, follower] == [1, 2, 3, 4]
    assert "earlier release" in box.run(f"first {later}", status=1).err
    old(f"stop {ours}").wait()
    box.run(f"stop {theirs}")
    box.run(f"wait {later} {follower}")
    assert "earlier release" in box.run(f"rerun {later}", status=1).err
