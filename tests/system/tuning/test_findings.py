"""What the results say about parameters and times is true."""

import itertools
import json
import math
import re

import pytest
from inspan._toolchain import fetch

pytestmark = pytest.mark.usefixtures("gpus")

# The best lr is 0.03, the width matters less, and wd is never used.
FIT = """
awk -v lr=${1#*=} -v width=${2#*=} 'BEGIN {
    srand(lr * 1e9 + width)
    top = 0.95 - 0.05 * (log(lr) / log(10) + 1.5) ^ 2 - 4 / width
    for (epoch = 0; epoch < 9; ++epoch)
        printf "epoch %d acc=%.4f\\n", epoch, top * (1 - 0.5 ^ (epoch + 1)) + (rand() - 0.5) / 58
}'
"""
SEARCH = "tune --new --parallel 1 --maximize acc --json"


@pytest.mark.peer
def test_importances_hold_under_pruning(box):
    box.write("f.sh", FIT)
    ranges = "lr=loguniform(1e-5,1) width=choice(32,64,128,256) wd=uniform(0,0.1)"
    shares, pruned = [], 0
    for seed in range(20):
        result = box.json(f"{SEARCH} -n 40 --seed {seed} --prune asha sh f.sh {ranges}")
        pruned += sum(trial["state"] == "PRUNED" for trial in result["trials"])
        found = re.findall(r"<title>(\w+): ([\d.]+)%", box.run("study report -o -").out)
        shares.append({name: float(share) for name, share in found})
    assert pruned > 400
    assert sum(max(share, key=share.get) == "lr" for share in shares) >= 19
    assert sum(share["wd"] < 10 for share in shares) >= 18


def test_importances_of_noise_are_called_too_little_evidence(box):
    script = "echo acc=$(echo $0 $1 | cksum | cut -d' ' -f1)"
    box.run(f"{SEARCH} -n 20 --seed 0 --sampler random sh -c", script, "int(1,999)", "int(1,999)")
    assert "too little evidence" in box.run("study report -o -").out


@pytest.mark.parametrize("seed", range(5))
def test_the_sampler_does_not_circle_at_an_edge_and_the_edge_is_named(box, seed):
    box.write("f.sh", FIT)
    ranges = "lr=loguniform(1e-5,1e-2) width=choice(32,64,128,256)"
    result = box.json(f"{SEARCH} -n 30 --seed {seed} sh f.sh {ranges}")
    late = [trial["params"] for trial in result["trials"][10:]]

    def is_near(a, b):
        return a["width"] == b["width"] and abs(math.log10(a["lr"] / b["lr"])) < 0.02 * 3

    assert max(sum(is_near(a, b) for b in late) for a in late) <= 10
    assert "lr is at the upper edge" in result["notes"][0]


def test_a_parameter_without_effect_is_not_said_to_be_at_an_edge(box):
    script = 'awk "BEGIN { print \\"acc=\\" 1 - ($0 - 0.5) ^ 2 }"'
    for seed in range(6):
        result = box.json(f"{SEARCH} -n 30 --seed {seed} sh -c", script, *["uniform(0,1)"] * 2)
        assert result["notes"] == []


def test_the_timeline_draws_no_overlap_on_an_exclusive_device(box):
    box.run("tune -n 200 --parallel 1 --sampler random --minimize a echo a=uniform(0,1)")
    timeline = box.run("study report -o -").out.split('aria-label="Timeline"')[1]
    bars = re.findall(
        r'<rect[^>]* x="([\d.]+)" y="([\d.]+)" width="([\d.]+)"[^>]*><title>trial', timeline
    )
    assert (len(bars), len({y for _, y, _ in bars})) == (200, 1)
    spans = sorted((float(x), float(x) + float(width)) for x, _, width in bars)
    assert all(end <= start + 0.11 for (_, end), (start, _) in itertools.pairwise(spans))


@pytest.fixture
def clock(box):
    """Steps the wall clock of every command, and leaves the monotonic one alone."""
    box.env |= {
        "LD_PRELOAD": str(next(fetch("faketime", ["libfaketime"]).glob("**/libfaketimeMT.so*"))),
        "FAKETIME_TIMESTAMP_FILE": str(box.write("clock", "+0")),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    return lambda step: box.write("next", step).replace(box.folder / "clock")


@pytest.mark.peer
@pytest.mark.parametrize("step", ["-1h", "+1h"])
def test_durations_and_the_queue_survive_a_step_of_the_clock(box, clock, step):
    script = "echo 1 > started; until [ -e go ]; do sleep 0.02; done; echo loss=$0"
    search = box.start("tune -n 1 -g 4 --minimize loss --json sh -c", script, "int(1,9)")
    box.pids("started", 1)
    first = box.start("run -g 4 --single sh -c 'echo first >> order'")
    first.says("waiting")
    clock(step)
    second = box.start("run -g 4 --single sh -c 'echo second >> order'")
    second.says("waiting")
    box.write("go", "")
    assert 0 < json.loads(search.wait().out)["best"]["seconds"] < 600
    assert 0 < box.json("study best --json")["seconds"] < 600
    first.wait()
    second.wait()
    assert box.lines("order") == ["first", "second"]


@pytest.mark.slow
def test_a_trial_keeps_only_the_end_of_a_long_log(box):
    script = "head -c 200M /dev/zero | tr '\\0' x | fold -w 9999; echo; echo a=$0"
    folder = (
        box.folder
        / box.json("tune -n 1 --minimize a --json sh -c", script, "int(1,9)")["best"]["folder"]
    )
    assert 64 << 20 <= sum(log.stat().st_size for log in folder.glob("*.log*")) <= 129 << 20
