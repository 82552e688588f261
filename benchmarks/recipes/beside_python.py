"""The operator calls and host syncs in a step of each recipe, beside its Python twin.

Started as a program, it times the steps instead, which the GPU check does:
usage: python -m benchmarks.recipes.beside_python images|squad COUNT_OF_GPUS
"""

import itertools
import math
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.recipes import made_up
from benchmarks.report import BUILD, Settings, check, compare
from benchmarks.training.ranks import rank_environment

EPOCHS = 2
PRECISIONS = ("off", "bf16", "fp16")
# Each makes the host wait until a GPU has finished all that is queued.
SYNCS = {"item", "_local_scalar_dense", "is_nonzero", "equal", "nonzero"}


@dataclass(frozen=True)
class Race:
    title: str
    steps: int  # of an epoch
    ours: str  # each with a place for the precision
    twin: str


def images(scratch: Path, is_full_size: bool) -> Race:
    steps, batch, size = (200, 64, 224) if is_full_size else (4, 4, 32)
    photos = made_up.write_photos(scratch / "photos", steps * batch)
    options = f"--epochs {EPOCHS} --batch-size {batch} --size {size} --out {scratch}/out"
    return Race(
        f"ResNet-18 on {batch} images of {size}x{size}",
        steps,
        f"inspan-train images {photos} --amp {{}} {options}",
        f"{sys.executable} -m benchmarks.recipes.twin_images {photos} {{}} {EPOCHS} {batch} {size}",
    )


def squad(scratch: Path, is_full_size: bool) -> Race:
    steps, batch, width, longest = (30, 24, 768, 370) if is_full_size else (4, 4, 32, 40)
    model = made_up.write_bert(scratch / "bert", 12, width, 30522 if is_full_size else 100)
    file = made_up.write_questions(scratch / "q.jsonl", steps * batch, longest // 5, longest)
    options = f"--epochs {EPOCHS} --batch-size {batch} --out {scratch}/out"
    return Race(
        f"BERT of 12 layers and width {width} on {batch} windows",
        steps,
        f"inspan-train squad --model {model} --train-file {file} --amp {{}} {options}",
        f"{sys.executable} -m benchmarks.recipes.twin_squad {model} {file} {{}} {EPOCHS} {batch}",
    )


def train(line: str, settings: Settings) -> float:
    """The seconds in the steps of the last epoch. The first also tunes and warms up."""
    shutil.rmtree(settings.scratch / "out", ignore_errors=True)
    done = subprocess.run(
        line.split(), env=rank_environment(settings), capture_output=True, text=True, check=False
    )
    epochs = re.findall(r"^epoch=.*", done.stdout, re.MULTILINE)
    check(done.returncode == 0 and len(epochs) == EPOCHS, f"{line} trains; it said {done.stderr}")
    values = {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", epochs[-1])}
    check(math.isfinite(values["train_loss"]), f"the loss of {line} is finite")
    return sum(value for name, value in values.items() if name.endswith("_seconds"))


def count_operators(line: str, settings: Settings) -> tuple[float, float]:
    """The calls and the syncs from one step's loss to the next, as medians."""
    log = settings.scratch / "operators"
    logging = f"env OPERATOR_LOG={log} LD_PRELOAD={BUILD}/benchmarks/liboperator_log.so"
    train(f"inspan run --cpu {logging} {line}", settings)
    names = re.findall(r"^aten::(\w+)", log.read_text(), re.MULTILINE)
    losses = [at for at, name in enumerate(names) if name == "cross_entropy_loss"]
    steps = [names[start:end] for start, end in itertools.pairwise(losses)]
    steps = [step for step in steps if "_fused_adamw_" in step]
    check(len(steps) >= 4, f"the steps of {line} were logged")
    syncs = [sum(name in SYNCS for name in step) for step in steps]
    return statistics.median(map(len, steps)), statistics.median(syncs)


def run(settings: Settings) -> None:
    print("Counted on a CPU, with small inputs. These are no GPU timings.")
    for race in (images(settings.scratch, False), squad(settings.scratch, False)):
        print(race.title)
        for amp in PRECISIONS:
            ours, twin = (count_operators(x.format(amp), settings) for x in (race.ours, race.twin))
            print(
                f"  --amp {amp:<5} Inspan {ours[0]:.0f} calls, {ours[1]:.0f} syncs;"
                f" Python {twin[0]:.0f} calls, {twin[1]:.0f} syncs ({twin[0] / ours[0]:.2f}x)",
                flush=True,
            )


def time_steps(race: Race, devices: str, settings: Settings, precisions: tuple[str, ...]) -> None:
    def contender(line: str) -> Callable[[int], float]:
        return lambda _round: train(f"inspan run {devices} {line}", settings) / race.steps

    for amp in precisions:
        print(f"{race.title}, {devices} --amp {amp}", flush=True)
        lines = {"  Inspan": race.ours, "  Python": race.twin}
        compare({name: contender(line.format(amp)) for name, line in lines.items()}, 1, "a step")


def main() -> None:
    gpus = int(sys.argv[2])
    on_gpus = gpus > 0
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(Path(scratch), None, seeds=1, takes_gpus=True)
        race = {"images": images, "squad": squad}[sys.argv[1]](settings.scratch, on_gpus)
        if not on_gpus:
            print("On CPUs, with small inputs: this shows only that the comparison runs.")
            time_steps(race, "--cpu", settings, ("fp16",))
            return
        print("The goal is 1.2x in Python's rows.")
        time_steps(race, "-g 1", settings, PRECISIONS)
        if gpus > 1:
            time_steps(race, "-g 2", settings, ("bf16",))


if __name__ == "__main__":
    main()
