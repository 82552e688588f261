"""What `inspan tune search.py` honours of an Optuna script, and what its options override."""

import json
import shlex

import optuna
import pytest

from frameworks import OPTUNA_5, use_packages
from optuna_script import OWN, write
from searches import printed, stored

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer]


def test_options_override_the_script(box):
    write(box, study=f"{OWN}, sampler=samplers.RandomSampler(1)", after="print(study.best_value)")
    line = "tune -n 3 --maximize score --sampler tpe --storage ours.db --study mine --json s.py"
    job = box.run(line)
    result = json.loads(job.out)
    assert (result["study"], len(result["trials"])) == ("mine", 3)
    assert float(job.err.split()[-1]) == max(trial["value"] for trial in result["trials"])
    assert not (box.folder / "own.db").exists()


def test_a_named_sampler_gives_the_trials_that_it_gives_alone(box):
    write(box, study="sampler=samplers.TPESampler(seed=1, n_startup_trials=3)")
    alone = box.spawn(["python", "s.py"]).wait()
    assert printed(box.run("tune --parallel 1 s.py"), "values") == printed(alone, "values")


def test_a_small_space_is_covered_before_any_repeat_and_the_total_holds(box):
    write(box, before="", body="")
    box.write("s.py", (box.folder / "s.py").read_text().replace("0, 99", "0, 3"))
    values = json.loads(printed(box.run("tune s.py"), "values"))
    assert (sorted(values[:4]), len(values)) == ([0, 1, 2, 3], 6)


@pytest.mark.parametrize(
    ("parts", "states"),
    [
        ({"body": "trial.number == 2 and study.stop()"}, "C C C"),
        ({"body": "trial.number == 1 and trial.study.stop()"}, "C C"),
        ({"optimize": "callbacks=[lambda s, t: t.number == 3 and s.stop()]"}, "C C C C"),
        ({"body": "time.sleep(3 * trial.number)", "optimize": "timeout=2.5"}, "C C"),
        ({"body": "1 / (trial.number % 3)", "optimize": "4, catch=ArithmeticError"}, "F C C F"),
        ({"body": "x = [1, float('nan'), None][trial.number]", "optimize": "3"}, "C F F"),
        ({"body": "trial.number == 1 and os.abort()", "optimize": "3"}, "C F C"),
        ({"optimize": "n_trials=0"}, ""),
    ],
)
def test_the_search_ends_where_optuna_would_end_it(box, parts, states):
    write(box, **parts)
    assert f"states: {states}".strip() + "\n" in box.run("tune --parallel 1 s.py").out


def test_a_caught_exception_is_not_blamed_on_its_gpu(box):
    write(box, body="1 / (trial.number % 2)", optimize="8, catch=ZeroDivisionError")
    job = box.run("tune s.py")
    assert (printed(job, "states"), "set aside" in job.err) == ("F C F C F C F C", False)


def test_an_exception_that_is_not_caught_reaches_the_script(box):
    write(box, body="trial.number == 1 and {}['key']", optimize="n_trials=1000")
    job = box.run("tune --parallel 1 s.py", status=1)
    assert job.err.endswith("KeyError: 'key'\n")
    assert "in objective" in job.err
    assert [trial["state"] for trial in stored(box)] == ["COMPLETE", "FAIL"]


@pytest.mark.parametrize(
    ("option", "pruner", "states"),
    [
        ("", "pruners.ThresholdPruner(upper=50)", "C P C"),
        ("", "pruners.NopPruner()", "C C C"),
        ("--prune asha", "pruners.NopPruner()", "C P P"),
        ("--prune none", "pruners.ThresholdPruner(upper=50)", "C C C"),
    ],
)
def test_the_pruner_is_the_scripts_unless_one_is_given(box, option, pruner, states):
    write(
        box,
        study=f"pruner={pruner}",
        prepare="[study.enqueue_trial({'x': x}) for x in (1, 99, 40)]",
        body="for step in range(9):\n        trial.report(x, step)\n"
        "        if trial.should_prune(): raise optuna.TrialPruned",
        optimize="3",
    )
    assert printed(box.run(f"tune --parallel 1 {option} s.py"), "states") == states
    assert " ".join(trial["state"][0] for trial in stored(box)) == states


