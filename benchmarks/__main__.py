"""Run the benchmarks that are named, or all of them."""

import argparse
import os
import tempfile
from pathlib import Path

import optuna

from benchmarks.jobs import diagnosis, launch, overhead, watching
from benchmarks.machine import faults, long_queue, slow_driver, spoolers
from benchmarks.recipes import accuracy, beside_python, epoch, images, squad, squad_accuracy
from benchmarks.report import BUILD, MissingDataError, Settings
from benchmarks.training import collectives, recompute, steps
from benchmarks.tuning import (
    budget,
    cliff,
    costs,
    digits,
    fronts,
    functions,
    gp,
    kills,
    known,
    mishaps,
    quality,
    scale,
    scripts,
    sizes,
    suggestion,
    tpe,
    trials,
    warm,
)

BENCHMARKS = {
    "launch": launch,
    "overhead": overhead,
    "faults": faults,
    "queue": long_queue,
    "spoolers": spoolers,
    "kills": kills,
    "mishaps": mishaps,
    "slow-driver": slow_driver,
    "diagnosis": diagnosis,
    "watching": watching,
    "trials": trials,
    "scale": scale,
    "sizes": sizes,
    "warm": warm,
    "scripts": scripts,
    "tpe": tpe,
    "suggestion": suggestion,
    "quality": quality,
    "gp": gp,
    "functions": functions,
    "cliff": cliff,
    "budget": budget,
    "known": known,
    "fronts": fronts,
    "costs": costs,
    "digits": digits,
    "collectives": collectives,
    "training": steps,
    "recompute": recompute,
    "images": images,
    "epoch": epoch,
    "recipes": beside_python,
    "accuracy": accuracy,
    "squad": squad,
    "squad-accuracy": squad_accuracy,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("INSPAN_DATA"),
        help="the folder with tuning/, lcbench/, flowers/ and the rest (default: INSPAN_DATA)",
    )
    parser.add_argument(
        "--seeds",
        type=int,
        default=30,
        help="searches for each problem; fewer where a peer is slow",
    )
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in BENCHMARKS:
            parser.error(f'there is no benchmark "{name}"; choose from {", ".join(BENCHMARKS)}')

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    # Scored searches run one to a core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    for name in arguments.names or BENCHMARKS:
        print(f"\n== {name}: {BENCHMARKS[name].__doc__}", flush=True)
        # Not in /tmp, which may be in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=BUILD) as scratch:
            try:
                BENCHMARKS[name].run(Settings(Path(scratch), arguments.data, arguments.seeds))
            except MissingDataError as error:
                print(f"skipped: {error}")


if __name__ == "__main__":
    main()
