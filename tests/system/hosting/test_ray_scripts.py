"""`inspan tune search.py` for Ray Tune, with the real library and no network."""

import json
import shlex

import pytest

from frameworks import use_search_tools
from searches import kill_when_paused, printed, stored

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer, pytest.mark.slow]

SCRIPT = """
import os, pathlib, tempfile, time, ray
from ray import tune
from ray.tune import schedulers
from ray.tune.search.hyperopt import HyperOptSearch
from ray.tune.search.optuna import OptunaSearch
HERE = pathlib.Path.cwd()
def train(config):
    checkpoint = tune.get_checkpoint()
    start = int(pathlib.Path(checkpoint.path, "step").read_text()) + 1 if checkpoint else 0
    for step in range(start, 3):
        {body}
        with (HERE / "steps").open("a") as file:
            print(config["x"], step, os.environ["CUDA_VISIBLE_DEVICES"], file=file)
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "step").write_text(str(step))
            checkpoint = tune.Checkpoint.from_directory(folder)
            tune.report({{"loss": config["x"] + 2 - step}}, checkpoint=checkpoint)
{search}
print("losses:", sorted(trial.last_result["loss"] for trial in result.trials))
print("steps:", [len(frame) for frame in result.trial_dataframes.values()])
"""
GRID = "config={'x': tune.grid_search([1, 9, 5, 7])}"
RANGE = "config={'x': tune.uniform(0, 1)}, num_samples=4"
GOAL = "metric='loss', mode='min'"
PAUSE = (
    "if 'PAUSE' in os.environ and os.environ['INSPAN_TRIAL'] == '2' and step == 2: "
    "(HERE / 'paused').touch(); time.sleep(600)"
)
TUNER = """
path = str(HERE / "results/own")
if tune.Tuner.can_restore(path):
    tuner = tune.Tuner.restore(path, train)
else:
    where = tune.RunConfig(name="own", storage_path=str(HERE / "results"))
    tuner = tune.Tuner(train, param_space={'x': tune.grid_search([1, 9, 5, 7])}, run_config=where)
result = tuner.fit()._experiment_analysis
"""


def write(box, arguments, body="pass", trainable="train"):
    use_search_tools(box)
    search = arguments if "\n" in arguments else f"result = tune.run({trainable}, {arguments})"
    box.write("s.py", SCRIPT.format(body=body, search=search))


@pytest.mark.parametrize(
    "arguments",
    [
        f"{GRID}, {GOAL}",
        f"{RANGE}, {GOAL}, search_alg=OptunaSearch(seed=0)",
        f"{RANGE}, {GOAL}, search_alg=HyperOptSearch(random_state_seed=0)",
        TUNER,
    ],
    ids=["grid", "optuna", "hyperopt", "restore"],
)
def test_the_same_command_goes_on_from_the_checkpoint_after_a_kill(box, arguments):
    write(box, arguments, PAUSE)
    kill_when_paused(box, "tune --parallel 1 s.py")
    job = box.run("tune --parallel 1 s.py")
    steps = [tuple(line.split()[:2]) for line in box.lines("steps")]
    assert len(steps) == len(set(steps)) == 12
    assert json.loads(printed(job, "losses")) == pytest.approx(sorted({float(x) for x, _ in steps}))
    assert printed(job, "steps") == "[3, 3, 3, 3]"
    assert len([*box.folder.glob("ray_results/*"), *box.folder.glob("results/*")]) == 1
    assert printed(box.run("tune s.py"), "losses") == printed(job, "losses")
    assert len(box.lines("steps")) == 12


@pytest.mark.parametrize(
    ("option", "arguments", "steps"),
    [
        ("", f"scheduler=schedulers.ASHAScheduler({GOAL}, max_t=2)", [2, 1, 1, 1]),
        ("--prune none", f"scheduler=schedulers.ASHAScheduler({GOAL}, max_t=2)", [2, 2, 2, 2]),
        ("--prune asha --minimize loss", "", [3, 1, 1, 1]),
        ("-n 2", "stop={'training_iteration': 2}", [2, 2]),
    ],
)
def test_trials_stop_where_the_scheduler_or_the_command_says(box, option, arguments, steps):
    write(box, f"{GRID}, {arguments}")
    assert json.loads(printed(box.run(f"tune --parallel 1 {option} s.py"), "steps")) == steps
    assert [t["state"] == "PRUNED" for t in stored(box)] == [count == 1 for count in steps]


