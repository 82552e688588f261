"""Run all that needs real GPUs, and print a report in Markdown. ./dev gpu-check starts it."""

import json
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

REPORT = Path("build/gpu-check.md")
# A part has that many GPUs at least.
PARTS = {
    "Doctor": (1, "inspan doctor"),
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
        + f"; driver {status['driver_version']}; PyTorch {version('torch')}\n",
    ]
    verdicts = []
    for title, (needed, command) in PARTS.items():
        verdict, output = "not run", f"It needs {needed} GPUs.\n"
        if len(names) >= needed:
            verdict, output = run_part(command)
        verdicts.append(verdict)
        report.append(f"## {title}: {verdict}\n\n```console\n$ {command}\n{output}```\n")
    REPORT.write_text("\n".join(report))
    print(REPORT.read_text())
    print(f"The report is also in {REPORT}", file=sys.stderr)
    return int("FAILED" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
