"""`inspan study repeat` and `inspan study delete`."""

import json
import statistics
import subprocess

import pytest
from scipy import stats

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

SCRIPT = """
import argparse, os, random, sys
def loss_of(x, seed):
    with open("runs", "a") as log:
        print(x, seed, os.environ["CUDA_VISIBLE_DEVICES"].count(",") + 1, file=log)
    return x + random.Random(f"{x} {seed}").gauss(0, 0.1)
def function(config):
    return loss_of(config["x"], config.get("seed", 0))
def objective(trial):
    return loss_of(trial.suggest_categorical("x", [0, 0.01, 5]), trial.suggest_int("seed", 0, 9))
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args([f"--{w}" if w[0] != "-" and "=" in w else w for w in sys.argv[1:]])
    print(f"loss={loss_of(args.x, args.seed)}")
"""
X = "'choice(0,0.01,5)'"
REPEAT = "study repeat --top 3 --vary 'seed=int(1,5)'"


@pytest.fixture(autouse=True)
def script(box):
    box.write("s.py", SCRIPT)


def edit_record(box, how):
    box.sql(f"UPDATE study_system_attributes SET value_json = {how} WHERE key = 'inspan:study'")


def test_the_best_are_rerun_under_leases_and_a_small_difference_is_called_noise(box):
    before = box.json(f"tune -n 3 -g 2 --single --minimize loss --json s.py --x {X}")
    found = box.json(REPEAT + " --json")
    assert sorted(box.lines("runs")[3:]) == [
        f"{x} {seed} 2" for x in (0.0, 0.01, 5.0) for seed in range(1, 6)
    ]
    for trial in found["trials"]:
        values = trial["values"]
        assert (trial["mean"], trial["deviation"]) == pytest.approx(
            (statistics.fmean(values), statistics.stdev(values))
        )
        assert trial["interval"] == pytest.approx(
            stats.t.interval(0.95, 4, trial["mean"], stats.sem(values))
        )
    assert [trial["within_noise"] for trial in found["trials"]] == [None, True, False]
    assert found["clear_winner"] is None

    text = box.run(REPEAT).out
    assert "is within the noise" in text
    assert "clearly better" in text
    assert len(box.lines("runs")) == 18
    assert box.json("study show --json")["trials"] == before["trials"]
    assert len(box.json("study list --json")["studies"]) == 1
    assert "is within the noise" in box.run("study report -o -").out


@pytest.mark.parametrize(
    "target",
    [
        f"s.py --x {X} --seed 7",
        f"s.py --seed=7 --x {X}",
        f"s.py x={X}",
        f"s.py --x {X} --seed 'int(6,9)'",
        f"--param x={X} --param seed=7 s.py",
        f"--param x={X} s.py:function",
        "s.py:objective",
        "sweep.yaml",
    ],
)
def test_the_varied_value_reaches_the_script_however_it_takes_its_parameters(box, target):
    box.write(
        "sweep.yaml", "program: s.py\nmethod: random\nparameters: {x: {values: [0, 0.01, 5]}}"
    )
    best = box.json(f"tune -n 3 --minimize loss --json {target}")["best"]
    (box.folder / "elsewhere").mkdir()
    line = "study repeat --top 1 --vary 'seed=int(1,3)' --storage ../inspan-runs/studies.db"
    box.run(line, cwd=box.folder / "elsewhere")
    runs = sorted(tuple(map(float, line.split()[:2])) for line in box.lines("runs")[3:])
    assert runs == [(best["params"]["x"], seed) for seed in (1, 2, 3)]


def test_a_seed_that_changes_nothing_is_not_taken_for_certainty(box):
    box.run(f"tune -n 3 --minimize loss s.py --x {X}")
    found = box.json("study repeat -n 2 --json")
    assert "shows nothing about the noise" in found["verdict"]
    assert found["clear_winner"] is None


