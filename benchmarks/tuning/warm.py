"""100 short PyTorch trials, one at a time, from the start of the command to its end."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks.report import Settings, check, compare

TRIALS = 100
TRAINABLE = """
import torch

def train(config):
    torch.manual_seed(0)
    model, inputs = torch.nn.Linear(16, 1), torch.randn(64, 16)
    optimizer = torch.optim.Adam(model.parameters(), lr=config["lr"])
    for _ in range(10):
        optimizer.zero_grad()
        loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
        loss.backward()
        optimizer.step()
    return {"loss": loss.item()}
"""
RAY_SEARCH = """
import json, os, sys, ray
from ray import tune
from trainable import train

trials, reuse = map(int, sys.argv[1:])
ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
settings = tune.TuneConfig(num_samples=trials, max_concurrent_trials=1, reuse_actors=bool(reuse))
run = tune.RunConfig(storage_path=os.path.abspath("ray"), verbose=0)
space = {"lr": tune.loguniform(1e-3, 1e-1)}
results = tune.Tuner(train, param_space=space, tune_config=settings, run_config=run).fit()
with open("results.json", "w") as file:
    json.dump([(r.config["lr"], r.metrics["loss"]) for r in results], file)
"""


def verify(results: list[tuple[float, float]], trials: int = TRIALS) -> None:
    losses = [loss for _, loss in sorted(results)]
    check(len(losses) == trials, f"{trials} trials have a result")
    check(losses == sorted(losses, reverse=True), "each higher rate gives a lower loss")


def with_inspan(scratch: Path, flags: list[str], trials: int, seed: int) -> float:
    options = f"--cpu -n {trials} --minimize loss --parallel 1 --seed {seed} --new --json".split()
    space = ["--sampler", "random", "--param", "lr=loguniform(1e-3,1e-1)"]
    command = ["inspan", "tune", *options, *flags, *space, "trainable.py:train"]
    start = time.perf_counter()
    output = subprocess.run(command, cwd=scratch, check=True, capture_output=True).stdout
    seconds = time.perf_counter() - start
    verify([(t["params"]["lr"], t["value"]) for t in json.loads(output)["trials"]], trials)
    return seconds / trials


def run_offline(command: list[str], folder: Path) -> float:
    """In seconds. Ray looks up outside addresses as it starts, so there is only loopback."""
    isolated = ["unshare", "--net", "--map-root-user", "sh", "-c"]
    isolated += ['PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@"', "-"]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "PYTHONPATH": str(folder)}
    start = time.perf_counter()
    subprocess.run(
        [*isolated, *command], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - start


def with_ray(scratch: Path, reuse_actors: bool, _round: int) -> float:
    command = [sys.executable, "ray_search.py", str(TRIALS), str(int(reuse_actors))]
    seconds = run_offline(command, scratch)
    verify(json.loads((scratch / "results.json").read_text()))
    return seconds / TRIALS


def run(settings: Settings) -> None:
    scratch = settings.scratch
    (scratch / "trainable.py").write_text(TRAINABLE)
    (scratch / "ray_search.py").write_text(RAY_SEARCH)
    warm = {"inspan tune --warm": partial(with_inspan, scratch, ["--warm"], TRIALS)}
    ray = f"Ray Tune {version('ray')}"
    compare({**warm, f"{ray}, reuse_actors": partial(with_ray, scratch, True)}, 3, "a trial")
    slow = {
        "inspan tune, 10 trials": partial(with_inspan, scratch, [], 10),
        ray: partial(with_ray, scratch, False),
    }
    compare({**warm, **slow}, 1, "a trial")
