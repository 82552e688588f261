"""Several objectives, and constraints."""

import json
import runpy

import curves
import optuna
import pytest
from curves import complete

pytestmark = pytest.mark.usefixtures("gpus")

# Accuracy rises with the width and is best where x is 0.5. Latency rises with the width.
SCRIPT = """
import sys
width, x = map(float, sys.argv[2:5:2])
when = sys.argv[5] if len(sys.argv) > 5 else "end"
if when == "start":
    print(f"Latency: {10 * width} ms")
for epoch in range(1, 28):
    print(f"epoch {epoch}/27 acc={width - (x - 0.5) ** 2 - 1 / epoch}")
if when == "end":
    print(f"Latency: {10 * width} ms")
"""
COMMAND = "python -S s.py --width 'uniform(0,1)' --x 'uniform(0,1)'"
BOTH = "--maximize acc --minimize latency"


@pytest.fixture(autouse=True)
def script(box):
    box.write("s.py", SCRIPT)


def search(box, options, when="end", **more):
    return box.json(f"tune --seed 0 --parallel 1 --json {options} {COMMAND} {when}", **more)


def numbers(trials):
    return sorted(trial["number"] if isinstance(trial, dict) else trial.number for trial in trials)


def load(box, result):
    storage = f"sqlite:///{box.folder}/inspan-runs/studies.db"
    return optuna.load_study(study_name=result["study"], storage=storage)


@pytest.mark.peer
def test_the_pareto_set_of_feasible_trials_is_optunas(box):
    result = search(box, f"-n 20 {BOTH} --require 'latency <= 7'")
    study = load(box, result)
    assert (study.metric_names, [d.name for d in study.directions]) == (
        ["acc", "latency"],
        ["MAXIMIZE", "MINIMIZE"],
    )
    assert numbers(result["pareto"]) == numbers(study.best_trials)
    assert 5 < len(result["pareto"]) < 20
    assert [t["values"] for t in result["trials"]] == [t.values for t in study.trials]
    assert [t["feasible"] for t in result["trials"]] == [t.values[1] <= 7 for t in study.trials]
    assert (result["metric"], result["direction"]) == ("acc", "maximize")
    assert result["best"] == result["pareto"][0]
    assert result["best"]["value"] == max(t["value"] for t in result["trials"] if t["feasible"])
    assert box.run("study show").out.count("pareto") == len(result["pareto"])
    assert "Pareto set:" in box.run("study best").out


def test_a_constraint_steers_the_search_to_its_limit_and_can_be_changed(box):
    result = search(box, "-n 22 --maximize acc --require 'latency<=4'")
    assert 3.5 < result["best"]["metrics"]["latency"] <= 4
    assert sum(trial["feasible"] for trial in result["trials"][10:]) >= 6

    line = f"tune -n 22 --maximize acc --require 'latency<3' --json {COMMAND} end"
    assert "were latency<=4, and are now latency<3" in box.run(line, status=2).err
    stricter = box.json(line.replace("--json", "--json --resume"))
    assert len(stricter["trials"]) == 22
    assert [t["feasible"] for t in stricter["trials"]] == [
        t["metrics"]["latency"] < 3 for t in result["trials"]
    ]


@pytest.mark.parametrize("when", ["start", "end"])
@pytest.mark.parametrize("pruner", ["asha", "auto"])
def test_pruning_keeps_the_small_end_of_the_front(box, pruner, when):
    result = search(box, f"-n 50 {BOTH} --prune {pruner} --sampler random", when)
    assert sum(trial["state"] == "PRUNED" for trial in result["trials"]) >= 10
    latencies = [trial["values"][1] for trial in result["pareto"]]
    assert min(latencies) < 2.5
    assert max(latencies) > 7.5


def test_pruning_does_not_let_infeasible_trials_crowd_out_the_others(box):
    result = search(
        box, "-n 40 --maximize acc --require 'latency<=3' --prune asha --try width=1,x=0.5", "start"
    )
    assert sum(trial["feasible"] for trial in complete(result)) >= 3
    assert result["best"]["value"] > 0.2


def test_without_a_feasible_trial_the_nearest_is_named(box):
    job = box.run(f"tune -n 3 --maximize acc --require 'latency<-1' --json {COMMAND}", status=1)
    assert json.loads(job.out)["best"] is None
    assert "no trial meets its constraints, latency<-1; the nearest is trial" in job.err
    assert "the nearest is trial" in box.run("study best", status=1).err