def test_a_study_of_the_first_release_can_be_repeated(box):
    box.run(f"tune -n 3 -g 2 --single --minimize loss --param x={X} s.py")
    edit_record(box, "json_remove(value_json, '$.typed', '$.options', '$.working_folder')")
    box.run("study repeat --top 1 --vary 'seed=int(1,2)'")
    assert sorted(line.split()[1:] for line in box.lines("runs")[3:]) == [["1", "2"], ["2", "2"]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--vary 'seed=uniform(0,1)'", "a list of values"),
        ("--vary seed=1", "2 runs or more"),
        ("--vary 'seed=int(1,99999)'", "more than 10000 runs"),
        ("--vary 'seed=int(1,3)' -n 2", "leave out -n"),
    ],
)
def test_a_repeat_that_can_show_nothing_is_refused(box, options, cause):
    box.run(f"tune -n 1 --minimize loss s.py --x {X}")
    assert cause in box.run(f"study repeat {options}", status=2).err


def delete(box, answer, status):
    return box.run("study delete old", stdin=box.write("answer", answer).open(), status=status)


def test_delete_asks_first_and_takes_only_that_study_with_its_files_and_repeats(box):
    for name in ("kept", "old"):
        box.run(f"tune -n 2 --study {name} --minimize loss s.py --x {X}")
    box.run("study repeat -n 2")
    assert "has 2 trials" in delete(box, "n\n", 1).err
    assert "pass --yes" in delete(box, "", 2).err
    assert "name the study" in box.run("study delete", stdin=subprocess.DEVNULL, status=2).err
    assert len(box.sql("SELECT 1 FROM studies")) == 3

    delete(box, "y\n", 0)
    assert sorted(file.name for file in (box.folder / "inspan-runs").glob("[!.]*")) == [
        "kept",
        "studies.db",
    ]
    assert box.sql("SELECT study_name FROM studies") == [("kept",)]
    for table in ("trials", "trial_params", "trial_values"):
        assert len(box.sql(f"SELECT 1 FROM {table}")) == 2


def test_delete_spares_a_running_search_and_a_folder_that_is_not_the_studys(box):
    script = "touch started; until [ -e go ]; do sleep 0.02; done; echo loss=$0"
    search = box.start("tune -n 1 --study old --minimize loss --json sh -c", script, "int(1,9)")
    wait_until((box.folder / "started").exists)
    assert "is being searched" in box.run("study delete old --yes", status=1).err
    box.write("go", "")
    assert json.loads(search.wait().out)["best"]
    edit_record(box, "json_set(value_json, '$.folder', '..')")
    box.run("study delete old --yes")
    assert (box.folder / "s.py").exists()


def test_each_trial_is_repeated_with_the_command_that_it_had(box):
    box.run("tune -n 1 --minimize loss s.py --x 'choice(0)' --seed 'choice(3)'")
    box.run("tune -n 2 --resume --minimize loss s.py --x 'choice(0.01)' --seed 4")
    found = box.json("study repeat -n 2 --json")
    assert sorted(box.lines("runs")[2:]) == ["0.0 3 1"] * 2 + ["0.01 4 1"] * 2
    assert [trial["count"] for trial in found["trials"]] == [2, 2]


def test_after_a_small_budget_the_best_of_the_stopped_trials_are_repeated_too(box):
    script = "for e in 1 2 3 4 5 6 7 8 9; do echo epoch=$e loss=$0; done"
    result = box.json(
        "tune -n 4 --prune auto --parallel 1 --try arg3=0 --minimize loss --json sh -c",
        script,
        "int(0,3)",
    )
    assert [trial["state"] for trial in result["trials"]] == ["COMPLETE"] + ["PRUNED"] * 3
    found = box.json("study repeat -n 2 --json")["trials"]
    assert [(trial["mean"], trial["search_value"]) for trial in found] == [
        (0, 0),
        (1, None),
        (2, None),
    ]
