"""Optuna objectives, unchanged."""

import json
import shlex
import signal
import statistics

import optuna
import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

UNGUARDED = """
    import optuna

    study = optuna.create_study(study_name="own", storage="sqlite:///own.db")

    def objective(trial: optuna.Trial):
        lr = trial.suggest_loguniform("lr", 1e-5, 1e-1)
        dropout = trial.suggest_uniform("dropout", 0, 0.5)
        width = trial.suggest_int("width", 8, 70, step=8)
        assert trial.suggest_categorical("bias", [True, False, None]) in (True, False, None)
        assert trial.suggest_categorical("shape", [(1, 2), (3,)]) in ((1, 2), (3,))
        if trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd":
            trial.suggest_float("momentum", 0, 1, step=0.1)
        assert trial.suggest_float("lr", 1e-5, 1e-1, log=True) == lr
        trial.set_user_attr("notes", {"number": trial.number})
        return lr + dropout + width

    def main():
        study.optimize(lambda trial: objective(trial) / 0, n_trials=1000)

    main()
"""


def load(box, name):
    return optuna.load_study(
        study_name=name, storage=f"sqlite:///{box.folder}/inspan-runs/studies.db"
    )


@pytest.mark.peer
def test_a_script_that_runs_its_own_study_gives_its_objective(box):
    box.write("search.py", UNGUARDED)
    result = box.json("tune -n 12 --seed 1 --minimize loss --json search.py:objective")
    assert not (box.folder / "own.db").exists()
    study = load(box, result["study"])
    for trial in study.trials:
        p = trial.params
        assert trial.value == p["lr"] + p["dropout"] + p["width"]
        assert ("momentum" in p) == (p["optimizer"] == "sgd")
        assert trial.user_attrs == {"notes": {"number": trial.number}}
        assert trial.distributions["width"] == optuna.distributions.IntDistribution(8, 64, step=8)
        assert trial.distributions["bias"].choices == (True, False, None)
    assert {t.params["optimizer"] for t in study.trials} == {"adam", "sgd"}
    assert float(box.spawn(shlex.split(result["reproduce"])).wait().out) == study.best_value


def test_it_learns_in_each_branch_and_repeats_itself_across_a_kill(box):
    box.write(
        "search.py",
        """
        import os, time
        def objective(trial):
            x = trial.suggest_float("x", -5, 5)
            if trial.suggest_categorical("kind", ["flat", "bowl"]) == "flat":
                loss = 30 + trial.suggest_int("n", 0, trial.suggest_int("most", 1, 9))
            else:
                loss = (trial.suggest_float("y", -5, 5) - 2) ** 2
            if str(trial.number) == os.environ.get("PAUSE_AT"):
                open("paused", "w").close()
                time.sleep(600)
            return loss + x * x
        """,
    )
    line = "tune -n 36 --seed 0 --parallel 1 --minimize loss --json --study {} search.py:objective"
    interrupted = box.start(line.format("cut"), env={"PAUSE_AT": "20"})
    wait_until((box.folder / "paused").exists)
    interrupted.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    cut, whole = (box.json(line.format(name)) for name in ("cut", "whole"))
    assert [t["params"] for t in cut["trials"]] == [t["params"] for t in whole["trials"]]
    # Half of all random trials lose more than 30.
    assert statistics.median(t["value"] for t in whole["trials"][-12:]) < 5


def test_a_finite_space_is_exhausted_without_a_repeat(box):
    box.write(
        "s.py", "def f(trial): return trial.suggest_int('a', 1, 2) + trial.suggest_int('b', 1, 3)"
    )
    trials = box.json("tune -n 99 --parallel 1 --minimize loss --json --try a=2,b=3 s.py:f")[
        "trials"
    ]
    assert len({json.dumps(t["params"]) for t in trials}) == len(trials) == 6
    assert trials[0]["value"] == 5


PRUNING = """
    import os, time
    from inspan import TrialPruned

    def objective(trial):
        x, rank = trial.suggest_int("x", 0, 99), int(os.environ["RANK"])
        answers = [x, trial.suggest_float("y", 0, 1)]
        try:
            for step in range(9):
                {before}
                trial.report(x if rank == 0 else -x, step)
                answers.append({ask})
                if answers[-1]:
                    raise TrialPruned()
            return x
        finally:
            open(f"answers-{{trial.number}}-{{rank}}", "w").write(repr(answers))
"""
TWO_TRIALS = "tune -g 2 -n 2 --parallel 1 --minimize loss --json --try x=1 --try x=9"


