"""Studies go back and forth between Inspan and the real Optuna."""

import math

import optuna
import pytest

pytestmark = pytest.mark.usefixtures("gpus")

SCRIPT = """
    #!/bin/sh
    echo "epoch=1 loss=inf"; echo "epoch=2 loss=nan"; echo "epoch=3 loss=${1#*=} acc=0.5"
"""
RANGES = (
    "lr=loguniform(1e-4,1) drop=uniform(0,0.5,0.1) n=int(2,10,2) w=logint(1,64) o=choice(a,2,0.5)"
)


def objective(trial):
    trial.suggest_float("drop", 0, 0.5, step=0.1)
    trial.suggest_int("n", 2, 10, step=2)
    trial.suggest_int("w", 1, 64, log=True)
    trial.suggest_categorical("o", ["a", 2, 0.5])
    return trial.suggest_float("lr", 1e-4, 1, log=True)


@pytest.fixture
def storage(box):
    box.write("f.sh", SCRIPT)
    return f"sqlite:///{box.folder}/optuna.db"


def search(box, storage, total, direction="minimize"):
    options = f"-n {total} --{direction} loss --study s --storage {storage} --json"
    return box.json(f"tune {options} ./f.sh {RANGES}")


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
def test_optuna_loads_a_study_and_agrees_on_the_best_trial_and_continues_it(
    box, storage, direction
):
    ours = search(box, storage, 15, direction)
    study = optuna.load_study(study_name="s", storage=storage)
    assert (study.best_trial.number, study.best_value) == (
        ours["best"]["number"],
        ours["best"]["value"],
    )
    assert [t.params for t in study.trials] == [t["params"] for t in ours["trials"]]
    assert study.best_trial.user_attrs == {"acc": 0.5}
    curve = study.best_trial.intermediate_values
    assert (curve[1], math.isnan(curve[2]), curve[3]) == (math.inf, True, study.best_value)

    study.optimize(objective, n_trials=5)
    assert study.trials[-1].distributions == study.trials[0].distributions
    again = search(box, storage, 25, direction)
    assert [t["number"] for t in again["trials"]] == list(range(25))
    assert all(t["params"] for t in again["trials"])
    assert again["best"]["number"] == study.best_trial.number


def test_a_study_that_optuna_made_resumes_with_its_queued_trials(box, storage):
    study = optuna.create_study(study_name="s", storage=storage)
    study.optimize(objective, n_trials=3)
    study.ask()  # left RUNNING, as after a crash
    study.enqueue_trial({"lr": 0.0001, "o": 2})
    study.enqueue_trial({"lr": 99})  # outside the space
    result = search(box, storage, 6)
    assert (result["best"]["number"], result["best"]["params"]["o"]) == (4, 2)
    assert [t["state"] for t in result["trials"]].count("COMPLETE") == 6

    options = f"-n 9 --minimize loss --study s --storage {storage}"
    refused = box.run(f"tune {options} ./f.sh {RANGES.replace('1,64', '1,65')}", status=2)
    assert '"w" was logint(1,64)' in refused.err


def test_the_tables_are_those_that_optuna_creates(box, storage):
    optuna.create_study(storage=f"sqlite:///{box.folder}/theirs.db")
    search(box, storage, 1)
    columns = """SELECT m.name, c.name, c.type, c."notnull", c.pk
                 FROM sqlite_master m, pragma_table_info(m.name) c
                 WHERE m.type = 'table' AND m.name NOT LIKE 'inspan%' ORDER BY 1, 2"""
    assert box.sql(columns, "optuna.db") == box.sql(columns, "theirs.db")
