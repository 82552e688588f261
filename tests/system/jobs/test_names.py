"""Names, `--after`, `wait`, `stop`, `rerun`, and the user's defaults."""

import signal

import psutil
import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

GATE = "until [ -e go ]; do sleep 0.01; done"


def states(box, words="--all"):
    return [job["state"] for job in box.jobs(words)]


def test_a_name_stands_for_its_jobs_wherever_an_id_does(box):
    for n in range(2):
        box.submit("--name 'my runs'", f"echo hello {n}; sleep 600")
    other = box.submit("", "sleep 600")
    wait_until(lambda: box.run("logs 'my runs'").out.count("\nhello") == 2)
    assert [job["id"] for job in box.json("why 'my runs' --seconds 0.2 --json")["jobs"]] == [1, 2]
    assert "my runs" in box.run("ps").out
    assert "did you mean my runs?" in box.run("stop 'my run'", status=2).err
    box.run(f"stop 99 {other}", status=1)
    assert states(box) == ["running"] * 3
    box.run(f"stop 'my runs' {other}")
    assert states(box) == ["stopped"] * 3


@pytest.mark.parametrize("name", ["17", "a,b", "../x", "-x", " x", "x" * 101, "a\x1b[2J"])
def test_a_name_that_could_be_taken_for_something_else_is_refused(box, name):
    assert "cannot name a job" in box.run("run", f"--name={name}", "true", status=2).err


def test_wait_succeeds_only_if_all_did_and_waits_for_all(box):
    box.submit("--name all", "exit 3")
    box.submit("--name all", f"{GATE}; echo late > late")
    waiting = box.start("wait all")
    box.write("go", "")
    assert "job 1 (all) has failed with status 3" in waiting.wait(1).err
    assert box.lines("late") == ["late"]
    box.run("wait 2")
    box.run("wait 2,1", status=1)


def test_a_job_that_follows_others_holds_no_device_and_no_place(box):
    box.submit("--name train", f"{GATE}; echo train >> order")
    box.submit("--name train", "true")
    for n in range(8):
        box.submit("--name eval --after train -g 4", f"echo {n} >> order")
    wait_until(lambda: box.states().count("leased") == 1)
    assert (box.queue(), "after 1,2" in box.run("ps").out) == ([], True)
    assert "waits for other jobs" in box.run("first 3", status=1).err
    box.write("go", "")
    box.run("wait eval")
    assert box.lines("order") == ["train", *map(str, range(8))]


@pytest.mark.parametrize("end", ["failed", "stopped", "killed"])
def test_what_follows_a_job_that_does_not_succeed_is_skipped_unless_it_does_not_mind(box, end):
    slow = box.submit("", "sleep 600")
    first = box.submit("", f"{GATE}; exit 3")
    second = box.start(f"run --name second --after {slow},{first} touch ran")
    second.says("waiting for 2 jobs")
    box.submit("--after second", "touch ran")
    anyway = box.submit(f"--after-any {first} --after-any second", "true")
    if end == "failed":
        box.write("go", "")
    else:
        box.run(f"stop {first} {'--kill' * (end == 'killed')}")
    assert f"skipped, since job {first} " in second.wait(125).err
    box.run(f"wait {anyway} 4", status=1)
    assert states(box) == ["running", end, "skipped", "skipped", "done"]
    assert not (box.folder / "ran").exists()


def test_a_program_that_an_earlier_job_builds_may_be_missing_but_a_job_may_not(box):
    box.submit("--name build", f"{GATE}; cp /bin/true built")
    assert "unless a job before it" in box.run("run --detach --after build ./built").err
    assert "no job named" in box.run("run --after biuld true", status=2).err
    assert "runs inside job 3" in box.run("run sh -c 'inspan wait $INSPAN_JOB'", status=1).err
    box.write("go", "")
    box.run("wait 2")


