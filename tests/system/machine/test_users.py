"""Several Unix users on one machine."""

import json
import signal

import pytest

from benchmarks.machine import faults
from benchmarks.server import USERS, shared_server

from support import BUILD, wait_until

pytestmark = pytest.mark.root


@pytest.fixture
def server():
    with shared_server(BUILD, gpus=2) as server:
        yield server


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


@pytest.mark.slow
def test_a_seeded_run_of_random_faults_breaks_no_promise():
    outcome = faults.simulate(BUILD, jobs=200, seed=1)
    assert outcome.broken_promises() == []
    assert len(outcome.faults) >= 8, "every kind of process was killed and stopped"
