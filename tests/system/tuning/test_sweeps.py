"""Weights & Biases sweep files, as people save them."""

import json
import textwrap

import pytest

pytestmark = pytest.mark.usefixtures("gpus")

TRAIN = """
    import argparse
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float)
    parser.add_argument("--optimizer", choices=["adam", "sgd"])
    print("val_acc:", parser.parse_args().lr)
"""
SWEEP = {
    "program": "train.py",
    "method": "bayes",
    "metric": {"name": "val_acc", "goal": "maximize"},
    "run_cap": 3,
    "parameters": {
        "lr": {"distribution": "log_uniform_values", "min": 1e-5, "max": 0.1},
        "optimizer": {"values": ["adam", "sgd"]},
    },
}
YAML = textwrap.dedent("""\
    program: train.py
    project: données  # only for the server
    method: bayes
    metric:
      name: val_acc
      goal: maximize
    run_cap: 3
    parameters:
      lr:
        distribution: log_uniform_values
        min: 1e-5
        max: .1
      optimizer:
        values: [adam, "sgd"]
    """)


def test_every_way_of_saving_it_is_the_same_search(box):
    box.write("train.py", TRAIN)
    results = []
    for name, content in {
        "plain.yaml": YAML.encode(),
        "windows.yml": YAML.replace("\n", "\r\n").encode("utf-8-sig"),
        "powershell.yaml": YAML.replace("\n", "\r\n").encode("utf-16"),
        "one-line.json": json.dumps(SWEEP, separators=(",", ":")).encode(),
        "tabs.json": json.dumps(SWEEP, indent="\t").encode("utf-8-sig"),
    }.items():
        (box.folder / name).write_bytes(content)
        results.append(box.json("tune", name, "--json"))
    assert all(result == results[0] for result in results)
    assert len(results[0]["trials"]) == 3
    assert results[0]["best"]["value"] == max(t["params"]["lr"] for t in results[0]["trials"])


def test_a_grid_with_a_config_file_and_early_termination(box):
    box.write(
        "train.py",
        """
        import json, sys
        x = json.load(open(sys.argv[1]))["model"]["x"]
        for epoch in range(6):
            print(f"epoch={epoch} loss={x}")
        """,
    )
    box.write(
        "sweep.yaml",
        """
        program: train.py
        command:
          - ${env}
          - ${interpreter}
          - ${program}
          - ${args_json_file}
        method: grid
        metric: {name: loss}
        early_terminate: {type: hyperband, min_iter: 2}
        parameters:
          model:
            parameters:
              x: {values: [1, 2, 3]}
        """,
    )
    trials = box.json("tune --json --parallel 1 sweep.yaml")["trials"]
    assert sorted((t["value"], t["state"]) for t in trials) == [
        (1, "COMPLETE"),
        (2, "PRUNED"),
        (3, "PRUNED"),
    ]


def test_flags_override_the_file_and_a_target_ends_the_search(box):
    box.write("t.py", "def train(config): return config['lr']")
    box.write(
        "sweep.yaml",
        YAML.replace("train.py", "t.py:train").replace("maximize", "maximize\n  target: 0.05"),
    )
    assert (
        len(
            box.json("tune --json -n 9 --parallel 1 --try lr=0.01 --try lr=0.06 sweep.yaml")[
                "trials"
            ]
        )
        == 2
    )


def test_a_fault_is_a_usage_error_with_file_and_line(box):
    box.write("sweep.yaml", YAML.replace("1e-5", "0"))
    error = box.run("tune sweep.yaml", status=2).err
    assert error.startswith(
        'error: sweep.yaml:11: "lr" uses a log scale, so "min" must be above 0 (got 0)'
    )
    assert "cannot read none.yaml" in box.run("tune none.yaml", status=2).err


@pytest.mark.parametrize(
    ("parameter", "values", "warning"),
    [
        ("{values: [1, 2, 2]}", [1, 2], "twice"),
        ("{distribution: q_uniform, min: 0.1, max: 0.5, q: 0.25}", [0.1, 0.35], ""),
        ("{distribution: q_beta, a: 2, b: 5, q: 0.5}", [0, 0.5, 1], "searched evenly"),
        ("{value: 3, comment: fixed}", [3], 'unknown key "comment"'),
    ],
)
def test_what_the_schema_of_wandb_allows_runs(box, parameter, values, warning):
    box.write("fit.py", "import sys; print('loss=' + sys.argv[1].partition('=')[2])")
    sweep = "program: fit.py\nmethod: grid\nmetric: {name: loss}\nparameters:\n  x: "
    box.write("s.yaml", sweep + parameter)
    job = box.run("tune --json s.yaml")
    assert sorted(trial["value"] for trial in json.loads(job.out)["trials"]) == values
    assert warning in job.err
