"""A cleaner of /tmp removes files that look old, or all of them."""

import os
import signal

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")


def files(box):
    return sorted(f for f in box.leases.rglob("*") if f.is_file() and "usage" not in f.parent.name)


def remove_folder(box):
    box.leases.rename(box.folder / "gone")
    box.spawn(["rm", "-r", "gone"]).wait()


def remove_files(box):
    for file in files(box):
        file.unlink()


def test_held_files_are_fresh_from_the_start_and_stay_so(box):
    box.run("run -g 4 --single true")
    for file in files(box):
        os.utime(file, (0, 0))
    box.hold("-g 4")
    assert all(file.stat().st_mtime > 0 for file in files(box))
    box.submit("", "true")
    for file in files(box):
        os.utime(file, (0, 0))
    wait_until(lambda: all(file.stat().st_mtime > 0 for file in files(box)))


@pytest.mark.parametrize("clean", [remove_files, remove_folder])
@pytest.mark.parametrize("share", ["", "--memory 30G"])
def test_a_device_stays_leased_though_its_holder_cannot_restore_anything(box, clean, share):
    holder = box.hold(f"-g 4 {share}")
    holder.signal(signal.SIGSTOP)
    clean(box)
    assert box.states() == ["leased"] * 4
    for wish in ("", "--memory 20G"):
        box.run(f"run {wish} --max-wait 0 true", status=125)
    box.run("run --memory 10G --max-wait 0 true", status=0 if share else 125)
    holder.signal(signal.SIGKILL)
    box.run("run -g 4 --single true")


@pytest.mark.parametrize("clean", [remove_files, remove_folder])
def test_leases_and_the_whole_queue_come_back(box, clean):
    holder = box.hold("-g 4")
    box.write("many.txt", "".join(f"echo {n} >> order\n" for n in range(40)))
    box.run("batch many.txt -g 4 --single")
    wait_until(lambda: len(list(box.leases.glob("wait-*"))) == 4)
    # GPU 0 runs nothing, and after a second the holder posts that too.
    wait_until(lambda: list(box.leases.glob("idle-*")))
    before = files(box), box.queue()
    clean(box)
    wait_until(lambda: (files(box), box.queue()) == before)
    assert {device["lease"]["pid"] for device in box.devices()} == {holder.pid}
    assert box.lines("order") == []
    holder.signal(signal.SIGTERM)
    box.run("wait many")
    assert box.lines("order") == [str(n) for n in range(40)]


def test_a_search_restores_the_leases_of_its_trials(box):
    search = box.start("tune -n 4 --minimize a sh -c 'echo . >> on; sleep 600'", "int(1,9)")
    wait_until(lambda: len(box.lines("on")) == 4)
    remove_files(box)
    wait_until(lambda: [device["lease"]["pid"] for device in box.devices()] == [search.pid] * 4)
    assert len(list(box.leases.glob("*.lock"))) == 4


def test_a_nested_command_finds_its_lease_again(box):
    script = "echo in; until [ -e go ]; do sleep 0.01; done; inspan run --single echo nested"
    job = box.start("run -g 4 --single sh -c", script)
    job.says("in")
    remove_folder(box)
    wait_until(lambda: list(box.leases.glob("lease-*")))
    box.write("go", "")
    assert "nested" in job.wait().out


def test_no_job_fails_while_the_folder_is_removed_again_and_again(box):
    box.write("many.txt", "true\n" * 80)
    box.spawn(["sh", "-c", "while :; do rm -rf leases; sleep 0.02; done"])
    box.run("batch many.txt")
    box.run("wait many")
