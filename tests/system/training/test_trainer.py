"""The Trainer as real processes: signals, and what TensorBoard makes of its files."""

import json
import random
import re
import signal

import pytest

from frameworks import TENSORBOARD, use_packages

pytestmark = pytest.mark.peer

TWO = "run --cpu --nproc-per-node 2"
TERMINATED = 128 + signal.SIGTERM
READ_EVENTS = """
import json, sys
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
events = EventAccumulator(sys.argv[1], tensor_size_guidance={"scalars": 0}).Reload()
curves = {tag: events.Tensors(tag) for tag in events.PluginTagToContent("scalars")}
curves = {t: [(e.step, e.tensor_proto.float_val[0]) for e in c] for t, c in curves.items()}
print(json.dumps(curves))
"""


def steps(job):
    return [int(step) for step in re.findall(r"^step (\d+)", job.out, re.MULTILINE)]


def weights(box, folder):
    return max(box.folder.glob(f"{folder}/checkpoint-*/model.safetensors")).read_bytes()


@pytest.mark.parametrize(("moment", "last"), [("17", 17), ("60", 60), ("validation", 60)])
def test_sigterm_to_one_rank_saves_and_no_step_or_report_is_lost_or_repeated(box, moment, last):
    whole = box.run(f"{TWO} training_tests terminated whole never")
    first = box.run(f"{TWO} training_tests terminated out {moment}", status=TERMINATED)
    assert f"saved a checkpoint after step {last} on SIGTERM" in first.err
    second = box.run(f"{TWO} training_tests terminated out never")
    assert f"resumed in epoch {1 + (moment == 'validation')}, after step {last}" in second.err
    assert steps(first) + steps(second) == list(range(1, 121))
    reports = r"epoch=\d loss=\S+ val_loss=\S+"
    assert re.findall(reports, first.out + second.out) == re.findall(reports, whole.out)
    assert weights(box, "out") == weights(box, "whole")


def test_tensorboard_reads_one_curve_of_a_run_that_was_killed_and_resumed(box):
    use_packages(box, TENSORBOARD)
    box.run(f"{TWO} training_tests terminated out kill", status=128 + signal.SIGKILL)
    job = box.run(f"{TWO} training_tests terminated out never")
    assert steps(job)[0] == 61
    curves = json.loads(box.spawn(["python", "-c", READ_EVENTS, "out/events"]).wait().out)
    assert curves["val_loss"] == [[60, 1], [120, 0.5]]
    assert curves["test_loss"] == [[9, 3]]
    for tag, column in (("train/learning_rate", 2), ("train/grad_norm", 3)):
        assert [step for step, _ in curves[tag]] == list(range(1, 121))
        said = [float(line.split()[column]) for line in job.out.splitlines() if "step " in line]
        assert [value for _, value in curves[tag][60:]] == pytest.approx(said, rel=1e-4)
    mean = sum(value for _, value in curves["train/loss"][60:]) / 60
    assert mean == pytest.approx(float(re.findall(r" loss=(\S+)", job.out)[-1]), rel=1e-4)


def test_averaging_later_does_not_warn_that_find_unused_parameters_is_needless(box):
    job = box.run(f"{TWO} training_tests average-later")
    assert job.out == "gradient 0.5\n" * 2
    assert "find_unused_parameters" not in job.err


def test_the_language_model_learns_is_stopped_and_ends_by_patience(box):
    dice = random.Random(0)
    words = ["fox", "heron", "mole", "otter", "badger"]
    box.write("text", "".join(" ".join(dice.choices(words, k=4)) + "\n" for _ in range(200)))
    first = box.start(f"{TWO} example_language_model text out")
    first.says("epoch=1 ")
    box.run("stop 1")
    assert "on SIGTERM; the same command resumes" in first.wait(None).err
    job = box.run(f"{TWO} example_language_model text out")
    losses = [float(loss) for loss in re.findall(r"val_loss=(\S+)", first.out + job.out)]
    assert min(losses) < 0.6 < losses[0]
    assert f"the best model is that of epoch {len(losses) - 2}" in job.err
    assert losses[-3] == min(losses)
    assert (box.folder / "out/best.safetensors").exists()
