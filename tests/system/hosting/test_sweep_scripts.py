"""W&B's sweeps and Hydra's multirun, with the real libraries and no network."""

import shlex

import pytest

from frameworks import use_loggers
from searches import kill_when_paused, stored

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer, pytest.mark.slow]

WORK = """
import os, time
def work(x):
    if os.environ.get("PAUSE") and os.environ["INSPAN_TRIAL"] == "2":
        open("paused", "w").close()
        time.sleep(600)
    with open("runs", "a") as file:
        print(x, file=file)
    return x
"""
AGENT = """
import wandb
def train():
    wandb.init()
    wandb.log({"loss": work(wandb.config.x)})
sweep = {"method": "grid", "metric": {"name": "loss"}, "parameters": {"x": {"values": [1,2,3,4]}}}
wandb.agent(wandb.sweep(sweep), train)
"""
HYDRA = """
import hydra
@hydra.main(".", "c", version_base=None)
def fit(config):
    return work(config.x)
fit()
"""


@pytest.fixture(autouse=True)
def _offline(box):
    use_loggers(box)
    box.env["WANDB_MODE"] = "offline"
    box.write("c.yaml", "x: 0\nnoise: 0.1")


@pytest.mark.parametrize(("script", "arguments"), [(AGENT, ""), (HYDRA, "-m x=1,2,3,4")])
def test_the_same_command_resumes_after_a_kill(box, script, arguments):
    box.write("s.py", WORK + script)
    line = f"tune --parallel 1 --minimize loss s.py {arguments}"
    kill_when_paused(box, line)
    box.run(line)
    assert sorted(box.lines("runs")) == ["1", "2", "3", "4"]
    assert sorted(trial["value"] for trial in stored(box)) == [1, 2, 3, 4]
    assert len(list(box.folder.glob("multirun/*/*"))) == bool(arguments)


@pytest.mark.parametrize("mode", ["offline", "disabled"])
def test_a_sweep_files_parameters_reach_wandb_config(box, mode):
    box.write(
        "fit.py",
        """
        import wandb
        wandb.init(config={"lr": 1.0, "epochs": 2})
        wandb.log({"loss": wandb.config.lr * wandb.config.epochs + wandb.config["net"]["width"]})
        """,
    )
    box.write(
        "s.yaml",
        """
        command: [python, fit.py]
        method: grid
        metric: {name: loss}
        parameters: {lr: {values: [1e-5, 0.5]}, net: {parameters: {width: {value: 8}}}}
        """,
    )
    box.env["WANDB_MODE"] = mode
    job = box.run("tune s.yaml")
    assert sorted(trial["value"] for trial in stored(box)) == [8.00002, 9]
    assert "no place" not in job.err
    box.spawn(shlex.split(box.json("study best --json")["reproduce"])).wait()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("wandb.agent('lab/project/abc123', print)", "save its YAML"),
        ("wandb.agent(wandb.sweep({'program': 'a.py'}))", "has no function"),
        ("wandb.agent(wandb.sweep({'parameters': {'x': {'min': 1}}}), print)", '"x" needs'),
    ],
)
def test_a_sweep_that_cannot_run_is_refused(box, call, cause):
    box.write("s.py", f"import wandb\n{call}")
    assert cause in box.run("tune s.py", status=2).err


def test_null_reaches_hydra_as_null_and_its_returned_value_is_the_metric(box):
    box.write("s.py", HYDRA.replace("work(config.x)", "config.x + (config.noise is None)"))
    line = "tune -n 2 --maximize score --json -- python s.py 'x=choice(1)' 'noise=choice(null,2)'"
    best = box.json(line)["best"]
    assert (best["value"], best["params"]["noise"]) == (2, None)


def test_a_trial_that_hydra_would_split_into_several_jobs_fails(box):
    box.write("s.py", WORK + HYDRA)
    line = "tune -n 1 --minimize loss s.py -m x=1,2 'noise=uniform(0,1)'"
    assert "several jobs" in box.run(line, status=1).err


def test_a_mistyped_hydra_key_is_named(box):
    box.write("s.py", WORK + HYDRA)
    assert "nosie" in box.run("run s.py nosie=1", status=1).err.rpartition("error: ")[2]
    assert "nosie" in box.run("tune s.py -m nosie=1,2", status=1).err.rpartition("error: ")[2]


def test_another_base_config_is_another_study(box):
    box.write("s.py", WORK + HYDRA)
    box.run("tune s.py -m x=1,2")
    box.write("c.yaml", "x: 0\nnoise: 0.2")
    box.run("tune s.py -m x=1,2")
    assert len(box.lines("runs")) == 4


def test_an_edited_option_of_a_swept_group_is_another_study(box):
    box.write("s.py", WORK + HYDRA)
    (box.folder / "part").mkdir()
    for first in (1, 5):
        for name, x in (("a", first), ("b", 2)):
            box.write(f"part/{name}.yaml", f"# @package _global_\nx: {x}")
        box.run("tune s.py -m +part=a,b")
    assert sorted(box.lines("runs")) == ["1", "2", "2", "5"]


def test_a_multirun_with_a_failed_job_fails_as_under_hydra(box):
    box.write("s.py", WORK + HYDRA.replace("config.x", "1 / config.x"))
    box.run("tune s.py -m x=1,0", status=1)
    assert "1.0" in box.lines("runs")


def test_the_optuna_sweepers_settings_are_followed(box):
    box.write("s.py", WORK + HYDRA)
    box.write(
        "c.yaml",
        """
        x: 0
        hydra:
          sweeper:
            _target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
            direction: maximize
            n_trials: 3
            sampler: {_target_: optuna.samplers.TPESampler, seed: 1}
            params: {x: "interval(0, 1)"}
        defaults: [_self_, {override hydra/sweeper: plain}]
        """,
    )
    (box.folder / "hydra/sweeper").mkdir(parents=True)
    box.write("hydra/sweeper/plain.yaml", "{}")
    assert "does not use TPESampler" in box.run("tune s.py -m").err
    (results,) = box.folder.glob("multirun/*/*/optimization_results.yaml")
    assert f"best_value: {max(map(float, box.lines('runs')))}" in results.read_text()
    assert len(box.lines("runs")) == 3
