"""For the tests that search over curve_script.py."""

import collections
import shutil

from support import ROOT

RANGES = "--x 'uniform(0,1)' --y 'uniform(0,1)'"


def command(box, options, habit="", more="", ranges=RANGES):
    shutil.copy(ROOT / "tests/system/curve_script.py", box.folder / "train.py")
    script = f"python -S train.py {ranges} {more} {f'--habit {habit}' if habit else ''}"
    return f"tune --minimize loss --seed 0 --json {options} -- {script}"


def trained(box, file="trained"):
    """The epochs that each trial has trained, in order."""
    epochs = collections.defaultdict(list)
    for line in box.lines(file):
        trial, epoch = map(int, line.split())
        epochs[trial].append(epoch)
    return epochs


def true_loss(trial, epoch):
    return (trial["params"]["x"] - 0.3) ** 2 + (trial["params"]["y"] - 0.6) ** 2 + 1 / epoch


def complete(result):
    return [trial for trial in result["trials"] if trial["state"] == "COMPLETE"]