def test_a_search_and_a_search_script_can_follow_and_be_followed(box):
    box.submit("--name data", f"{GATE}; echo 5 > data")
    line = "tune --detach --name search --after data -n 2 --minimize a"
    box.run(f"{line} sh -c 'echo a=$(cat data)'", "int(1,9)")
    box.write(
        "search.py",
        """
        import optuna
        offset = int(open("data").read())
        optuna.create_study().optimize(lambda t: t.suggest_float("x", 0, 1) + offset, n_trials=2)
        """,
    )
    box.run(
        "tune --detach --name script --after search --notify 'echo $INSPAN_EVENT >> told' search.py"
    )
    assert states(box, "search script") == ["waiting"] * 2
    box.write("go", "")
    box.run("wait script")
    assert (states(box, "search script"), box.lines("told")) == (["done"] * 2, ["done"])


def test_stopping_many_starts_none_of_those_that_wait(box):
    for _ in range(12):
        box.submit("--name many -g 4", "echo . >> started; sleep 600")
    wait_until(lambda: box.lines("started"))
    box.run("stop many")
    assert (states(box), box.lines("started")) == (["stopped"] * 12, ["."])
    box.run("stop", status=2)


def test_a_rerun_has_the_same_options_folder_and_variables_but_no_stored_secret(box):
    (box.folder / "project").mkdir()
    script = 'echo "$SORT_KEY $API_KEY $INSPAN_DEVICE_COUNT" >> seen; [ -e fixed ]'
    variables = {"SORT_KEY": "0.1", "API_KEY": "hunter2"}
    line = "run -g 2 --single --name train sh -c"
    box.run(line, script, env=variables, cwd=box.folder / "project", status=1)
    box.run("run --after 1 --name eval true", status=125)
    assert not any(b"hunter2" in f.read_bytes() for f in box.folder.glob("state/*/jobs/*/*.*"))
    assert "the rerun lacks API_KEY" in box.run("rerun train").err
    box.run("wait train", status=1)
    box.write("project/fixed", "")
    assert box.run("rerun 3", env={"SORT_KEY": "9", "API_KEY": "new"}).out == "4\n"
    box.run("rerun eval")
    box.run("wait train eval")
    assert box.lines("project/seen") == ["0.1 hunter2 2", "0.1  2", "0.1 new 2"]
    box.submit("", "sleep 600")
    assert "stop it first" in box.run("rerun 6", status=1).err


def test_a_job_that_waits_for_another_can_be_stopped_without_holding_up_the_next(box):
    box.submit("", GATE)
    followers = [box.submit("--after 1", "true") for _ in range(3)]
    box.run(f"stop {followers[0]}")
    psutil.Process(box.jobs(followers[1])[0]["pid"]).send_signal(signal.SIGSTOP)
    box.write("go", "")
    box.run(f"wait {followers[2]}")


def test_a_stage_that_follows_its_own_name_can_be_tried_again(box):
    box.run("run --name chain true")
    stage = "run --name chain --after chain test -e fixed"
    box.run(stage, status=1)
    box.run(stage, status=1)
    box.run("run --name chain --after chain true", status=125)
    box.write("fixed", "")
    box.run("wait", box.run("rerun 3").out.strip())


def configure(box, text):
    (box.folder / "config/inspan").mkdir(parents=True, exist_ok=True)
    (box.folder / "config/inspan/config.yaml").write_text(text)


def test_defaults_hold_unless_an_option_is_typed_and_not_again_inside_a_job(box):
    configure(box, "# mine\ndevices: [2, 3]\nidle_timeout: 2h\nnotify: echo $INSPAN_JOB >> told\n")
    assert box.run("run inspan run printenv CUDA_VISIBLE_DEVICES").out == "2\n"
    assert box.run("run --devices 1 --notify none printenv CUDA_VISIBLE_DEVICES").out == "1\n"
    box.run("run --cpu --memory 0 true")
    assert box.lines("told") == ["1", "4"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (
            "grace: 1s\nidle-timout: 2h",
            'config.yaml:2: "idle-timout" cannot have a default; did you',
        ),
        ("idle-timeout: 30", "config.yaml:1: --idle-timeout takes a duration"),
        ("max-restarts: many", "config.yaml:1: "),
        ("snapshot: maybe", "takes true or false"),
        ("idle-timeout = 2h", "each line must be an option and its value"),
    ],
)
def test_a_bad_default_is_named_with_its_line_and_does_not_stop_other_commands(box, text, fault):
    configure(box, text)
    assert fault in box.run("run true", status=2).err
    box.run("status")
