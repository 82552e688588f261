"""--detach, ps, logs and stop."""

import json
import shutil
import signal

import pytest

from support import ROOT, is_running, wait_until

pytestmark = pytest.mark.usefixtures("gpus")

GATED = 'echo "rank $RANK starts"; echo $$ >> pids; until [ -e go ]; do sleep 0.01; done; echo ends'


def jobs(box, options=""):
    return box.json(f"ps --json {options}")["jobs"]


def states(box):
    return [(job["state"], job["exit_status"]) for job in jobs(box, "--all")]


def test_a_detached_job_is_listed_and_its_log_can_be_followed_to_the_end(box):
    assert box.run("run -g 2 --detach sh -c", GATED).out == "1\n"
    (job,) = jobs(box)
    assert (job["id"], job["kind"], job["state"], job["devices"]) == (1, "run", "running", [0, 1])
    assert "running" in box.run("ps").out
    follower = box.start("logs 1 -f")
    follower.says("rank 1 starts")
    box.write("go", "")
    assert follower.wait().out.count("ends\n") == 2
    assert box.run("logs 1 --rank 1").out == "rank 1 starts\nends\n"
    assert (jobs(box), states(box)) == ([], [("done", 0)])


def test_a_detached_job_holds_none_of_its_callers_streams(box):
    shell = box.spawn(["sh", "-c", 'echo "id=$(inspan run --detach sleep 600 2>&1 | tail -n 1)"'])
    assert shell.wait().out == "id=1\n"


def test_a_detached_job_may_wait_and_be_stopped_meanwhile(box):
    box.hold("-g 4")
    assert box.run("run --detach touch ran").out == "2\n"
    assert jobs(box)[1]["state"] == "waiting"
    box.run("stop 2")
    assert (states(box)[1], (box.folder / "ran").exists()) == (("stopped", 143), False)


def test_detach_reports_what_keeps_a_job_from_starting(box):
    assert "not found" in box.run("run --detach no-such-command", status=127).err
    box.hold("-g 4")
    refused = box.run("run --detach --max-wait 0 true", status=125)
    assert (refused.out, "--max-wait" in refused.err) == ("", True)


def test_the_log_of_a_detached_job_ends_with_why_it_failed(box):
    box.run("run --detach sh -c 'echo oops >&2; exit 7'")
    log = box.run("logs 1 -f").out
    assert log.startswith("oops\nerror: the command exited with status 7")
    assert states(box) == [("failed", 7)]


@pytest.mark.parametrize("line", ["inspan run -g 2 --detach {}", "nohup inspan run -g 2 {} &"])
def test_a_job_survives_logout(box, terminal, line):
    box.write("job.sh", GATED)
    terminal.type(line.format("./job.sh"))
    terminal.type("echo $$ > shell")
    box.pids("pids", 2)
    (shell,) = box.pids("shell", 1)
    terminal.type("kill -HUP $$")
    wait_until(lambda: not is_running(shell))
    box.write("go", "")
    assert box.run("logs 1 -f").out.count("ends\n") == 2
    assert states(box) == [("done", 0)]


@pytest.mark.parametrize(("option", "saves"), [("", True), ("--kill", False)])
def test_stop_returns_once_every_process_is_gone(box, option, saves):
    script = """
        setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &
        trap 'sleep 0.2; touch saved; exit' TERM; echo $$ >> pids; while :; do sleep 0.01; done
    """
    box.run("run -g 2 --detach --grace 2s sh -c", script)
    pids = box.pids("pids", 4)
    box.run(f"stop 1 {option}")
    assert not any(map(is_running, pids))
    assert box.states() == ["free"] * 4
    assert (box.folder / "saved").exists() == saves
    assert "already ended" in box.run("stop 1").err


def test_stop_ends_a_job_whose_launcher_and_keeper_are_both_stopped(box):
    job = box.hold()
    job.keepers()[0].suspend()
    job.signal(signal.SIGSTOP)
    box.run("stop 1")
    job.wait(143)


def test_stop_spares_a_process_that_has_reused_the_launchers_id(box):
    # The stopped keeper keeps the job alive. In a namespace of our own we can choose the next id.
    script = """
        inspan run -g 2 sh -c 'echo $PPID > keeper; exec sleep 600' & launcher=$!
        until [ -s keeper ]; do sleep 0.01; done
        kill -STOP "$(cat keeper)"; kill -KILL $launcher; wait $launcher
        sleep 0.02; echo $((launcher - 1)) > /proc/sys/kernel/ns_last_pid
        sleep 600 & innocent=$!
        [ $innocent = $launcher ] && inspan stop 1 && kill -USR1 $innocent || exit
        wait $innocent; kill -l $?
    """
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    assert box.spawn([*namespace, "bash", "-c", script]).wait().out == "USR1\n"


def test_a_search_can_be_detached_listed_stopped_and_resumed(box):
    line = "tune -n 4 --parallel 2 --study s --minimize loss {} sh -c"
    words = (f"{GATED}; echo loss=1", "x=uniform(0,1)")
    assert box.run(line.format("--detach"), *words).out == "1\n"
    pids = box.pids("pids", 2)
    wait_until(lambda: jobs(box)[0]["devices"] == [0, 1])
    assert [(job["kind"], job["study"]) for job in jobs(box)] == [("tune", "s")]
    box.run("stop 1")
    assert not any(map(is_running, pids))
    box.write("go", "")
    box.run(line.format("--detach"), *words)
    assert "trial 3" in box.run("logs 2 -f").out
    assert box.sql("SELECT state FROM trials") == [("COMPLETE",)] * 4


def test_a_job_that_was_killed_is_listed_as_such(box):
    box.hold().signal(signal.SIGKILL)
    wait_until(lambda: states(box) == [("killed", None)])


def test_jobs_that_start_at_once_get_different_ids(box):
    started = [box.start("run --detach true") for _ in range(12)]
    assert sorted(int(job.wait().out) for job in started) == list(range(1, 13))


def test_a_job_runs_even_where_it_can_have_no_record(box):
    box.write("state", "a file in the way")
    job = box.run("run echo works")
    assert (job.out, "no log" in job.err) == ("works\n", True)
    box.run("run --detach true", status=125)


def test_a_record_of_version_1_from_another_machine_opens_and_is_never_signalled(box):
    shutil.copytree(ROOT / "tests/fixtures/job-v1", box.folder / "state/inspan/jobs/7")
    stored = json.loads((ROOT / "tests/fixtures/job-v1/job.json").read_text())
    (job,) = jobs(box, "--all")
    assert (job["id"], job["state"], job["command"]) == (7, "remote", stored["command"])
    assert stored["host"] in box.run("stop 7", status=1).err
    assert box.run("run --detach true").out == "8\n"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("logs 9", 1, "no job 9"),
        ("stop 9", 1, "no job 9"),
        ("logs 1 --rank 2", 1, "no rank 2"),
        ("stop x", 2, '"x"'),
        ("logs", 2, "JOB"),
    ],
)
def test_a_wrong_job_or_rank_is_named(box, line, status, cause):
    box.run("run -g 2 true")
    assert cause in box.run(line, status=status).err
