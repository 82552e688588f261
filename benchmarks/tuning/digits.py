"""A real search on the digits example: device time to the same accuracy, beside `--prune asha`."""

import json
import statistics
import subprocess
from pathlib import Path

from benchmarks.report import Settings, check

SCRIPT = Path(__file__).parents[2] / "examples/digits/train.py"
EPOCHS = 40
RANGES = [
    *("--lr", "loguniform(1e-5,1e-1)", "--width", "choice(4,8,16,32)"),
    *("--dropout", "uniform(0,0.8)", "--batch-size", "choice(16,32,64,128)"),
]
ASHA = "--prune asha -n 40"
SECONDS = (15, 30)


def search(folder: Path, options: str, seed: int) -> list[tuple[float, float]]:
    """The device seconds and the best accuracy, after each trial in the order of their numbers."""
    goal = f"--cpu --warm --parallel 1 --new --seed {seed} --maximize val_accuracy --json"
    script = ["python", str(SCRIPT), "--epochs", str(EPOCHS), *RANGES]
    if "--resumable" in options:
        script += ["--checkpoint", "{trial_dir}/last.pt"]
    command = ["inspan", "tune", *goal.split(), *options.split(), "--", *script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    check(done.returncode == 0, f"the search ends well: {done.stderr[-500:]}")
    points = [(0.0, 0.0)]
    for trial in json.loads(done.stdout)["trials"]:
        result = trial["value"] if trial["state"] == "COMPLETE" else 0
        points.append((points[-1][0] + trial["device_seconds"], max(points[-1][1], result)))
    return points


def run(settings: Settings) -> None:
    seeds = range(max(settings.seeds // 5, 1))
    theirs = [search(settings.scratch, ASHA, seed) for seed in seeds]

    def mean_at(seconds: float) -> float:
        return statistics.fmean(max(best for t, best in each if t <= seconds) for each in theirs)

    longest = max(each[-1][0] for each in theirs)
    whole = statistics.fmean(each[-1][0] for each in theirs)
    print(f"{len(seeds)} seeds, {EPOCHS} epochs; {ASHA}: {mean_at(longest):.2%} in {whole:.1f} s")
    for budget in SECONDS:
        options = f"--budget {budget}s --resumable --reports {EPOCHS}"
        ends = [search(settings.scratch, options, seed)[-1] for seed in seeds]
        spent, accuracy = map(statistics.fmean, zip(*ends, strict=True))
        times = sorted(t for each in theirs for t, _ in each)
        needed = next((t for t in times if mean_at(t) >= accuracy - 1e-9), None)
        verdict = f"after {needed:.1f} s ({needed / spent:.2f}x)" if needed else "never"
        print(
            f"{options}: {accuracy:.2%} in {spent:.1f} s; asha has {mean_at(spent):.2%} by then, "
            f"and gets there {verdict}"
        )
