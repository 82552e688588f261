"""Pruning, --timeout, --result and --try."""

import json
import signal

import pytest

from support import wait_until

pytestmark = pytest.mark.usefixtures("gpus")

# Lower x is better at every step. The poor trials would never end by themselves.
CURVE = """
    #!/bin/sh
    echo $$ >> pids
    for epoch in 1 2 3 4 5 6 7 8 9; do
        [ "$RANK" = 0 ] && echo "epoch=$epoch loss=$1 half=$epoch"
        [ "$1" -gt 50 ] && [ $epoch = 3 ] && exec sleep 600
    done
    true
"""


@pytest.mark.parametrize("pruner", ["asha", "median"])
def test_a_prune_stops_every_rank_and_keeps_the_curve_so_far(box, pruner):
    box.write("train.sh", CURVE)
    tries = " ".join(f"--try arg1={x}" for x in (30, 20, 10, 60, 70))
    line = f"tune -g 2 -n 5 --parallel 1 --prune {pruner} --minimize loss --json {tries}"
    search = box.run(line, "./train.sh", "int(1,99)")
    trials = json.loads(search.out)["trials"]
    assert [(t["state"], t["value"]) for t in trials] == [
        *(("COMPLETE", x) for x in (30, 20, 10)),
        *(("PRUNED", x) for x in (60, 70)),
    ]
    assert "trial 3 pruned at loss=60" in search.err
    assert box.sql("SELECT step FROM trial_intermediate_values WHERE trial_id = 5") == [(1,)]
    assert not box.survivors()


def test_the_timeout_stops_running_trials_and_the_same_command_reruns_them(box):
    script = '[ "$INSPAN_TRIAL" = 0 ] || [ -e go ] || exec sleep 600; echo loss=$0'
    words = ("--json", "--minimize", "loss", "--parallel", "1", "sh", "-c", script, "int(1,99)")
    first = box.json("tune --timeout 3s", *words)["trials"]
    assert [t["state"] for t in first] == ["COMPLETE", "WAITING"]
    assert not box.survivors()
    box.write("go", "")
    second = box.json("tune -n 2", *words)["trials"]
    assert (second[1]["state"], second[1]["params"]) == ("COMPLETE", first[1]["params"])


def test_the_timeout_also_ends_a_wait_for_devices(box):
    box.hold("-g 4")
    search = box.run("tune -n 1 --timeout 1s --minimize x echo 'x=int(1,9)'", status=1)
    assert "reached its --timeout" in search.err


@pytest.mark.parametrize(("result", "expected"), [("last", (3, 30)), ("best", (1, 20))])
def test_the_result_is_the_last_or_the_best_value_with_what_was_beside_it(box, result, expected):
    script = "echo loss=2 acc=10; echo loss=1 acc=20; echo loss=3 acc=30"
    best = box.json(
        f"tune -n 1 --minimize loss --result {result} --json sh -c", script, "int(1,9)"
    )["best"]
    assert (best["value"], best["metrics"]["acc"]) == expected


def test_a_known_configuration_runs_first_and_only_once(box):
    line = "tune --minimize loss --json --try loss=3e-4,batch-size=64 --try batch_size=32 -n"
    command = ("echo", "loss=loguniform(1e-5,1)", "--batch-size", "choice(32,64)")
    box.run(line, "2", *command)
    trials = box.json(line, "4", *command)["trials"]
    assert trials[0]["params"] == {"loss": 3e-4, "batch_size": 64}
    assert trials[1]["params"]["batch_size"] == 32
    assert box.sql("SELECT COUNT(*) FROM trial_system_attributes WHERE key = 'fixed_params'") == [
        (2,)
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--try lr=2", "lr=2, which is outside uniform(0,1)"),
        ("--try lrr=0.5", "did you mean lr?"),
        ("--prune hyperband", "asha, median or none"),
        ("--result mean", "last or best"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_stored(box, options, message):
    assert (
        message in box.run(f"tune -n 1 --minimize x {options} echo 'lr=uniform(0,1)'", status=2).err
    )
    assert not (box.folder / "inspan-runs").exists()


def test_one_seed_gives_the_same_pruned_search_across_a_kill(box):
    box.write(
        "train.sh",
        """
        #!/bin/sh
        [ "$INSPAN_TRIAL" = "$PAUSE_AT" ] && touch paused && exec sleep 600
        for step in 1 2 3 4 5 6 7 8 9; do
            echo "step=$step loss=$((($1 - 40) * ($1 - 40) + $2 - step))"
        done
        """,
    )
    line = "tune -n 40 --seed 3 --parallel 1 --prune asha --minimize loss --json --study"
    command = ("./train.sh", "int(0,99)", "int(0,99)")
    interrupted = box.start(line, "cut", *command, env={"PAUSE_AT": "30"})
    wait_until((box.folder / "paused").exists)
    interrupted.signal(signal.SIGKILL)
    wait_until(lambda: not box.survivors())
    cut, whole = (
        [(t["state"], t["value"], t["params"]) for t in box.json(line, name, *command)["trials"]]
        for name in ("cut", "whole")
    )
    assert cut == whole
    assert {state for state, _, _ in whole} == {"COMPLETE", "PRUNED"}


def test_what_is_sampled_for_a_partial_try_repeats_no_other(box):
    line = "tune -n 3 --minimize x --json --try x=1 --try x=1,y=1 --try x=1,y=2"
    trials = box.json(line, "echo", "x=int(1,3)", "y=int(1,3)")["trials"]
    assert [t["params"] for t in trials] == [{"x": 1, "y": y} for y in (1, 2, 3)]
    assert "raise -n" in box.run(line, "--try", "x=2", "echo", "x=int(1,3)", "y=int(1,3)").err
