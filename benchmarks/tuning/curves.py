"""Tables of learning curves, on which a search that stops or pauses trials can be replayed."""

import json
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.report import Settings
from benchmarks.tuning.problems import Point

Table = NDArray[np.float64]
LENGTH = 51
LCBENCH_TASKS = ("3945", "7593", "34539", "126025", "126026", "126029", "146212", "167104")
# In the order in which the surrogate takes them, after the epoch.
LCBENCH_PARAMETERS = (
    "batch_size",
    "learning_rate",
    "momentum",
    "weight_decay",
    "num_layers",
    "max_units",
    "max_dropout",
)


@dataclass(frozen=True)
class Task:
    """Random configurations, on the unit cube by the rank of each parameter, and their losses."""

    family: str
    places: Table
    curves: Table

    def curve(self, point: Point, taken: list[int]) -> list[float]:
        """That of the nearest configuration that is not yet taken."""
        distances = np.square(self.places - point).sum(axis=1)
        distances[taken] = np.inf
        taken.append(int(distances.argmin()))
        return list(self.curves[taken[-1]].tolist())

    def regret(self, loss: float) -> float:
        """0 for the table's best final loss, and 1 for its median or worse."""
        finals = np.nan_to_num(self.curves[:, -1], nan=np.inf, posinf=np.inf)
        return min(float((loss - finals.min()) / (np.median(finals) - finals.min())), 1)


def by_rank(configurations: Table) -> Table:
    ranks = configurations.argsort(axis=0, kind="stable").argsort(axis=0, kind="stable")
    return (ranks + 0.5) / len(configurations)


def load_taskset(file: Path) -> Task:
    table = np.loadtxt(file, delimiter=",", skiprows=1)
    return Task("TaskSet", by_rank(table[:, :-LENGTH]), table[:, -LENGTH:])


def draw_lcbench(folder: Path, name: str, count: int = 2000) -> Task:
    """The surrogate's validation error at epochs 1 to 51."""
    space = json.loads((folder / "config_space.json").read_text())["hyperparameters"]
    ranges = {each["name"]: each for each in space}
    rng = np.random.default_rng(int(name))

    def draw(parameter: str) -> Table:
        low, high = ranges[parameter]["lower"], ranges[parameter]["upper"]
        is_whole = ranges[parameter]["type"] == "uniform_int"
        if ranges[parameter]["log"]:
            values = np.exp(rng.uniform(np.log(low), np.log(high), count))
            return np.round(values) if is_whole else values
        if is_whole:
            return rng.integers(low, high + 1, count).astype(float)
        return rng.uniform(low, high, count)

    configurations = np.column_stack([draw(parameter) for parameter in LCBENCH_PARAMETERS])
    epochs = np.tile(np.arange(1, LENGTH + 1), count)
    code = json.loads((folder / "encoding.json").read_text())["OpenML_task_id"][name]
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs = {
        "x_cat": np.full((len(epochs), 1), code, np.int32),
        "x_cont": np.column_stack([epochs, configurations.repeat(LENGTH, 0)]).astype(np.float32),
    }
    (outputs,) = runtime.InferenceSession(folder / "model.onnx", options).run(None, inputs)
    errors = 100 - outputs[:, 1].astype(float).reshape(count, LENGTH)
    return Task("LCBench (surrogate)", by_rank(configurations), errors)


def load_tasks(settings: Settings) -> list[Task]:
    (model,) = settings.data_files("lcbench/model.onnx")
    return [
        *map(load_taskset, settings.data_files("tuning/taskset/*.csv")),
        *(draw_lcbench(model.parent, name) for name in LCBENCH_TASKS),
    ]
