"""A sandbox on the real devices, and the checks that more than one part makes."""

import json
import os
import re
from pathlib import Path

import pytest

from support import Sandbox

JOBS = Path(__file__).with_name("jobs")


class Machine(Sandbox):
    def __init__(self, folder, gpus):
        super().__init__(folder)
        self.gpus = gpus
        self.kind = "cuda" if gpus else "cpu"
        self.cpu = "" if gpus else "--cpu"
        if gpus:
            # Other people's jobs have to be seen, and waited for.
            del self.env["INSPAN_LEASE_DIR"]
            kept = ("INSPAN_LEASE_DIR", "CUDA_VISIBLE_DEVICES", "CUDA_MPS_PIPE_DIRECTORY")
            self.env |= {name: os.environ[name] for name in kept if name in os.environ}

    def needs_gpus(self, count=1):
        if self.gpus < count:
            pytest.skip(f"needs {count} GPU{'s' * (count > 1)}")

    def devices(self):
        return self.json(f"status {self.cpu} --json")["gpus"]

    def leased_by(self, job):
        return [gpu for gpu in self.devices() if (gpu["lease"] or {}).get("pid") == job.pid]

    def search(self, options, trials):
        """Over the DDP script. One rank of it has a process group too."""
        line = f"tune {self.cpu} -n {trials} --seed 0 {options} --minimize val_loss --json"
        job = self.run(line, JOBS / "ddp.py", "--lr", "loguniform(3e-3,2e-2)")
        study = json.loads(job.out)
        assert [trial["state"] for trial in study["trials"]] == ["COMPLETE"] * trials, job.err
        assert "warning: " not in job.err
        logs = [(self.folder / t["folder"] / "rank0.log").read_text() for t in study["trials"]]
        assert all(f"on {self.kind}" in log for log in logs)
        assert max(float(re.findall(r"val_accuracy=(\S+)", log)[-1]) for log in logs) > 0.9
        return logs

    def train_images(self, options):
        from benchmarks.recipes.made_up import write_photos

        write_photos(self.folder / "photos", 80, (60, 45))
        small = "--model cnn --size 32 --batch-size 8 --epochs 5 --out images"
        job = self.run(f"train images photos {self.cpu} {small} {options}")
        assert ("on GPUs" in job.err) == (self.gpus > 0)
        assert float(re.findall(r"val_accuracy=(\S+)", job.out)[-1]) > 0.9

    def train_squad(self, options):
        from benchmarks.recipes.made_up import write_bert, write_questions

        write_bert(self.folder / "bert", layers=2, width=32)
        write_questions(self.folder / "q.jsonl", 240, 5, 30)
        small = "--model bert --train-file q.jsonl --predict-file q.jsonl --lr 3e-3 --epochs 4"
        job = self.run(f"train squad {self.cpu} {small} --out answers {options}")
        assert ("on GPUs" in job.err) == (self.gpus > 0)
        assert json.loads((self.folder / "answers/metrics.json").read_text())["f1"] > 90
