"""Many waiting jobs: only the first few of a line are awake, and the rest sleep behind them."""

import json
import shutil
import signal

import psutil
import pytest

from support import Terminal, wait_until

pytestmark = pytest.mark.usefixtures("gpus")


def queue_many(box, count, options="-g 4 --single"):
    box.write("many.txt", "".join(f"echo {n} >> order\n" for n in range(count)))
    box.run(f"batch many.txt {options}")
    return box.jobs("many")


def order(box):
    return [int(line) for line in box.lines("order")]


def has_driver(pid):
    return any("libnvidia-ml" in each.path for each in psutil.Process(pid).memory_maps())


@pytest.mark.parametrize("in_a_batch", [True, False])
def test_those_far_back_have_no_ticket_and_no_driver_and_start_in_order(box, in_a_batch):
    holder = box.hold("-g 4")
    if in_a_batch:
        queue_many(box, 30)
    for n in range(0 if in_a_batch else 30):
        box.submit("-g 4 --name many", f"echo {n} >> order")
    pids = [job["pid"] for job in box.jobs("many")]
    assert [waiter["pid"] for waiter in box.queue()] == pids
    assert len(list(box.leases.glob("wait-*"))) == 4
    assert not any(map(has_driver, pids[4:]))
    holder.signal(signal.SIGTERM)
    box.run("wait many")
    assert order(box) == list(range(30))
    assert box.queue() == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP])
def test_the_line_closes_around_jobs_that_die_or_are_suspended(box, number):
    holder = box.hold("-g 4")
    jobs = queue_many(box, 16)
    hit = [0, 1, 2, 3, 4, 8, 9, 15]
    for n in hit:
        psutil.Process(jobs[n]["pid"]).send_signal(number)
    holder.signal(signal.SIGTERM)
    box.run("wait", *(str(job["id"]) for n, job in enumerate(jobs) if n not in hit))
    assert order(box) == [n for n in range(16) if n not in hit]
    for n in hit if number == signal.SIGSTOP else []:
        psutil.Process(jobs[n]["pid"]).resume()
    box.run("wait many", status=int(number != signal.SIGSTOP))
    wait_until(lambda: not box.survivors())


def test_a_job_that_asks_for_something_else_is_not_held_up_by_a_long_line(box):
    box.hold("--devices 0")
    queue_many(box, 12, "--devices 0")
    assert box.run("run printenv CUDA_VISIBLE_DEVICES").out == "1\n"


def test_one_users_jobs_of_different_sizes_keep_their_order(box):
    holder = box.hold("-g 4")
    for n in range(14):
        box.submit(f"-g {3 + n % 2} --name many", f"echo {n} >> order")
    holder.signal(signal.SIGTERM)
    box.run("wait many")
    assert order(box) == list(range(14))


def test_a_later_job_does_not_pass_its_users_sleeping_ones_when_many_gpus_come_free(box):
    box.use_gpus(8)
    holder = box.hold("-g 8")
    box.write("many.txt", "sleep 600\n" * 12)
    box.run("batch many.txt")
    box.submit("-g 4", "sleep 600")
    holder.signal(signal.SIGTERM)
    wait_until(lambda: sum(len(job["devices"]) for job in box.jobs("")) == 8)
    assert [job["state"] for job in box.jobs("")] == ["running"] * 8 + ["waiting"] * 5


def test_a_job_far_back_is_still_refused_at_once_if_it_could_never_start(box):
    box.hold("-g 4")
    queue_many(box, 6)
    assert "this machine has 4" in box.run("run -g 5 true", status=125).err
    box.run("run -g 4 no-such-program", status=127)
    box.run("run -g 4 --nproc-per-node 0 true", status=2)
    assert "--max-wait" in box.run("run -g 4 --max-wait 0 true", status=125).err


def test_first_moves_jobs_from_anywhere_to_the_front_in_the_order_typed(box):
    holder = box.hold("-g 4")
    ids = [str(job["id"]) for job in queue_many(box, 12)]
    box.run("first", ids[2])
    box.run("first", ids[9], ids[6])
    expected = [9, 6, 2, 0, 1, 3, 4, 5, 7, 8, 10, 11]
    assert [int(waiter["command"].split()[1]) for waiter in box.queue()] == expected
    assert "is running" in box.run("first 1", status=1).err
    holder.signal(signal.SIGTERM)
    box.run("wait many")
    assert order(box) == expected


def test_first_moves_a_search_too(box):
    holder = box.hold("-g 4")
    queue_many(box, 2)
    line = "tune --detach -g 4 --single -n 1 --minimize a sh -c 'echo 9 >> order; echo $0'"
    search = box.run(line, "a=int(1,9)").out.strip()
    wait_until(lambda: len(box.queue()) == 3)
    box.run("first", search)
    holder.signal(signal.SIGTERM)
    box.run("wait many", search)
    assert order(box) == [9, 0, 1]


def test_status_ps_and_top_stay_short(box):
    box.hold("-g 4")
    queue_many(box, 120)
    for _ in range(25):
        box.submit("", "true")
    status = box.run("status").out
    assert (len(status.splitlines()), "and 135 more: 135 of " in status) == (18, True)
    listing = box.run("ps").out
    assert "120 jobs: 120 waiting" in listing
    assert (len(listing.splitlines()), "and 5 more that wait" in listing) == (24, True)
    terminal = Terminal(box)
    terminal.type("inspan top")
    assert "of 146)" in terminal.shows("145 waiting")
    terminal.close()
    assert "stopped 146 jobs" in box.run("stop --all").err
    assert (box.queue(), order(box), box.jobs("")) == ([], [], [])


def copy_records(box, ids, **changes):
    jobs = box.folder / "state/inspan/jobs"
    record = json.loads((jobs / "1/job.json").read_text()) | changes
    for number in ids:
        (jobs / str(number)).mkdir()
        (jobs / f"{number}/job.json").write_text(json.dumps(record))
    return jobs


def test_ids_go_on_past_jobs_of_other_releases_and_old_ones_go_a_few_at_a_time(box):
    box.run("run true")
    jobs = copy_records(box, range(2, 1100), started=1, ended=2)
    shutil.rmtree(jobs / "1")
    assert [box.submit("", "true") for _ in range(2)] == [1100, 1101]
    assert min(int(folder.name) for folder in jobs.iterdir()) == 8
    shutil.rmtree(jobs)
    assert box.submit("", "true") == 1


def test_ps_does_not_read_ended_jobs_again_and_still_finds_all_that_are_alive(box):
    box.hold()
    jobs = copy_records(box, range(2, 300), state="done", ended=2)
    assert [job["id"] for job in box.jobs("")] == [1]
    shutil.copy(jobs / "1/job.json", jobs / "7")
    (jobs / "7/lock").symlink_to(jobs / "1/lock")
    box.hold()
    assert [job["id"] for job in box.jobs("")] == [1, 300]