def test_tried_and_enqueued_trials_come_first_and_a_trial_sees_the_study(box):
    write(
        box,
        prepare="study.enqueue_trial({'x': 7}, {'memo': 'a'})",
        body="log('seen', [len(trial.study.trials), trial.user_attrs]); "
        "study.set_user_attr('last', x)",
        optimize="3",
        after="assert study.user_attrs['last'] == study.trials[-1].value",
    )
    values = json.loads(printed(box.run("tune --parallel 1 --try x=5 s.py"), "values"))
    assert values[:2] == [7, 5]
    assert box.lines("seen") == ["[2, {}]", "[2, {'memo': 'a'}]", "[3, {}]"]


def test_a_named_metric_is_the_attribute_of_that_name(box):
    write(
        box, body="trial.set_user_attr('accuracy', 100 - x)", after="print('x:', study.best_params)"
    )
    job = box.run("tune --maximize accuracy s.py")
    assert printed(job, "x") == str({"x": min(trial["params"]["x"] for trial in stored(box))})


def test_a_script_can_load_its_study_under_other_names_and_storages(box):
    write(box, study=OWN, after=f"print('again:', len(optuna.load_study({OWN}).trials))")
    assert printed(box.run("tune --study mine --storage ours.db s.py"), "again") == "6"


def test_our_sampler_learns_from_the_trials_that_the_storage_has(box):
    write(box, study=OWN + ", load_if_exists=True", optimize="3")
    study = optuna.create_study(study_name="own", storage=f"sqlite:///{box.folder}/own.db")
    space = {"x": optuna.distributions.IntDistribution(0, 99)}
    study.add_trials(
        optuna.create_trial(params={"x": x}, distributions=space, value=x) for x in range(8, 99, 6)
    )
    assert max(json.loads(printed(box.run("tune --seed 0 --parallel 1 s.py"), "values"))[-3:]) < 30


def test_a_detached_search_is_a_job_with_the_scripts_output(box):
    write(box)
    job = box.run("tune --detach s.py").out.strip()
    assert "states: C C C C C C" in box.run("logs -f", job).out


def test_a_check_runs_one_trial_and_stores_nothing(box):
    write(box, study=OWN, body="log('runs', x)")
    job = box.run("tune --check s.py")
    assert ("states" in job.out, len(box.lines("runs"))) == (False, 1)
    assert not (box.folder / "own.db").exists()


def test_a_module_runs_with_its_package(box):
    (box.folder / "project").mkdir()
    box.write("project/parts.py", "HIGH = 9")
    box.write(
        "project/search.py",
        """
        import optuna
        from .parts import HIGH
        optuna.create_study().optimize(lambda trial: trial.suggest_int("x", 1, HIGH), 2)
        """,
    )
    result = box.json("tune --json -- python -m project.search")
    assert float(box.spawn(shlex.split(result["reproduce"])).wait().out) == result["best"]["value"]


def test_a_range_beside_a_search_script_is_questioned(box):
    write(box)
    job = box.run("tune -n 1 --minimize loss --param 'x=int(0,1)' s.py", status=1)
    assert "each trial runs the whole of that" in job.err


def test_a_script_without_a_search_is_told_so(box):
    box.write("s.py", "import optuna; s = optuna.create_study(); s.tell(s.ask(), 1)")
    job = box.run("tune s.py", status=2)
    assert "study.ask run in the script itself" in job.err
    assert "ended without a search" in job.err


@pytest.mark.parametrize("imports", ["import optuna; assert type(trial) is optuna.Trial", "pass"])
def test_a_named_function_has_a_real_trial_with_its_study(box, imports):
    box.write(
        "s.py",
        f"""
        def f(trial):
            {imports}
            x = trial.suggest_int("x", 0, 99)
            assert trial.study.direction.name == "MAXIMIZE" and trial.distributions["x"].high == 99
            assert len(trial.study.trials) == trial.number + 1 and trial.params == {{"x": x}}
            if trial.number == 2:
                assert trial.study.best_value == max(t.value for t in trial.study.trials[:2])
                trial.study.stop()
            return x
        """,
    )
    trials = box.json("tune -n 9 --parallel 1 --maximize x --json s.py:f")["trials"]
    assert [trial["state"] for trial in trials] == ["COMPLETE"] * 3


@pytest.mark.slow
@pytest.mark.parametrize("target", ["s.py", "-n 2 --minimize x s.py:objective"])
def test_a_trial_that_breaks_a_constraint_of_optuna_5_is_not_the_best(box, target):
    use_packages(box, OPTUNA_5)
    write(box, body="trial.set_constraint('least', 50 - x)", optimize="2")
    assert box.json(f"tune --json --try x=10 --try x=70 {target}")["best"]["value"] == 70
