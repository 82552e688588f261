"""A search says when its winner may mean nothing."""

import json
import re

import pytest

pytestmark = pytest.mark.usefixtures("gpus")


def test_identical_results_are_named_early_and_beside_the_result(box):
    script = 'echo "loss: 0.000 $0" | cut -c-11; [ $INSPAN_TRIAL -lt 6 ] || sleep 600'
    search = box.start("tune -n 12 --parallel 1 --minimize loss sh -c", script, "x=uniform(0,1)")
    search.says("have the same loss")
    assert "enough digits" in search.err
    search.signal(15)
    search.wait(None)
    assert "have the same loss" in box.run("study best").out
    assert "none is the best" in box.json("study best --json")["warnings"][0]


def test_a_tie_from_too_few_digits_is_named(box):
    script = 'printf "loss: %.1f\\n" $0'
    search = box.run("tune --sampler grid --minimize loss sh -c", script, "uniform(0,1,0.02)")
    assert "3 configurations tie for the best loss" in search.out
    assert "more digits" in search.out


def test_distinct_results_get_no_warning(box):
    search = box.run("tune -n 12 --minimize loss --json echo loss=uniform(0,1)")
    assert json.loads(search.out)["warnings"] == []
    assert "warning" not in search.err


def test_a_command_with_no_place_for_the_parameters_is_named_before_any_trial(box):
    sweep = """
        program: f.sh
        method: grid
        metric: {name: loss}
        parameters: {width: {values: [8, 16, 32]}}
        command: [sh, "${program}"]
    """
    box.write("s.yaml", sweep)
    box.write("f.sh", "echo loss=0.5")
    assert "no place for the parameters" in box.run("tune s.yaml").err.split("\n[")[0]
    shell = box.run("tune -n 1 --minimize loss sh -c 'sh f.sh' x=int(1,9)")
    assert "never reads them" in shell.err.split("\n[")[0]


def test_a_training_loss_is_named_and_the_held_out_one_offered(box):
    log = """
        Train Epoch: 1 [0/900 (0%)]\tLoss: 2.3
        Train Epoch: 1 [640/900 (71%)]\tLoss: 0.06
        Test set: Average loss: 0.41
    """
    box.write("log", log)
    command = "--json sh -c 'cat log; : $0' x=int(1,9)"
    search = box.run(f"tune -n 1 --minimize loss {command}")
    [offer] = re.findall(r"use --minimize (\S+)", json.loads(search.out)["warnings"][0])
    result = box.json(f"tune -n 1 --minimize {offer} {command}")
    assert (result["best"]["value"], result["warnings"]) == (0.41, [])


@pytest.mark.parametrize(
    "write",
    [
        "pathlib.Path('best.pt').write_text('model')",
        "open(name := f'draft{os.getpid()}', 'w').close(); os.replace(name, 'best.pt')",
        "subprocess.Popen('exec sleep 60 > best.pt', shell=True)",
        pytest.param("import torch; torch.save({}, 'best.pt')", marks=pytest.mark.peer),
    ],
)
def test_a_file_that_running_trials_share_is_named_once(box, write):
    script = f"""
        import os, pathlib, subprocess, sys, time
        pathlib.Path(os.environ["INSPAN_TRIAL_DIR"], "own.pt").write_text("model")
        {write}
        while not os.path.exists("go"):
            time.sleep(0.01)
        print("loss:", sys.argv[2])
    """
    box.write("f.py", script)
    search = box.start("tune -n 2 --minimize loss --json f.py --x uniform(0,1)")
    search.says("both write best.pt")
    box.write("go", "")
    [warning] = json.loads(search.wait().out)["warnings"]
    assert "{trial_dir}" in warning
    assert search.err.count("own.pt") == 0


def test_trials_that_write_one_file_in_turn_get_no_warning(box):
    box.write("f.py", "import sys; open('last.pt', 'w').close(); print('loss:', sys.argv[2])")
    search = box.run("tune -n 4 --parallel 1 --minimize loss f.py --x uniform(0,1)")
    assert "last.pt" not in search.out + search.err


def test_the_edge_of_a_range_is_named_with_a_range_to_try(box):
    search = box.run("tune -n 16 --seed 1 --parallel 1 --maximize lr echo lr=loguniform(1e-5,0.1)")
    assert "upper edge" in search.out
    assert "try loguniform(0.001,10)" in search.out.replace(", ", ",")


def test_a_check_stops_at_the_first_values_and_stores_nothing(box):
    box.write("f.sh", 'echo "epoch 0 lr=$2 train_loss=0.9 val_loss=0.7"; sleep 600')
    line = "tune --check --minimize val_loss --try lr=0.25 {} sh f.sh --lr uniform(0,1)"
    text = box.run(line.format("")).out
    assert "sh f.sh --lr 0.25" in text
    assert "the printed output" in text
    check = box.json(line.format("--json"))
    assert check["value"] == 0.7
    assert check["seen"][check["source"]]["train_loss"] == 0.9
    assert not (box.folder / "inspan-runs").exists()
    assert box.survivors() == []


def test_a_check_of_a_metric_that_is_not_there_fails_with_those_that_are(box):
    check = box.run("tune --check --minimize loss echo acc=uniform(0,1)", status=1)
    assert "acc=" in check.out
    assert "loss was never printed" in check.err


def test_top_holds_with_json(box):
    box.run("tune --sampler grid --maximize a echo a=int(1,9)")
    trials = box.json("study show --top 3 --json")["trials"]
    assert [trial["value"] for trial in trials] == [9, 8, 7]
