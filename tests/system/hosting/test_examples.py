"""Scripts in the manner of Optuna's, Ray's, W&B's and Hydra's manuals, with the real libraries."""

import json
import shlex

import pytest

from frameworks import use_search_tools
from searches import copy_scripts, printed, stored

pytestmark = [pytest.mark.usefixtures("gpus"), pytest.mark.peer, pytest.mark.slow]

ONE_PRUNED = "2 COMPLETE PRUNED"
# Each with what it prints as its count of trials, and the start of what it prints as the best.
OPTUNA = {
    "quadratic.py": ("12", "{'x'"),
    "sklearn_branches.py": ("8", "{'classifier'"),
    "pytorch_closure.py --epochs 2": ("10", "{'width'"),
    "lightning_pruning.py": (ONE_PRUNED, "{'lr': 0.2}"),
    "-g 2 lightning_pruning.py ddp": (ONE_PRUNED, "{'lr': 0.2}"),
    "-g 2 lightning_pruning.py ddp_spawn": (ONE_PRUNED, "{'lr': 0.2}"),
    "lightgbm_pruning.py": (ONE_PRUNED, "{'min_child_samples': 20}"),
    "xgboost_pruning.py": (ONE_PRUNED, "{'eta': 0.5}"),
    "lightgbm_tuner.py": ("5", "3"),
    "grid.py": ("12", "{'x': -1.0, 'shape': (3, 4), 'wave': <built-in function sin>}"),
    "--parallel 1 callbacks.py": ("7", "{'x'"),
    "two_objectives.py": ("10", "[["),
    "constrained.py": ("3", "{'x': 0.7}"),
    "two_stages.py": ("10", "{'x'"),
    "search_cv.py": ("4", "{'C'"),
}
RAY = {
    "grid.py": ("6", "{'a': 0.1, 'model': {'b': 1}} 1.0"),
    "pytorch_asha.py": ("6", "{'width'"),
    "shared_data.py": ("5", ""),
    "hyperopt_search.py": ("7", "7"),
    "optuna_search.py": ("6", "{'act': 'relu', 'slope'"),
    "trainable_class.py": ("3", "{'gain': 3} 18"),
    "failures.py": ("3", "{'kind': 'flaky'}"),
}


def prepare(box, tool, optuna=4):
    use_search_tools(box, optuna)
    copy_scripts(box, tool)
    box.env["WANDB_MODE"] = "offline"


def check(job, count, best):
    assert printed(job, "trials") == count
    assert printed(job, "best").startswith(best)
    assert "cannot follow" not in job.err
    assert "both write" not in job.err


@pytest.mark.parametrize("optuna", [4, 5])
@pytest.mark.parametrize("line", OPTUNA)
def test_an_optuna_script_runs_unchanged(box, line, optuna):
    prepare(box, "optuna", optuna)
    check(box.run("tune " + line), *OPTUNA[line])
    assert all(trial["devices"] for trial in stored(box))
    assert not box.survivors()


def test_each_trial_of_a_distributed_optuna_script_has_all_its_ranks(box):
    prepare(box, "optuna", 5)
    check(box.run("tune -g 2 torch_distributed.py"), "2", "ranks 2.0")


@pytest.mark.parametrize("line", RAY)
def test_a_ray_script_runs_unchanged(box, line):
    prepare(box, "ray")
    job = box.run("tune " + line)
    check(job, *RAY[line])
    assert "Started a local Ray instance" not in job.err
    assert len(stored(box)) == int(RAY[line][0])
    assert not box.survivors()


@pytest.mark.parametrize(
    ("script", "count", "value"),
    [
        ("agent.py", 3, lambda p: p["x"] ** 3 + p["y"]),
        ("grid.py", 4, lambda p: 2 * p["optimizer.lr"] / p["width"]),
        ("summary.py", 3, lambda p: abs(p["rate"] - 0.01)),
    ],
)
def test_a_wandb_script_runs_unchanged_and_keeps_its_runs(box, script, count, value):
    prepare(box, "wandb")
    box.run("tune", script)
    trials = stored(box)
    assert [trial["value"] for trial in trials] == [value(trial["params"]) for trial in trials]
    assert len(trials) == len(list(box.folder.glob("wandb/offline-run-*/*.wandb"))) == count


