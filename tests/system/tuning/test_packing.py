"""Trials that share GPUs: `--memory`, and `--per-gpu auto`."""

import collections
import json

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# It notes how many trials are on its GPU. Trial $BIG runs out of memory unless it is alone.
TRIAL = """
    #!/bin/sh
    mine=on$CUDA_VISIBLE_DEVICES.$INSPAN_TRIAL
    touch $mine
    sleep 0.5
    count=$(ls on$CUDA_VISIBLE_DEVICES.* | wc -l)
    sleep 0.2
    rm $mine
    echo $INSPAN_TRIAL $count >> counts
    [ $INSPAN_TRIAL != "$BIG" ] || [ $count = "${ALONE:-1}" ] ||
      { echo 'torch.OutOfMemoryError: CUDA out of memory.' >&2; exit 1; }
    echo loss=$1
"""


def search(box, options, **variables):
    box.write("trial.sh", TRIAL)
    line = f"tune --devices 0 --minimize loss --json {options} ./trial.sh 'uniform(0,1)'"
    job = box.run(line, env=variables)
    counts = collections.defaultdict(list)
    for trial, count in map(str.split, box.lines("counts")):
        counts[int(trial)].append(int(count))
    return job, json.loads(job.out)["trials"], counts


def load(gpus, percent, gibibytes):
    """As in a container: the GPU's memory is used by no process that can be seen."""
    memory = {"total": 40960, "reserved": 0, "used": gibibytes * 1024}
    gpus.change(0, utilization=percent, memory=memory)


def test_trials_take_as_many_shares_as_fit_beside_other_jobs(box):
    box.hold("--devices 0 --memory 10G")
    _, trials, counts = search(box, "-n 6 --memory 10G")
    assert max(map(max, counts.values())) == 3
    assert all(t["device_seconds"] == pytest.approx(t["seconds"] / 4, abs=0.01) for t in trials)
    box.run("tune -n 1 --minimize a --memory 1G --per-gpu 2 echo 'a=int(1,2)'", status=2)


@pytest.mark.parametrize(
    ("percent", "gibibytes", "most"), [(10, 11, 3), (40, 2, 2), (95, 2, 1), (10, 25, 1)]
)
def test_auto_packs_as_many_as_fit_and_help(box, gpus, percent, gibibytes, most):
    load(gpus, percent, gibibytes)
    job, _, counts = search(box, f"-n {1 + 2 * most} --per-gpu auto --allow-busy")
    assert (counts[0], max(map(max, counts.values()))) == ([1], most)
    assert f"--per-gpu auto runs {most} trial" in job.err


@pytest.mark.parametrize("options", ["--per-gpu auto", "--per-gpu 3", "--memory 10G"])
def test_a_trial_that_ran_out_of_memory_beside_others_is_rerun_alone(box, gpus, options):
    load(gpus, 25, 1)
    job, trials, counts = search(box, f"-n 7 {options}", BIG="2")
    assert [trial["state"] for trial in trials] == ["COMPLETE"] * 7
    assert (counts[2][0] > 1, counts[2][1:]) == (True, [1])
    assert "trial 2 ran out of GPU memory beside others" in job.err


def test_one_that_runs_out_alone_too_has_failed(box):
    _, trials, counts = search(box, "-n 4 --per-gpu 2", BIG="2", ALONE="0")
    assert (trials[2]["state"], len(counts[2])) == ("FAIL", 2)


def test_an_optuna_script_sees_such_a_trial_only_once(box):
    box.write(
        "search.py",
        """
        import os, time, optuna

        def objective(trial):
            x = trial.suggest_float("x", 0, 1)
            time.sleep(0.3)
            if trial.number == 1 and not os.path.exists("first"):
                open("first", "w").write(str(x))
                raise RuntimeError("CUDA out of memory")
            return x

        study = optuna.create_study()
        study.optimize(objective, n_trials=4)
        print([trial.state.name for trial in study.trials], study.trials[1].value)
        """,
    )
    job = box.run("tune --devices 0 --per-gpu 2 search.py")
    assert job.out.splitlines()[-1] == f"{['COMPLETE'] * 4} {box.lines('first')[0]}"
    wait_until(lambda: not box.survivors())
