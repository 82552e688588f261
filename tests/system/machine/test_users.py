"""Several Unix users on one machine."""

import json
import os
import signal

import pytest

from benchmarks.machine import faults
from benchmarks.server import USERS

from support import BUILD, wait_until

pytestmark = pytest.mark.root


def start(box, server, user, line, *words):
    options = server.as_user(user)
    return box.start(line, *words, **options)


@pytest.mark.parametrize("first", USERS, ids=lambda user: f"umask {user.umask:03o}")
def test_leases_and_the_queue_hold_between_users_whoever_came_first(box, server, first):
    second, third = (user for user in USERS if user != first)
    holder = start(box, server, first, "run -g 2 --single sh -c 'echo holding; exec sleep 600'")
    holder.says("holding")
    waiter = start(box, server, second, "run -g 2 --single id -u")
    waiter.says(f"leased by {first.uid}")
    status = json.loads(start(box, server, third, "status --json").wait().out)
    assert [gpu["lease"]["user"] for gpu in status["gpus"]] == [str(first.uid)] * 2
    assert [ticket["user"] for ticket in status["queue"]] == [str(second.uid)]

    holder.signal(signal.SIGKILL)
    assert waiter.wait().out == f"{second.uid}\n"
    start(box, server, third, "run -g 2 --single --max-wait 0 true").wait()


def test_a_user_can_neither_see_nor_stop_the_job_of_another(box, server):
    owner, other, _ = USERS
    job = start(box, server, owner, "run sh -c 'echo secret; exec sleep 600'")
    job.says("secret")
    for environment in ({}, {"HOME": str(server.home(owner))}):
        options = server.as_user(other)
        options["env"] |= environment
        assert "no job 1" in box.run("stop 1", status=1, **options).err
        assert "secret" not in box.run("logs 1", status=1, **options).out
    assert job.process.poll() is None
    start(box, server, owner, "stop 1").wait()
    job.wait(143)


def test_the_ticket_of_another_users_dead_waiter_blocks_nobody(box, server):
    holder = start(box, server, USERS[0], "run -g 2 --single sh -c 'echo holding; exec sleep 600'")
    holder.says("holding")
    dead = start(box, server, USERS[1], "run -g 2 true")
    dead.says("waiting")
    dead.signal(signal.SIGKILL)
    holder.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    start(box, server, USERS[2], "run -g 2 --single --max-wait 0 true").wait()


def batch_of(box, server, user, count, options=""):
    order = server.folder / "order"
    order.touch()
    order.chmod(0o666)
    file = server.folder / f"jobs{user.uid}.txt"
    file.write_text("".join(f"echo {user.uid} {n} >> {order}\n" for n in range(count)))
    file.chmod(0o644)
    start(box, server, user, f"batch --name jobs {options} {file}").wait()
    return order


def hold_all(box, server):
    holder = start(box, server, USERS[0], "run -g 2 --single sh -c 'echo holding; exec sleep 600'")
    holder.says("holding")
    return holder


def test_users_take_turns_and_each_ones_jobs_keep_their_order(box, server):
    holder = hold_all(box, server)
    counts = dict(zip(USERS, (30, 10, 3), strict=True))
    for user, count in counts.items():
        order = batch_of(box, server, user, count, "-g 2 --single")
    turns = [(u.uid, n) for n in range(30) for u in USERS if n < counts[u]]
    status = json.loads(start(box, server, USERS[2], "status --json").wait().out)
    assert [tuple(map(int, job["command"].split()[1:3])) for job in status["queue"]] == turns
    holder.signal(signal.SIGTERM)
    for user in USERS:
        start(box, server, user, "wait jobs").wait()
    assert [tuple(map(int, line.split())) for line in order.read_text().splitlines()] == turns


def test_first_passes_only_ones_own_jobs(box, server):
    holder = hold_all(box, server)
    for user in USERS[1:]:
        order = batch_of(box, server, user, 8, "-g 2 --single")
    start(box, server, USERS[2], "first 8").wait()
    holder.signal(signal.SIGTERM)
    for user in USERS[1:]:
        start(box, server, user, "wait jobs").wait()
    assert order.read_text().splitlines()[:4] == ["61002 0", "61003 7", "61002 1", "61003 0"]


def test_whoever_holds_a_lock_file_keeps_it_fresh_though_another_user_made_it(box, server):
    start(box, server, USERS[1], "run -g 2 --single true").wait()
    locks = list((server.folder / "leases").glob("*.lock"))
    for lock in locks:
        os.utime(lock, (0, 0))
    hold_all(box, server)
    assert [lock.stat().st_mtime > 0 for lock in locks] == [True, True]


def test_a_user_whose_folders_were_taken_by_another_still_queues(box, server):
    holder = hold_all(box, server)
    for kind in ("queue", "usage"):
        (server.folder / f"leases/{kind}-{USERS[1].uid}").mkdir(mode=0o700)
    order = batch_of(box, server, USERS[1], 6, "-g 2 --single")
    holder.signal(signal.SIGTERM)
    start(box, server, USERS[1], "wait jobs").wait()
    assert order.read_text().splitlines() == [f"61002 {n}" for n in range(6)]


def test_usage_shows_every_user_to_every_user(box, server):
    for user in USERS[:2]:
        start(box, server, user, "run sleep 0.1").wait()
    usage = json.loads(start(box, server, USERS[2], "usage --json").wait().out)
    assert sorted(row["user"] for row in usage["users"]) == ["61001", "61002"]


@pytest.mark.slow
def test_a_seeded_run_of_random_faults_breaks_no_promise():
    outcome = faults.simulate(BUILD, jobs=300, seed=1)
    assert outcome.broken_promises == []
    assert len(outcome.faults) >= 10, "every kind of process was killed and stopped"
    assert len(+outcome.kinds) == 6, "every kind of job was among them"
