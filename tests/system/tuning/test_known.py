"""Starting from what is known: a changed space, and earlier studies."""

import json

import optuna
import pytest

pytestmark = pytest.mark.usefixtures("gpus")

SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
for name, default in dict(x=0.0, y=0.0, z=0.0, scale=1.0).items():
    parser.add_argument(f"--{name}", type=float, default=default)
parser.add_argument("--kind", default="a")
args = parser.parse_args()
distance = (args.x - 0.8) ** 2 + (args.y - 0.2) ** 2 + (args.z - 0.9) ** 2
print(f"loss={args.scale * (distance + (args.kind != 'c'))}")
"""
CUBE = "--x 'uniform(0,1)' --y 'uniform(0,1)' --z 'uniform(0,1)' --kind c"


@pytest.fixture(autouse=True)
def script(box):
    box.write("s.py", SCRIPT)


def tune(box, options, arguments, status=0):
    line = f"tune --seed 0 --parallel 1 --json {options} python -S s.py {arguments}"
    return box.run(
        line if "imize" in options else line.replace("--json", "--json --minimize loss"),
        status=status,
    )


def values(job):
    return [(trial["params"], trial["value"]) for trial in json.loads(job.out)["trials"]]


@pytest.mark.parametrize("name", ["", "--study named"])
@pytest.mark.parametrize(
    ("now", "is_better"),
    [
        ("--x 'uniform(0,1)' --y 0 --kind 'choice(a,b)'", lambda best: best["x"] > 0.6),
        ("--x 'uniform(0.6,1)' --y 0 --kind 'choice(a,b)'", lambda best: best["x"] > 0.6),
        ("--x 'uniform(0,0.5)' --y 0 --kind 'choice(c,a)'", lambda best: best["kind"] == "c"),
        (
            "--x 'uniform(0,0.5)' --y 'uniform(0,1)' --kind 'choice(a,b)' --z 'uniform(0,1)'",
            lambda best: "z" in best,
        ),
    ],
)
def test_resume_keeps_the_results_when_the_space_changes(box, name, now, is_better):
    first = tune(box, f"-n 6 {name}", "--x 'uniform(0,0.5)' --y 0 --kind 'choice(a,b)'")
    if name:
        assert "pass --resume to keep its results" in tune(box, f"-n 12 {name}", now, status=2).err
    second = tune(box, f"-n 12 {name} --resume", now)
    assert "its results are kept" in second.err
    assert values(second)[:6] == values(first)
    assert is_better(json.loads(second.out)["best"]["params"])
    # From then on it is the same search.
    assert values(tune(box, f"-n 12 {name}", now)) == values(second)
    assert len(box.json("study list --json")["studies"]) == 1
    box.run("study report")


def test_the_old_results_guide_the_search_in_a_narrower_range(box):
    tune(box, "-n 25", CUBE)
    narrowed = values(tune(box, "-n 28 --resume", CUBE.replace("(0,1)", "(0.1,0.95)")))[25:]
    assert all(0.1 <= x <= 0.95 for params, _ in narrowed for x in params.values())
    assert min(loss for _, loss in narrowed) < 0.02


def test_another_range_without_resume_starts_a_study_and_names_the_old_one(box):
    old = json.loads(tune(box, "-n 2", "--x 'uniform(0,0.5)'").out)["study"]
    assert f"--study {old} --resume" in tune(box, "-n 2", "--x 'uniform(0,1)'").err
    other = tune(box, "-n 2 --resume", "--x 'uniform(0,2)' --scale 5")
    assert "resuming" not in other.err


def test_an_earlier_study_shows_the_way_whatever_its_scale_and_direction(box):
    tune(box, "-n 25 --study old --maximize loss", f"{CUBE} --scale=-1000")
    job = tune(box, "-n 3 --study new --from-study old", CUBE)
    assert "learning from 25 results of study old" in job.err
    assert len(values(job)) == 3
    assert values(job)[0][1] < 0.02


@pytest.mark.peer
def test_an_optuna_study_in_another_file_can_be_learnt_from(box):
    study = optuna.create_study(
        study_name="theirs",
        storage=f"sqlite:///{box.folder}/o.db",
        sampler=optuna.samplers.RandomSampler(0),
    )
    study.optimize(
        lambda t: abs(t.suggest_float("x", -1, 2) - 0.8) + t.suggest_int("n", 0, 1) / 100, 30
    )
    for source in ("o.db#theirs", "sqlite:///o.db"):
        job = tune(
            box, f"-n 1 --new --from-study {source}", "--x 'uniform(0,1)' --y 'uniform(0,1)'"
        )
        assert values(job)[0][0]["x"] == pytest.approx(0.8, abs=0.12)
        assert "says nothing about y" in job.err


def test_a_study_that_cannot_be_learnt_from_is_refused(box):
    tune(box, "-n 3 --study old", "--x 'uniform(0,1)'")
    assert "did you mean old?" in tune(box, "-n 1 --from-study odl", "--x 'uniform(0,1)'", 2).err
    assert (
        "it has x, and this search has y"
        in tune(box, "-n 1 --from-study old", "--y 'int(0,9)'", 2).err
    )
    assert "auto or gp" in tune(box, "-n 1 --from-study old --sampler tpe", "--x 'int(0,9)'", 2).err
    assert len(box.json("study list --json")["studies"]) == 1