@pytest.mark.parametrize("option", ["--minimize speed", "--require 'speed>1'"])
def test_a_metric_that_never_comes_fails_the_trial(box, option):
    job = box.run(f"tune -n 1 --maximize acc {option} {COMMAND}", status=1)
    assert "speed was never printed; names seen: " in job.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--require latency", "quote it"),
        ("--require 'latency<=5ms'", "no unit"),
        ("--require '1<latency<5'", "repeat the option"),
        ("--require 'latency=<5'", "as in 'latency<=5'"),
        ("--minimize Acc", "twice"),
    ],
)
def test_a_mistaken_goal_is_refused(box, options, cause):
    assert cause in box.run(f"tune -n 1 --maximize acc {options} {COMMAND}", status=2).err


OBJECTIVES = """
import optuna
def pair(trial):
    x = trial.suggest_float("x", 0, 1)
    for step in range(9):
        trial.report(x, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    trial.set_user_attr("memory", 2 * x)
    return x, 10 * x + trial.suggest_float("waste", 0, 5)
def named(config):
    return {"size": 10 * config["x"], "score": config["x"]}
"""


@pytest.mark.peer
def test_a_function_returns_its_objectives_in_the_order_of_the_options(box):
    box.write("f.py", OBJECTIVES)
    options = "--maximize score --minimize size --json"
    result = box.json(f"tune -n 6 {options} --require 'memory<=1' --prune asha f.py:pair")
    for trial in complete(result):
        x, waste = trial["params"].values()
        assert (trial["values"], trial["feasible"]) == ([x, 10 * x + waste], x <= 0.5)
    assert box.spawn(["sh", "-c", result["reproduce"]]).wait().out.strip() == json.dumps(
        result["best"]["values"]
    )
    result = box.json(f"tune -n 3 {options} --param 'x=uniform(0,1)' f.py:named")
    assert all(t["values"] == [t["params"]["x"], 10 * t["params"]["x"]] for t in result["trials"])
    job = box.run("tune -n 1 --maximize score f.py:pair", status=1)
    assert "repeat --minimize or --maximize for each" in job.err


def test_from_python_the_objectives_keep_the_order_of_the_call(box):
    box.write(
        "p.py",
        """
        import inspan
        def f(config):
            return config["x"], 10 * config["x"]
        if __name__ == "__main__":
            goals = dict(maximize="a", minimize=["b"], require="b<=20")
            search = inspan.tune(f, {"x": [1, 2, 3]}, trials=3, **goals)
            study, storage, best, trials, reproduce = search
            print([trial.values for trial in search.pareto], sum(t.feasible for t in trials))
        """,
    )
    assert box.spawn(["python", "p.py"]).wait().out == "[(2.0, 20.0), (1.0, 10.0)] 2\n"


@pytest.mark.peer
def test_a_study_with_a_samplers_constraints_is_not_continued_without_them(box):
    box.write(
        "f.py",
        "def f(t):\n    t.set_user_attr('size', x := t.suggest_float('x', 0, 1))\n    return -x",
    )
    sampler = optuna.samplers.TPESampler(constraints_func=lambda trial: [trial.params["x"] - 0.5])
    study = optuna.create_study(
        study_name="old", storage=f"sqlite:///{box.folder}/o.db", sampler=sampler
    )
    study.enqueue_trial({"x": 0.4})
    study.optimize(runpy.run_path(box.folder / "f.py")["f"], 1)
    line = "tune -n 2 --storage o.db --study old --try x=0.9 --minimize value --json"
    assert "state them with --require" in box.run(f"{line} f.py:f", status=2).err
    assert box.json(f"{line} --resume --require 'size<=0.5' f.py:f")["best"]["number"] == 0


def test_paused_trials_are_held_to_a_changed_constraint(box):
    line = curves.command(box, "--budget 3 --resumable --reports 20 --require 'loss<=9'")
    box.run(line)
    box.run(line.replace("'loss<=9'", "'loss>=9' --resume"), status=1)
    rows = box.sql("SELECT value_json FROM trial_system_attributes WHERE key = 'inspan:progress'")
    assert min(excess for (text,) in rows for (excess,) in json.loads(text)["sides"]) > 0
