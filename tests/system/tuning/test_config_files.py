"""{config:FILE}: each trial's copy, as PyYAML and Python's json read it."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

pytestmark = pytest.mark.usefixtures("gpus")

READER = """
    import json, sys, yaml
    text = open(sys.argv[1].rpartition("=")[2], encoding="utf-8").read()
    config = json.loads(text) if sys.argv[1].endswith(".json") else yaml.safe_load(text)
    assert type(config["train"]["lr"]) is float
    print("loss", "=", repr(config["train"]["lr"]))
"""
REST = """
name: 'run #1: "größe"'
texts: ["1e-5", "007", "yes", "null", "", " a ", 1e-5, "2020-01-01", "uniform"]
plain: [yes, ~, 0x10, 0o7, 010, 1_000, .inf, 2020-01-01, 1:30, -.5, 12345678901234567890123]
block: |
  two
    lines
folded: >-
  one
  line
defaults: &defaults {depth: 2, empty: {}, none: []}
merged: {<<: *defaults, depth: 3}
tagged: !!str 5
7: seven
"""


def search(box, words, status=0):
    box.write("t.py", READER)
    return box.run(f"tune -n 2 --minimize loss --json {words}", status=status)


def copy_of(trial):
    (file,) = (each for each in Path(trial["folder"]).glob("config/**/base.*"))
    return file.read_text()


@pytest.mark.parametrize(
    ("lr", "option"),
    [("loguniform(1e-8,1e-6)", ""), ("0.1", "--param 'train.lr=choice(1e-5,2e-7)'")],
)
def test_only_the_searched_values_differ_from_the_file(box, lr, option):
    text = f"train:\n  lr: {lr}  # the rate\n{REST}"
    box.write("base.yaml", text)
    result = json.loads(search(box, f"{option} t.py '--config={{config:base.yaml}}'").out)
    for trial in result["trials"]:
        assert trial["value"] == trial["params"]["train.lr"]
        wanted = yaml.safe_load(text) | {"train": {"lr": trial["value"]}}
        assert yaml.safe_load(copy_of(trial | {"folder": box.folder / trial["folder"]})) == wanted
    again = box.spawn(shlex.split(result["reproduce"])).wait().out
    assert float(again.split()[-1]) == result["best"]["value"]


def test_json_stays_json_with_its_numbers_as_they_were(box):
    config = {"train": {"lr": "uniform(1,2)"}, "a": [1.0, 1, 1e-7, None, "é\n"], "b": {"c": True}}
    box.write("base.json", json.dumps(config))
    (trial, _) = json.loads(search(box, "t.py '{config:base.json}'").out)["trials"]
    copy = json.loads(copy_of(trial | {"folder": box.folder / trial["folder"]}))
    assert repr(copy) == repr(config | {"train": {"lr": trial["value"]}})


def test_an_alias_follows_its_anchor_and_a_neighbour_is_still_found(box):
    (box.folder / "conf").mkdir()
    box.write("conf/common.yaml", "a: 1")
    box.write(
        "conf/base.yaml",
        """
        train: {lr: &rate "uniform(1,2)"}
        again: *rate
        layers: [8, "choice(16,32)"]
        include: common.yaml
        out: "{trial_dir}/model"
        """,
    )
    trial = json.loads(search(box, "t.py '{config:conf/base.yaml}'").out)["best"]
    folder = box.folder / trial["folder"]
    copy = yaml.safe_load(copy_of({"folder": folder}))
    assert (copy["again"], copy["layers"]) == (trial["value"], [8, trial["params"]["layers.1"]])
    assert (folder / "config/conf" / copy["include"]).read_text() == "a: 1"
    assert copy["out"] == str(folder / "model")


@pytest.mark.parametrize(
    ("text", "option", "message"),
    [
        ("train: {lr: 0.1}", "--param 'train.rl=uniform(0,1)'", "did you mean train.lr"),
        ("train: {lr: 0.1}", "--param 'lr=uniform(0,1)'", "did you mean train.lr"),
        ("train: {lr: 0.1}", "", "no parameter"),
        ("a: 1\nlr: loguniform(0,1)", "", "base.yaml:2"),
        ("train: {lr: uniform(0,1)}", "", "needs quotes"),
        (None, "", "base.yaml"),
    ],
)
def test_a_fault_is_named_before_any_trial(box, text, option, message):
    if text:
        box.write("base.yaml", text)
    job = search(box, f"{option} t.py '{{config:base.yaml}}'", status=None)
    assert (job.process.returncode != 0, message in job.err) == (True, True)
    assert not (box.folder / "inspan-runs").exists()


def test_an_edited_file_is_not_resumed_in_silence(box):
    box.write("base.yaml", "train:\n  lr: uniform(0,1)\nepochs: 1")
    search(box, "t.py '{config:base.yaml}'")
    box.write("base.yaml", "train:\n  lr: uniform(0,1)\nepochs: 2")
    assert "base.yaml" in search(box, "t.py '{config:base.yaml}'", status=2).err
