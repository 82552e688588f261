"""An Optuna script that is interrupted, repaired or run again."""

import json
import signal

import pytest

from optuna_script import OWN, PAUSE, own_study, write
from searches import kill_when_paused, printed, stored
from support import wait_until

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]


def test_trials_that_all_crash_end_the_search_and_a_repaired_script_has_its_whole_grid(box):
    grid = "sampler=samplers.GridSampler({'x': range(20)})"
    write(box, body="os.abort()", study=grid, optimize="")
    assert "SIGABRT" in box.run("tune s.py", status=1).err
    assert len(stored(box)) < 10
    write(box, study=grid, optimize="")
    assert sorted(json.loads(printed(box.run("tune --resume s.py"), "values"))) == list(range(20))


@pytest.mark.parametrize(
    "study",
    [
        "",
        "sampler=samplers.GridSampler({'x': range(6)})",
        "sampler=samplers.RandomSampler(0)",
        OWN,
        OWN + ", load_if_exists=True, sampler=samplers.TPESampler(seed=0)",
    ],
)
def test_the_same_command_resumes_after_a_kill(box, study):
    write(
        box,
        study=study,
        prepare="" if "Grid" in study else "study.enqueue_trial({'x': 50})",
        body=f"log('runs', x); trial.set_user_attr('kept', {{x}})\n    {PAUSE}",
        after="assert all(t.user_attrs['kept'] == {t.value} for t in study.trials)"
        if study != OWN and "load" not in study
        else "",
    )
    if "own" in study:
        box.write("s.py", (box.folder / "s.py").read_text().replace("{x})", "x)"))
    kill_when_paused(box, "tune --parallel 1 s.py")
    job = box.run("tune --parallel 1 s.py")
    runs = list(map(int, box.lines("runs")))
    values = json.loads(printed(job, "values"))
    assert printed(job, "states") == "C C C C C C"
    assert values == runs[:3] + runs[4:] == [trial["value"] for trial in stored(box)]
    assert values[4:] != values[1:3]
    if "Grid" in study:
        assert sorted(values) == list(range(6))


def test_a_finished_script_runs_again_as_it_would_alone(box):
    write(box, optimize="2")
    assert printed(box.run("tune s.py"), "values") == printed(box.run("tune s.py"), "values")
    write(box, study=OWN + ", load_if_exists=True", optimize="2")
    box.spawn(["python", "s.py"]).wait()
    box.run("tune s.py")
    box.run("tune s.py")
    assert [trial.state.name for trial in own_study(box).trials] == ["COMPLETE"] * 6
    write(box, study=OWN)
    assert "DuplicatedStudyError" in box.run("tune s.py", status=1).err
    (box.folder / "own.db").unlink()
    assert "[6/6]" in box.run("tune s.py").err


MODELS = """
    import os, sys, time, numpy, optuna
    data = numpy.random.rand(3) if "UNSEEDED" in os.environ else numpy.loadtxt("data")
    for model in os.environ["MODELS"].split():
        def objective(trial):
            if "PAUSE" in os.environ and trial.number == 1:
                open("paused", "w").close()
                time.sleep(600)
            return trial.suggest_int(model, 0, 9) + data.sum()
        name = f"run-{time.time()}" if "NAMED" in os.environ else None
        study = optuna.create_study(study_name=name)
        study.optimize(objective, 2)
        assert all(t.value == t.params[model] + data.sum() for t in study.trials)
"""


def test_a_finished_search_is_not_passed_off_as_one_with_other_inputs(box):
    box.write("s.py", MODELS)
    box.write("data", "1 2")
    box.run("tune s.py", env={"MODELS": "a b"})
    assert "[1/2]" not in box.run("tune s.py", env={"MODELS": "a b"}).err
    assert "model has changed" in box.run("tune s.py", env={"MODELS": "c a"}).err
    box.write("data", "1 3")
    assert "data has changed" in box.run("tune s.py", env={"MODELS": "c a"}).err


def test_a_resume_has_the_same_unseeded_data_and_names_what_differs(box):
    box.write("s.py", MODELS)
    box.env |= {"MODELS": "a", "UNSEEDED": "1", "NAMED": "1"}
    kill_when_paused(box, "tune --parallel 1 s.py")
    job = box.run("tune --parallel 1 s.py")
    assert "1 of 2 trials are done" in job.err
    assert "warning: the study's name has changed" in job.err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_trials_and_then_reaches_the_script(box, number):
    write(box, body=PAUSE)
    job = box.start("tune --parallel 1 s.py", env={"PAUSE": "1"})
    wait_until((box.folder / "paused").exists)
    job.signal(number)
    assert "the same command resumes" in job.wait(128 + number).err
    assert ("states" in job.out, box.survivors(), box.states()) == (False, [], ["free"] * 4)
