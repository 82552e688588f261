"""`--budget`, `--prune auto` and `--keep-best`."""

import json

import pytest
from curves import command, complete, trained, true_loss

pytestmark = pytest.mark.usefixtures("gpus")

QUICK = "for e in 1 2 3 4 5 6 7 8 9 10 11 12; do echo epoch=$e loss=$0; done"


def test_a_budget_is_planned_for_shown_resumed_and_raised(box):
    line = command(box, "--budget 6 --resumable --reports 20 --parallel 1")
    job = box.run(line)
    result = json.loads(job.out)
    epochs = sum(map(len, trained(box).values()))
    assert result["budget"] == {
        "unit": "trainings",
        "total": 6,
        "spent": pytest.approx(epochs / 20, abs=0.2),
    }
    assert 5 <= epochs / 20 <= 6.6
    assert len(result["trials"]) > 12
    # No paused trial stood better than the winner.
    assert result["best"]["value"] == pytest.approx(true_loss(result["best"], 20))
    assert result["best"]["value"] == pytest.approx(min(true_loss(t, 20) for t in result["trials"]))
    assert "/6] trial" in job.err
    assert "of 6 full trainings" in box.run("study best").out

    assert len(box.json(line)["trials"]) == len(result["trials"])
    assert sum(map(len, trained(box).values())) == epochs
    raised = box.json(line.replace("--budget 6", "--budget 10"))
    assert raised["study"] == result["study"]
    assert 9 <= raised["budget"]["spent"] <= 10.6
    assert len(complete(raised)) > len(complete(result))


def test_without_reports_the_first_trial_shows_the_length_and_others_wait_for_it(box):
    job = box.run(command(box, "--budget 4 --resumable"))
    assert box.lines("trained")[:20] == [f"0 {epoch}" for epoch in range(1, 21)]
    assert "with --reports N they need not wait" in job.err
    assert len(complete(json.loads(job.out))) >= 2


def test_a_script_that_cannot_resume_is_never_started_twice(box):
    script = f"echo $INSPAN_TRIAL >> started; {QUICK}"
    line = "tune --budget 8 --seed 0 --minimize loss --json sh -c"
    result = box.json(line, script, "uniform(0,1)")
    assert len(box.lines("started")) == len(set(box.lines("started"))) > 12
    assert not any(trial["paused"] for trial in result["trials"])
    assert 6.5 <= result["budget"]["spent"] <= 8.3
    assert result["best"]["value"] < 0.1


def test_a_budget_without_curves_is_a_count_of_trials(box):
    job = box.run("tune --budget 7 --minimize loss --json sh -c 'echo loss=$0' 'uniform(0,1)'")
    assert len(complete(json.loads(job.out))) == 7
    assert "each trial is trained in full" in job.err


def test_a_total_ends_a_search_before_its_budget_with_its_leader_trained(box):
    result = box.json(command(box, "-n 9 --budget 50 --resumable --reports 20 --parallel 2"))
    assert len(result["trials"]) == 9
    assert result["best"]["value"] == pytest.approx(min(true_loss(t, 20) for t in result["trials"]))
    assert len(complete(result)) < 5


def test_a_time_budget_counts_every_device_of_a_trial(box):
    result = box.json(command(box, "--budget 6s --resumable -g 2 --single"))
    trials = result["trials"]
    assert result["budget"]["unit"] == "seconds"
    assert result["budget"]["spent"] == pytest.approx(
        2 * sum(t["seconds"] for t in trials), abs=0.1
    )
    assert result["budget"]["spent"] == pytest.approx(
        sum(t["device_seconds"] for t in trials), abs=0.1
    )
    assert result["budget"]["spent"] > 4
    assert any(trial["paused"] for trial in trials)


def test_trials_that_fail_at_once_use_the_budget_up_too(box):
    script = f'[ "$INSPAN_TRIAL" -lt 2 ] || [ "$INSPAN_TRIAL" -gt 999 ] || exit 1; {QUICK}'
    result = box.json(
        "tune --budget 4 --parallel 1 --minimize loss --json sh -c", script, "uniform(0,1)"
    )
    assert 2 < len(result["trials"]) < 60


@pytest.mark.parametrize("budget", ["0", "0.5", "ten", "nan", "10 trials", "-3", "0s"])
def test_a_budget_that_is_neither_trainings_nor_time_is_refused(box, budget):
    job = box.run("tune --minimize loss", f"--budget={budget}", "echo", "int(1,9)", status=2)
    assert "such as 10, or device time, such as 12h" in job.err


@pytest.mark.parametrize("reports", [4, 400])
def test_a_wrong_count_of_reports_is_named_and_corrected(box, reports):
    line = f"tune --budget 4 --parallel 1 --reports {reports} --minimize loss --json sh -c"
    job = box.run(line, QUICK, "uniform(0,1)")
    assert f"--reports is {reports}, but trial" in job.err
    result = json.loads(job.out)
    assert len(complete(result)) <= 4
    assert result["budget"]["spent"] >= 2.9


def test_trials_that_cannot_be_judged_early_are_paid_for_in_full(box):
    line = "tune --budget 3 --per-gpu 4 --reports 12 --minimize loss --minimize size --json sh -c"
    assert len(box.json(line, QUICK + "; echo size=1", "uniform(0,1)")["trials"]) == 3


def large_files(box, name):
    return sorted(int(f.parent.name[6:]) for f in box.folder.glob(f"inspan-runs/*/trial-*/{name}"))


def test_keep_best_removes_large_files_but_no_logs_and_nothing_outside(box):
    (box.folder / "data").mkdir()
    box.write("data/set", "x" * 2_000_000)
    script = (
        'cd "$INSPAN_TRIAL_DIR"; mkdir deep; ln -s "$OLDPWD/data" link; echo 1 > small; '
        "for f in model.pt deep/weights train.log events.out.tfevents.1; do cp link/set $f; done; "
        'ls ../*/model.pt | wc -l >> "$OLDPWD/kept"; echo loss=$0'
    )
    result = box.json(
        "tune -n 8 --parallel 1 --keep-best 2 --minimize loss --json sh -c", script, "uniform(0,1)"
    )
    best = sorted(result["trials"], key=lambda trial: trial["value"])[:2]
    assert large_files(box, "model.pt") == sorted(trial["number"] for trial in best)
    assert len(list(box.folder.glob("inspan-runs/*/*/deep/weights"))) == 2
    for name in ("small", "train.log", "events.out.tfevents.1", "rank0.log", "link"):
        assert large_files(box, name) == list(range(8))
    assert (box.folder / "data/set").exists()
    assert max(map(int, box.lines("kept"))) <= 4


def test_keep_best_spares_paused_trials_until_nothing_can_resume_them(box):
    line = command(
        box, "--budget 3 --reports 20 --keep-best 1 --resumable", more="--padding 1100000"
    )
    result = box.json(line)
    paused = [trial["number"] for trial in result["trials"] if trial["paused"]]
    assert large_files(box, "checkpoint.json") == sorted([*paused, result["best"]["number"]])
    box.run(line.replace("--resumable", "--prune none"))
    assert large_files(box, "checkpoint.json") == [result["best"]["number"]]
    raised = box.run(line.replace("--budget 3", "--budget 6"))
    assert "from the beginning" not in raised.err
