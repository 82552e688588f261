"""The jobs of the fault run, and the verdict on what they have witnessed."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

GPUS = 8
QUARTER = 10  # of a stand-in GPU, in gibibytes

# Each GPU has four witness files. A rank locks one for each quarter that it has leased, and its
# children inherit the locks. So it finds too few exactly when the GPU is overcommitted.
RANK = """#!/bin/bash
cd "$(dirname "$0")"
gpu=$(echo "$CUDA_VISIBLE_DEVICES" | cut -d , -f $((LOCAL_RANK + 1)))
missing=$4
for quarter in 0 1 2 3; do
  ((missing > 0)) || break
  exec {lock}< "witness$gpu.$quarter"
  flock -n -E 99 $lock
  if (($? == 99)); then exec {lock}<&-; else ((missing--)); fi
done
((missing == 0)) || echo "job $1 on GPU $gpu" >> overlaps
[ "$RANK" != 0 ] || echo "$1 ${EPOCHREALTIME/,/.}" >> starts
[ "$3" = False ] || setsid sleep 600 &
exec sleep "$2"
"""


@dataclass
class Job:
    number: int
    seconds: float
    leaves_orphans: bool
    quarters: int  # of each of its GPUs
    follows: list["Job"] = field(default_factory=list)
    needs_success: bool = True
    is_old: bool = False  # the last release's program runs it
    guardian_killed: bool = False
    hurt: bool = False

    def words(self, folder: Path) -> list[str]:
        facts = (self.number, f"{self.seconds:.2f}", self.leaves_orphans, self.quarters)
        return [str(folder / "rank"), *map(str, facts)]


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    kinds: Counter[str] = field(default_factory=Counter)
    broken_promises: list[str] = field(default_factory=list)
    most_passes: int = 0


def prepare(folder: Path) -> None:
    witnesses = [f"witness{gpu}.{quarter}" for gpu in range(GPUS) for quarter in range(4)]
    for name in ["overlaps", "starts", *witnesses]:
        (folder / name).touch()
        (folder / name).chmod(0o666)
    (folder / "rank").write_text(RANK)
    (folder / "rank").chmod(0o755)


def faults_of(job: Job, records: dict[int, Any], starts: dict[int, float]) -> list[str]:
    """`records` are by job number. A job that was killed at once has none."""
    found = []
    state = records.get(job.number, {}).get("state")
    for earlier in job.follows if job.number in starts else []:
        ended = records[earlier.number]["ended"] or starts.get(earlier.number, 0)
        if starts[job.number] < ended:
            found.append(f"job {job.number} ran before job {earlier.number} had ended")
    is_doomed = job.needs_success and any(records[e.number]["state"] != "done" for e in job.follows)
    if is_doomed and job.number in starts:
        found.append(f"job {job.number} ran after a job that did not succeed")
    if not job.hurt and state != ("skipped" if is_doomed else "done"):
        found.append(f"job {job.number} is {state} without a fault")
    if state == "done" and job.number not in starts:
        found.append(f"job {job.number} is done but never ran")
    return found


def judge(folder: Path, jobs: list[Job], records: dict[int, Any], outcome: Outcome) -> None:
    lines = [line.split() for line in (folder / "starts").read_text().splitlines()]
    starts = {int(number): float(time) for number, time in lines}
    counts = Counter(number for number, _ in lines)
    outcome.broken_promises += [
        *(f"overcommitted: {line}" for line in (folder / "overlaps").read_text().splitlines()),
        *(f"job {number} ran {count} times" for number, count in counts.items() if count > 1),
        *(fault for job in jobs for fault in faults_of(job, records, starts)),
    ]
    order = list(starts)
    outcome.most_passes = max(
        sum(earlier > number for earlier in order[:place])
        for place, number in enumerate(order)
        if not jobs[number].follows
    )