def hydra_results(box):
    return [json.loads(file.read_text()) for file in box.folder.glob("multirun/*/*/*/result.json")]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("app.py -m x=0,1 model=small,large noise=null 'dims=[1,2],[3]'", 8),
        ("app.py --multirun 'x=range(-1,2)' 'lr=choice(1e-5,0.1)' 'noise=null,0.25'", 12),
        ("-n 5 app.py -m 'x=int(interval(-3,3))' 'lr=tag(log,interval(1e-5,0.1))' +tag=a", 5),
        ("app.py -cn swept", 6),
    ],
)
def test_a_hydra_multirun_has_one_job_in_each_trial(box, line, count):
    prepare(box, "hydra")
    result = box.json("tune --json --minimize loss " + line)
    jobs = hydra_results(box)
    assert sorted(job["result"] for job in jobs) == sorted(t["value"] for t in result["trials"])
    assert len(jobs) == count
    assert all(job["noise"] != "None" and type(job["lr"]) is float for job in jobs)
    assert float(
        box.spawn(shlex.split(result["reproduce"])).wait().out.split()[-1]
    ) == pytest.approx(result["best"]["value"])


def test_a_hydra_job_that_changes_its_folder_gives_its_printed_metric(box):
    prepare(box, "hydra")
    result = box.json("tune --json --minimize val_loss structured.py -m 'layers=range(1,4)'")
    assert result["best"]["params"] == {"layers": 1}
    assert sorted(file.read_text() for file in box.folder.rglob("model.txt")) == ["1", "2", "3"]


@pytest.mark.parametrize("tool", ["optuna", "ray"])
def test_a_grid_has_the_same_best_result_without_inspan(box, tool):
    prepare(box, tool)
    alone = box.spawn(["python", "grid.py"], env={"RAY_USAGE_STATS_ENABLED": "0"}).wait()
    ours = box.run("tune grid.py")
    assert [printed(ours, key) for key in ("trials", "best")] == [
        printed(alone, key) for key in ("trials", "best")
    ]


def test_a_hydra_grid_has_the_same_jobs_without_inspan(box):
    prepare(box, "hydra")
    words = ["app.py", "-m", "x=range(0,1,0.25)", "model=glob(*)", "noise=null,0.5", "+t='a,b',1"]
    box.spawn(["python", *words]).wait()
    alone = sorted(map(json.dumps, hydra_results(box)))
    (box.folder / "multirun").rename(box.folder / "alone")
    best = box.json("tune --json --minimize loss", *words)["best"]
    assert sorted(map(json.dumps, hydra_results(box))) == alone
    assert best["value"] == min(json.loads(job)["result"] for job in alone)


# W&B's server makes the grid. In its place, this hands each point to the real agent's own runner.
WITHOUT_A_SERVER = """
import json, runpy, threading, types, wandb
from wandb.agents import pyagent

def agent(config, function):
    runner = pyagent.Agent.__new__(pyagent.Agent)
    vars(runner).update(_function=function, _sweep_id="s", _api_lock=threading.Lock())
    parameters, results = config["parameters"], []
    finish = wandb.finish
    def keep_summary(**options):
        results.append((wandb.run.summary["val/accuracy"], wandb.config.width))
        finish(**options)
    wandb.finish = keep_summary
    for width in parameters["width"]["values"]:
        for lr in parameters["optimizer"]["parameters"]["lr"]["values"]:
            name, values = f"run{len(results)}", {"width": width, "optimizer": {"lr": lr}}
            runner._run_done = {name: threading.Event()}
            config = {key: {"value": value} for key, value in values.items()}
            runner._run_job(types.SimpleNamespace(run_id=name, config=config))
    print("best:", json.dumps(max(results)))

wandb.sweep, wandb.agent, wandb.Api = lambda config, project: config, agent, object
runpy.run_path("grid.py")
"""


def test_a_wandb_grid_has_the_same_best_result_under_its_own_agent(box):
    prepare(box, "wandb")
    alone = box.spawn(["python", "-c", WITHOUT_A_SERVER]).wait()
    best = box.json("tune --json grid.py")["best"]
    assert [best["value"], best["params"]["width"]] == json.loads(printed(alone, "best"))