def states(result):
    return [(trial["state"], trial["value"]) for trial in result["trials"]]


def test_every_rank_gets_the_answers_of_rank_0(box):
    box.write(
        "s.py", PRUNING.format(before="time.sleep(0.1 * (1 - rank))", ask="trial.should_prune()")
    )
    assert states(box.json(TWO_TRIALS + " --prune asha s.py:objective")) == [
        ("COMPLETE", 1),
        ("PRUNED", 9),
    ]
    for number in (0, 1):
        assert box.lines(f"answers-{number}-0") == box.lines(f"answers-{number}-1") != []


@pytest.mark.parametrize(
    ("before", "ask"),
    [
        ("rank and x == 9 and time.sleep(600)", "trial.should_prune()"),
        ("step == 2 and x == 9 and time.sleep(600)", "False"),
    ],
    ids=["only rank 0 asks", "nobody asks"],
)
def test_ranks_that_do_not_ask_are_stopped(box, before, ask):
    box.write("s.py", PRUNING.format(before=before, ask=ask))
    assert states(box.json(TWO_TRIALS + " --prune asha s.py:objective")) == [
        ("COMPLETE", 1),
        ("PRUNED", 9),
    ]
    assert not box.survivors()


def test_without_a_pruner_it_says_that_nothing_is_pruned(box):
    box.write("s.py", PRUNING.format(before="", ask="trial.should_prune()"))
    assert "never true without --prune" in box.run(TWO_TRIALS + " s.py:objective").err


@pytest.mark.peer
def test_a_ddp_objective_is_pruned_with_optunas_own_exception(box):
    box.write(
        "s.py",
        """
        import optuna, torch, torch.distributed as dist
        def objective(trial):
            dist.init_process_group("gloo")
            loss = torch.tensor(trial.suggest_float("x", 0, 9))
            for step in range(3):
                dist.all_reduce(loss)
                trial.report(loss, step)
                if trial.should_prune():
                    raise optuna.TrialPruned()
            return loss
        """,
    )
    result = box.json(TWO_TRIALS + " --prune asha --warm s.py:objective")
    assert states(result) == [("COMPLETE", 8), ("PRUNED", 18)]
    assert load(box, result["study"]).trials[0].intermediate_values == {0: 2, 1: 4, 2: 8}


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero (s.py:1)"),
        ("trial.report(1, 0)", "returned None"),
        ("trial.report(1, 0); exit()", "exited without returning"),
        ("return 1, 2", "returned 2 values"),
        ("return 'good'", "not a number"),
        ("return float('nan')", "loss is nan"),
        ("return trial['lr']", "declare its space with --param"),
        ("trial.suggest_float('x', 0, 1, log=True)", "a log scale"),
        ("trial.suggest_categorical('x', [])", "no values"),
        ("trial.suggest_int('tried', 0, 1)", "tried=5, which is outside int(0,1)"),
    ],
)
def test_a_fault_in_the_objective_is_named(box, body, reason):
    box.write("s.py", f"def f(trial): {body}")
    assert reason in box.run("tune -n 1 --minimize loss --try tried=5 s.py:f", status=1).err


def test_a_wrong_name_lists_the_functions(box):
    box.write("s.py", "def objective(trial): pass")
    assert "it has objective" in box.run("tune -n 1 --minimize loss s.py:f", status=1).err
    assert "no such file" in box.run("tune -n 1 --minimize loss t.py:f", status=127).err


def test_choices_that_read_the_same_stay_apart_and_a_package_can_be_imported(box):
    (box.folder / "project").mkdir()
    box.write("project/parts.py", "CHOICES = [lambda: 3, lambda: 1, lambda: 2]")
    box.write(
        "project/s.py",
        """
        from project.parts import CHOICES
        def f(trial):
            trial.suggest_categorical("thing", [object()])
            return trial.suggest_categorical("function", CHOICES)()
        """,
    )
    result = box.json("tune -n 9 --parallel 1 --minimize loss --json project/s.py:f")
    assert sorted(trial["value"] for trial in result["trials"]) == [1, 2, 3]
    assert box.spawn(shlex.split(result["reproduce"])).wait().out == "1.0\n"
