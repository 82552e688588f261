#!/usr/bin/env python3
"""Install Inspan from this folder into a temporary one, check it, and write a report.

Nothing is compiled or fetched, and nothing is left but the report and the GPU readings.
"""

import argparse
import importlib.util
import json
import os
import platform
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from dataclasses import dataclass
from pathlib import Path

PACK = Path(__file__).resolve().parent
PYTEST = "python -m pytest -v -rsP --tb short --durations 3 -p no:cacheprovider tests/gpu/"
# A part is ended after so long, which leaves it under 5 minutes with the installation.
PART_SECONDS = 280


@dataclass(frozen=True)
class Part:
    summary: str
    command: str


PARTS = {
    "first": Part("a little of everything, in about a minute", f"{PYTEST}test_first.py"),
    "search": Part("searches over a DDP script: cold, warm and packed", f"{PYTEST}test_search.py"),
    "why": Part("diagnoses of healthy and faulty jobs", f"{PYTEST}test_why.py"),
    "library": Part("the training library's own tests", f"{PYTEST}test_library.py"),
    "loader": Part("inspan.ImageLoader with device=", f"{PYTEST}test_loader.py"),
    "recipes": Part("both recipes in each precision", f"{PYTEST}test_recipes.py"),
    "images-speed": Part(
        "the image recipe beside Python", "python -m benchmarks.recipes.beside_python images {}"
    ),
    "squad-speed": Part(
        "the SQuAD recipe beside Python", "python -m benchmarks.recipes.beside_python squad {}"
    ),
    "two-gpus": Part("NCCL between two GPUs, where there are two", f"{PYTEST}test_two_gpus.py"),
}


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"\n  {name:<14}{part.summary}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"parts:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all, in this order")
    parser.add_argument("--cpu", action="store_true", help="rehearse on CPUs")
    parser.add_argument(
        "--out", type=Path, default=Path(), metavar="DIR", help="for the report (default: here)"
    )
    arguments = parser.parse_args()
    for name in arguments.parts:
        if name not in PARTS:
            parser.error(f'there is no part "{name}"; choose from {", ".join(PARTS)}')
    return arguments


def output_of(command: list[str], environment: dict[str, str]) -> str:
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr.strip() or f"error: {shlex.join(command)} failed")
    return done.stdout


def install(folder: Path) -> dict[str, str]:
    """Return the variables of an environment that has Inspan, on top of this Python's packages."""
    wanted = json.loads((PACK / "pack.json").read_text())["python"]
    if sysconfig.get_python_version() != wanted:
        raise SystemExit(
            f"error: this folder is for Python {wanted}, and {sys.executable} is "
            f"{platform.python_version()}; start it as: python{wanted} {sys.argv[0]}"
        )
    for name in ("torch", "pytest"):
        if importlib.util.find_spec(name) is None:
            raise SystemExit(f"error: {sys.executable} has no {name}; use the Python that has it")
    venv.create(folder, symlinks=True)
    # A virtual environment does not see the packages of another one that it was made from.
    inherited = [entry for entry in sys.path[1:] if Path(entry).is_dir()]
    (folder / f"lib/python{wanted}/site-packages/machine.pth").write_text(
        "".join(f"import site; site.addsitedir({entry!r})\n" for entry in inherited)
    )
    environment = os.environ | {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "PYTHONPATH": f"{PACK}:{PACK / 'tests/system'}",
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_ADDOPTS": f"-c /dev/null --rootdir . --basetemp {shlex.quote(str(folder / 'tmp'))}",
        "INSPAN_BUILD": str(folder),
    }
    pip = next(PACK.glob("wheels/pip-*.whl"))
    wheels = [str(wheel) for wheel in PACK.glob("wheels/*.whl") if wheel != pip]
    options = ["--isolated", "install", "--no-index", "--no-deps", "--ignore-installed"]
    output_of(["python", f"{pip}/pip", *options, "--no-compile", *wheels], environment)
    archive = str(PACK / "training.zip")
    output_of(["python", "-m", "inspan.install_training", "--from", archive], environment)
    return environment


def describe_machine(environment: dict[str, str], cpu: bool) -> tuple[str, int]:
    """A sentence for the report, and how many GPUs PyTorch can use."""
    ask = "import torch as t; c = t.cuda; print(t.__version__, c.is_available() * c.device_count())"
    version, count = output_of(["python", "-c", ask], environment).split()
    if cpu:
        return f"**A rehearsal on CPUs: nothing here is a GPU result.** PyTorch {version}.", 0
    status = json.loads(output_of(["inspan", "status", "--json"], environment))
    if status["device_kind"] != "gpu" or count == "0":
        cause = "there is no NVIDIA driver" if status["device_kind"] != "gpu" else "see nvidia-smi"
        raise SystemExit(f"error: PyTorch {version} can use no GPU ({cause}); --cpu rehearses")
    names = [gpu["name"] for gpu in status["gpus"]]
    gpus = ", ".join(f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
    return f"{gpus}; driver {status['driver_version']}; PyTorch {version}.", int(count)


def run_part(command: str, environment: dict[str, str]) -> tuple[str, str]:
    """The verdict, and the output, which is also shown as it comes."""
    # On an interrupt, pytest ends its jobs and says how far it has come.
    limit = ["timeout", "--foreground", "--signal=INT", "--kill-after=10", str(PART_SECONDS)]
    lines = []
    with subprocess.Popen(
        [*limit, *command.split()],
        env=environment,
        cwd=PACK,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as part:
        for line in part.stdout or ():
            print(line, end="", file=sys.stderr, flush=True)
            lines.append(line)
    if part.returncode in (124, 128 + signal.SIGKILL):
        return "FAILED: out of time", "".join(lines)
    ran_nothing = bool(lines) and " skipped" in lines[-1] and " passed" not in lines[-1]
    verdict = "FAILED" if part.returncode != 0 else "skipped" if ran_nothing else "passed"
    return verdict, "".join(lines)


def main() -> int:
    arguments = parse_arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    report = arguments.out.resolve() / "gpu-check.md"
    verdicts = []
    # Appended to, so that parts can be run one at a time.
    with report.open("a", buffering=1) as file, tempfile.TemporaryDirectory() as scratch:
        environment = install(Path(scratch))
        machine, gpus = describe_machine(environment, arguments.cpu)
        environment["CHECK_GPUS"] = str(gpus)
        environment["CHECK_READINGS"] = str(report.with_name("gpu-readings.jsonl"))
        program = output_of(["inspan", "--version"], environment).strip()
        file.write(f"# GPU check of {program}, {time.strftime('%Y-%m-%d %H:%M')}\n\n{machine}\n\n")
        for name in arguments.parts or PARTS:
            start = time.monotonic()
            verdict, output = run_part(PARTS[name].command.format(gpus), environment)
            verdicts.append(f"{name}: {verdict} in {time.monotonic() - start:.0f} s")
            file.write(f"## {verdicts[-1]}\n\n```text\n{output}```\n\n")
    print(machine, *verdicts, f"The report is in {report}", sep="\n")
    return int(any("FAILED" in verdict for verdict in verdicts))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except OSError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
