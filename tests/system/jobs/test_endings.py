"""However a job ends, no process of it is left, and only then are its devices free."""

import os
import signal

import psutil
import pytest

from support import is_running, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# Each rank leaves an orphan in a session of its own that ignores SIGTERM.
STUBBORN = """
    #!/bin/sh
    (setsid sh -c 'trap "" TERM INT HUP; echo $$ >> pids; exec sleep 600' &)
    echo $$ >> pids
    until [ -e "exit$RANK" ]; do sleep 0.02; done
    exit "$(cat "exit$RANK")"
"""
ANY_ALIVE = "for pid in $(cat pids); do [ -e /proc/$pid ] && echo $pid; done; true"


def exit_with(box, *codes):
    for rank, code in codes:
        box.write("draft", str(code)).replace(box.folder / f"exit{rank}")


ENDINGS = {
    "success": (lambda box, job: exit_with(box, (0, 0), (1, 0)), 0),
    "a rank fails": (lambda box, job: exit_with(box, (1, 7)), 7),
    "SIGTERM": (lambda box, job: job.signal(signal.SIGTERM), 143),
    "SIGINT": (lambda box, job: job.signal(signal.SIGINT), 130),
    "SIGHUP": (lambda box, job: job.signal(signal.SIGHUP), 129),
    "launcher killed": (lambda box, job: job.signal(signal.SIGKILL), -9),
    "group killed": (lambda box, job: os.killpg(job.pid, signal.SIGKILL), -9),
    "keeper killed": (lambda box, job: job.keepers()[0].kill(), 125),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_next_job_finds_no_process_of_the_last(box, ending):
    box.write("job.sh", STUBBORN)
    job = box.start("run -g 2 --devices 0-1 --grace 1s ./job.sh")
    box.pids("pids", 4)
    following = box.start("run --devices 0 sh -c", ANY_ALIVE)
    following.says("waiting")

    act, status = ENDINGS[ending]
    act(box, job)
    job.wait(status)
    assert following.wait().out == ""
    wait_until(lambda: not box.survivors())
    assert box.states() == ["free"] * 4


def test_the_lease_outlasts_a_killed_launcher_until_the_keeper_has_cleaned_up(box):
    job = box.start("run -g 2 sh -c 'echo $$ >> pids; exec sleep 600'")
    box.pids("pids", 2)
    (keeper,) = job.keepers()
    keeper.suspend()
    job.signal(signal.SIGKILL)
    job.wait(-9)
    assert box.states().count("leased") == 2
    keeper.resume()
    wait_until(lambda: box.states() == ["free"] * 4)
    assert not any(map(is_running, box.pids("pids", 2)))


def test_ranks_die_when_launcher_and_keeper_die_at_once(box):
    job = box.start("run -g 2 sh -c 'echo $$ >> pids; exec sleep 600'")
    ranks = box.pids("pids", 2)
    (keeper,) = job.keepers()
    job.signal(signal.SIGSTOP)
    keeper.kill()
    job.signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, ranks)))


def test_a_rank_that_ignores_sigterm_is_killed_after_another_fails(box):
    script = """
        trap "" TERM
        if [ "$RANK" = 0 ]; then touch ready; exec sleep 600; fi
        until [ -e ready ]; do sleep 0.01; done; exit 3
    """
    box.run("run -g 2 sh -c", script, status=3)
    assert not box.survivors()


def test_ranks_may_save_after_the_first_interrupt_and_die_at_the_second(box):
    script = "trap 'sleep 0.2; echo saved' INT; echo $$ >> pids; while :; do sleep 0.02; done"
    job = box.start("run -g 2 sh -c", script)
    box.pids("pids", 2)
    job.signal(signal.SIGINT)
    job.says("saved\nsaved")
    job.signal(signal.SIGINT)
    job.wait(130)
    assert not box.survivors()


def test_a_child_that_the_shell_left_us_is_not_taken_for_a_stray(box):
    script = "sleep 600 & echo $! > own; exec inspan run sh -c 'echo $$ > pids; exec sleep 600'"
    job = box.spawn(["sh", "-c", script])
    box.pids("pids", 1)
    job.keepers()[0].kill()
    job.wait(125)
    assert is_running(box.pids("own", 1)[0])


def test_ctrl_z_pauses_the_ranks_and_fg_continues_them(box, terminal):
    terminal.type("inspan run -g 2 sh -c 'echo $$ >> pids; exec sleep 600'")
    ranks = [psutil.Process(pid) for pid in box.pids("pids", 2)]
    terminal.press("C-z")
    wait_until(lambda: all(rank.status() == psutil.STATUS_STOPPED for rank in ranks))
    terminal.shows("Stopped")
    terminal.type("fg; echo status=$?")
    wait_until(lambda: all(rank.status() == psutil.STATUS_SLEEPING for rank in ranks))
    terminal.press("C-c")
    terminal.shows("status=130")


@pytest.mark.parametrize("how", ["", "--kill"])
def test_a_reader_that_has_stopped_does_not_hold_up_stop(box, how):
    reader, writer = os.pipe()
    job = box.start(
        "run --grace 1s sh -c 'head -c 200000 /dev/zero; touch full; yes'", stdout=writer
    )
    wait_until((box.folder / "full").exists)
    box.run(f"stop 1 {how}")
    job.wait(None)
    assert not box.survivors()
    assert box.run("logs 1").out.count("\0") == 200000
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(("number", "wrapper"), [(signal.SIGUSR1, "exec"), (signal.SIGTERM, "")])
def test_a_signal_reaches_the_script_that_saves(box, number, wrapper):
    box.write(
        "save.py",
        f"""
        import signal, sys, time
        signal.signal({int(number)}, lambda *_: sys.exit("saved"))
        print("ready")
        time.sleep(600)
        """,
    )
    job = box.start("run --grace 10m sh -c", f"trap : TERM; {wrapper} python save.py; true")
    job.says("ready")
    job.signal(number)
    assert "saved" in job.wait(None).err


def test_each_ctrl_c_at_a_prompt_is_forgotten(box, terminal):
    terminal.type("inspan run --grace 1s python -q; echo status=$?")
    terminal.shows(">>>")
    for count in (1, 2):
        terminal.press("C-c")
        wait_until(lambda n=count: terminal.screen().count("the job goes on") == n)
    terminal.type("exit()")
    terminal.shows("status=0")
