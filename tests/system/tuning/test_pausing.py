"""`--resumable`: trials that are paused, and go on from their checkpoints."""

import json

import optuna
import pytest
from curves import command, complete, trained, true_loss

from searches import kill_when_paused, stored

pytestmark = pytest.mark.usefixtures("gpus")

PLAN = "--budget 6 --resumable --reports 20"


def assert_true_curves(box):
    for trial in stored(box):
        steps = [step for step, _ in trial["curve"]]
        assert steps == sorted(set(steps))
        assert [loss for _, loss in trial["curve"]] == pytest.approx(
            [true_loss(trial, s) for s in steps]
        )
        assert trial["state"] == "PRUNED" or (trial["state"], steps[-1]) == ("COMPLETE", 20)


def starts_of(box):
    rows = box.sql("SELECT value_json FROM trial_system_attributes WHERE key = 'inspan:progress'")
    return [len(json.loads(text)["stints"]) for (text,) in rows]


@pytest.mark.parametrize("habit", ["", "saves-even", "runs-on", "saves-slowly"])
def test_steps_are_counted_as_they_were_trained_whatever_the_script_does_at_a_pause(box, habit):
    job = box.run(command(box, f"{PLAN} --parallel 2", habit, "--seconds 0.03"))
    result = json.loads(job.out)
    assert "warning" not in job.err
    assert max(starts_of(box)) > 1
    assert_true_curves(box)
    # A signal can come between an epoch and its line.
    epochs = len(box.lines("trained"))
    assert epochs - 3 <= round(20 * result["budget"]["spent"]) <= epochs
    assert box.states() == ["free"] * 4


def test_a_script_that_prints_no_steps_gets_one_curve(box):
    result = box.json(command(box, f"{PLAN} --parallel 1", "no-steps", "--seconds 0.03"))
    best = stored(box)[result["best"]["number"]]
    assert max(starts_of(box)) > 1
    assert [loss for _, loss in best["curve"]] == pytest.approx(
        [true_loss(best, e) for e in range(1, 21)]
    )


def test_a_script_that_starts_over_is_noticed_and_no_longer_paused(box):
    line = command(box, f"{PLAN} --parallel 1", "forgets")
    result = box.json(line)
    assert any("no longer paused" in warning for warning in result["warnings"])
    assert sum(epochs.count(1) > 1 for epochs in trained(box).values()) <= 2
    assert_true_curves(box)
    before = sum(trial["paused"] for trial in result["trials"])
    later = box.json(line.replace("--budget 6", "--budget 9"))
    assert len(later["trials"]) > len(result["trials"])
    assert sum(trial["paused"] for trial in later["trials"]) <= before


def test_kill_9_loses_neither_a_paused_trial_nor_the_steps_of_a_resumed_one(box):
    line = command(box, f"{PLAN} --parallel 1", more="--seconds 0.03")
    kill_when_paused(box, line)
    cut_short = int((box.folder / "paused").read_text())
    before = stored(box)
    assert sum(trial["paused"] for trial in before) > 3
    job = box.run(line)
    assert f"resuming trial {cut_short}, which was interrupted" in job.err
    assert [t["params"] for t in stored(box)[: len(before)]] == [t["params"] for t in before]
    assert all(epochs.count(1) == 1 for epochs in trained(box).values())
    assert complete(json.loads(job.out))
    assert_true_curves(box)


@pytest.mark.peer
def test_optuna_sees_a_paused_trial_as_pruned(box):
    result = box.json(command(box, PLAN))
    study = optuna.load_study(
        study_name=result["study"], storage=f"sqlite:///{box.folder}/inspan-runs/studies.db"
    )
    assert study.best_trial.number == result["best"]["number"]
    for ours, theirs in zip(result["trials"], study.trials, strict=True):
        assert theirs.state.name == ("PRUNED" if ours["paused"] else "COMPLETE")
        assert theirs.value == theirs.intermediate_values[theirs.last_step] == ours["value"]
        assert theirs.datetime_start < theirs.datetime_complete


def test_a_paused_trial_whose_folder_is_gone_is_passed_over(box):
    line = command(box, "--budget 3 --resumable --reports 20")
    box.run(line)
    box.spawn(["sh", "-c", "rm -r inspan-runs/*/trial-*"]).wait()
    job = box.run(line.replace("--budget 3", "--budget 6"))
    assert "warning" not in job.err
    assert all(epochs.count(1) == 1 for epochs in trained(box).values())


def test_with_the_best_result_a_value_from_before_the_pause_can_win(box):
    script = """
        import os, pathlib, sys, time
        file = pathlib.Path(os.environ["INSPAN_TRIAL_DIR"], "epoch")
        for epoch in range(int(file.read_text()) + 1 if file.exists() else 1, 13):
            time.sleep(0.02)
            print(f"epoch={epoch} loss={float(sys.argv[1]) + abs(epoch - 2)} seen={epoch}")
            file.write_text(str(epoch))
    """
    box.write("s.py", script)
    options = "-n 6 --resumable --reports 12 --result best --parallel 1"
    best = box.json(f"tune {options} --minimize loss --json python -S s.py 'uniform(0,1)'")["best"]
    assert max(starts_of(box)) > 1
    assert (best["value"], best["metrics"]) == (best["params"]["arg3"], {"seen": 2})


def test_an_objective_that_asks_is_told_to_stop_and_resumes_with_its_values(box):
    objective = """
        import os, pathlib, inspan
        def objective(trial):
            x = trial.suggest_float("x", 0, 1)
            file = pathlib.Path(os.environ["INSPAN_TRIAL_DIR"], "state")
            done, saved = file.read_text().split() if file.exists() else (0, x)
            assert float(saved) == x
            for epoch in range(int(done) + 1, 21):
                file.write_text(f"{epoch} {x}")
                trial.report((x - 0.3) ** 2 + 1 / epoch, epoch)
                if trial.should_prune():
                    raise inspan.TrialPruned
            return (x - 0.3) ** 2 + 1 / 20
    """
    box.write("s.py", objective)
    result = box.json(
        "tune --budget 4 --resumable --reports 20 --seed 0 --minimize loss --json s.py:objective"
    )
    assert result["budget"]["spent"] == pytest.approx(3.8, abs=0.21)
    assert result["best"]["params"]["x"] == pytest.approx(0.3, abs=0.05)
    assert [step for step, _ in stored(box)[result["best"]["number"]]["curve"]] == list(
        range(1, 21)
    )


def test_a_script_that_cannot_load_its_checkpoint_stops_the_search_and_loses_no_trial(box):
    line = command(box, "--budget 10 --resumable --reports 20 --parallel 1")
    job = box.run(line, env={"CANNOT_LOAD": "1"}, status=1)
    assert "fails as it resumes" in job.err
    assert "weights only" in job.err
    broken = json.loads(job.out)
    assert all(trial["paused"] for trial in broken["trials"])
    assert broken["budget"]["spent"] < 7
    assert box.json(line)["best"]["value"] < 0.06
    assert all(epochs.count(1) == 1 for epochs in trained(box).values())


def test_an_evaluation_of_the_loaded_model_is_not_taken_for_starting_over(box):
    result = box.json(command(box, "--budget 6 --resumable --parallel 1", "evaluates-first"))
    assert not result["warnings"]
    assert [step for step, _ in stored(box)[result["best"]["number"]]["curve"]] == list(range(21))
    assert max(starts_of(box)) > 1
