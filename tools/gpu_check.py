"""Run all that needs real GPUs, and print a report in Markdown. ./dev gpu-check starts it."""

import json
import subprocess
import sys
import time
from pathlib import Path

import torch

REPORT = Path("build/gpu-check.md")
# A part has that many GPUs at least.
PARTS = {
    "Doctor": (0, "inspan doctor"),
    "Tests": (1, "python -m pytest -n 0 -v --tb short tests/system/test_real_gpus.py"),
    "Benchmarks": (2, "python -m benchmarks.gpus"),
}


def run_part(command: str) -> tuple[str, str]:
    """The verdict, and the output, which is also shown as it comes."""
    lines = []
    with subprocess.Popen(
        command.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    ) as part:
        for line in part.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            lines.append(line)
    return "passed" if part.returncode == 0 else "FAILED", "".join(lines)


def main() -> int:
    status = json.loads(subprocess.check_output(["inspan", "status", "--json"]))
    names = [gpu["name"] for gpu in status["gpus"]]
    program = subprocess.check_output(["inspan", "--version"], text=True).strip()
    report = [
        f"# GPU check of {program}, {time.strftime('%Y-%m-%d')}\n",
        ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
        + f"; driver {status['driver_version']}; PyTorch {torch.__version__}\n",
    ]
    # Fewer with CUDA_VISIBLE_DEVICES, and none if the driver is too old for this PyTorch.
    usable = torch.cuda.device_count()
    verdicts = []
    for title, (needed, command) in PARTS.items():
        verdict, output = "not run", f"PyTorch can use {usable} GPUs, and it needs {needed}.\n"
        if usable >= needed:
            verdict, output = run_part(command)
        verdicts.append(verdict)
        report.append(f"## {title}: {verdict}\n\n```console\n$ {command}\n{output}```\n")
    REPORT.write_text("\n".join(report))
    print(REPORT.read_text())
    print(f"The report is also in {REPORT}", file=sys.stderr)
    return int("FAILED" in verdicts or usable == 0)


if __name__ == "__main__":
    sys.exit(main())
