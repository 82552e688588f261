"""`inspan why` on real jobs. The readings are saved, so that thresholds can be set from them."""

import json
import os
from pathlib import Path

import pytest

from machine import JOBS
from support import wait_until

SMI_FIELDS = (
    "timestamp,utilization.gpu,utilization.memory,memory.used,power.draw,enforced.power.limit,"
    "power.default_limit,clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,temperature.gpu"
)
# The first finding on a GPU, and on a CPU. None is for a fault that needs a GPU.
CASES = {
    "large_model": ("healthy", "healthy"),
    "small_model": ("healthy", None),
    "slow_decoding": ("loader-cpu", "loader-cpu"),
    "slow_storage": ("loader-io", "loader-io"),
    "python_between_steps": ("host-bound", None),
    "leak": ("memory-growth", "memory-growth"),
    "hang": ("stalled", "stalled"),
    "notebook": ("idle-gpu", None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_first_finding_is_the_right_one(box, case):
    expected = CASES[case][0 if box.gpus else 1]
    if expected is None:
        box.needs_gpus()
    job = box.start(f"run {box.cpu}", JOBS / "cases.py", case)
    job.says("ready")
    (device,) = box.leased_by(job)
    ours = box.start(f"status {box.cpu} --watch 0.25 --json")
    smi = ["nvidia-smi", "-i", device["uuid"], f"--query-gpu={SMI_FIELDS}", "--format=csv"]
    theirs = box.spawn([*smi, "-lms", "250"]) if box.gpus else None

    def watch():
        answer = box.json(f"why 1 --seconds {10 if box.gpus else 4} --json")
        return "still starting" not in " ".join(answer["notes"]) and answer

    answer = wait_until(watch)
    if theirs:
        theirs.process.terminate()
        theirs.wait(None)
    readings = [json.loads(line)["gpus"] for line in ours.out.split("\n")[:-1]]
    record = {"case": case, "expected": expected, "why": answer}
    record["status"] = [g for gpus in readings for g in gpus if g["uuid"] == device["uuid"]]
    record["nvidia-smi"] = theirs.out.splitlines() if theirs else None
    with Path(os.environ["CHECK_READINGS"]).open("a") as file:
        print(json.dumps(record), file=file)

    print(json.dumps(answer, indent=1))
    # Other people's work may crowd the cores.
    found = [f["kind"] for f in answer["findings"] if f["kind"] != "oversubscribed"]
    assert found[:1] == ([] if expected == "healthy" else [expected])
    if box.gpus and expected == "healthy":
        assert "small kernels" not in " ".join(answer["notes"])