@pytest.mark.parametrize(("share", "devices"), [(2, 2), (0.5, 1), (0, 0)])
def test_resources_are_leases(box, share, devices):
    # With half a GPU each, all four trials run at once.
    meet = "while len(list(HERE.glob('inspan-runs/*/trial-*'))) < 4: time.sleep(0.01)"
    write(
        box,
        GRID,
        meet if share == 0.5 else "pass",
        trainable=f"tune.with_resources(train, {{'cpu': 1, 'gpu': {share}}})",
    )
    box.run("tune --devices 2,3 s.py" if share else "tune s.py")
    seen = [line.split()[2:] for line in box.lines("steps")]
    assert {len(each[0].split(",")) if each else 0 for each in seen} == {devices}
    if share == 0.5:
        assert len({each[0] for each in seen}) == 2


@pytest.mark.parametrize(
    ("option", "arguments", "trainable", "cause"),
    [
        ("", f"{GOAL}, scheduler=schedulers.HyperBandScheduler()", "train", "HyperBandScheduler"),
        ("", "", "tune.with_resources(train, lambda c: {'gpu': c['x']})", "pass -g N"),
        ("--sampler tpe", "", "train", "search_alg"),
        ("", "name=ray.remote(lambda: 1).remote()", "train", "ray.remote"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_any_trial(
    box, option, arguments, trainable, cause
):
    write(box, f"{GRID}, {arguments}", trainable=trainable)
    assert cause in box.run(f"tune {option} s.py", status=2).err
    assert not box.lines("steps")


def test_another_constant_in_a_finished_search_gives_new_results(box):
    name = "name=str(ray.init() and ray.is_initialized())"
    write(box, "config={'x': 1, 'model': os.environ['MODEL']}, " + name)
    for model in ("resnet", "vit"):
        box.run("tune s.py", env={"MODEL": model})
    assert len(box.lines("steps")) == 6
    assert (box.folder / "ray_results/True").exists()


def test_a_metric_that_is_never_reported_ends_the_search(box):
    write(box, f"{RANGE}00, metric='accuracy', mode='max'")
    assert "did not include the specified metric" in box.run("tune s.py", status=1).err
    assert len(stored(box)) < 10


def test_a_repaired_script_reruns_the_trials_that_all_failed(box):
    write(box, f"{GRID}, {GOAL}", body="1 / 0")
    assert "Trials did not complete" in box.run("tune s.py", status=1).err
    write(box, f"{GRID}, {GOAL}")
    assert printed(box.run("tune --resume s.py"), "losses") == "[1, 5, 7, 9]"


def test_a_trial_can_be_checked_and_reproduced(box):
    write(box, f"{GRID}, {GOAL}")
    assert "loss" in box.run("tune --check s.py").out
    again = box.spawn(shlex.split(box.json("tune --json s.py")["reproduce"])).wait()
    assert json.loads(again.out)["loss"] == 1
    assert len(list(box.folder.glob("ray_results/*"))) == 1


def test_trials_replay_a_script_that_has_started_cuda(box):
    start = "import torch; torch.cuda._initialized = True"
    write(box, f"{start}\nresult = tune.run(train, {GRID}, {GOAL})")
    job = box.run("tune s.py")
    assert ("CUDA is already" in job.err, printed(job, "losses")) == (True, "[1, 5, 7, 9]")
    assert len(list(box.folder.glob("ray_results/*"))) == 1


def test_a_named_function_is_loaded_without_the_files_own_search(box):
    use_search_tools(box)
    box.write(
        "s.py",
        """
        import ray
        from ray import tune
        ray.init()
        def train(config):
            tune.report({"loss": config["x"]})
        tune.Tuner(train).fit()
        """,
    )
    assert box.json("tune -n 1 --minimize loss --param x=3 --json s.py:train")["best"]["value"] == 3
    assert not (box.folder / "ray_results").exists()


def test_rays_checkpoints_let_prune_auto_pause_trials(box):
    write(box, f"config={{'x': tune.uniform(0, 1)}}, num_samples=12, {GOAL}")
    script = (box.folder / "s.py").read_text().replace("start, 3)", "start, 12)")
    box.write("s.py", script)
    job = box.run("tune --prune auto --reports 12 s.py")
    trials = stored(box)
    steps = [tuple(line.split()[:2]) for line in box.lines("steps")]
    assert len(steps) == len(set(steps)) < 12 * 12 / 2
    assert sum(trial["paused"] for trial in trials) > 6
    best = min(trials, key=lambda trial: trial["params"]["x"])
    assert (best["state"], len(best["curve"])) == ("COMPLETE", 12)
    assert json.loads(printed(job, "losses"))[0] == best["value"]
