"""Real, unmodified PyTorch scripts. The GPUs are stand-ins, so the ranks compute on the CPU."""

import json

import pytest

from support import ROOT

pytestmark = [pytest.mark.peer, pytest.mark.usefixtures("gpus")]


def test_a_search_over_the_ddp_example_passes_97_percent(box):
    options = "tune -n 2 -g 2 --maximize val_accuracy --json"
    search = box.run(options, ROOT / "examples/digits/train.py", "--lr", "choice(1e-5,1e-2)")
    best = json.loads(search.out)["best"]
    assert (best["params"], best["value"] > 0.97) == ({"lr": 0.01}, True)
    assert "val_loss" in best["metrics"]
    assert "warning" not in search.err
    assert len(box.sql("SELECT * FROM trial_intermediate_values")) == 2 * 8
