"""Build `inspan train` and the C++ library against this Python's PyTorch, and install them."""

from __future__ import annotations

import argparse
import csv
import importlib.metadata
import os
import shutil
import site
import sys
import tempfile
from pathlib import Path

from inspan._toolchain import BuildError
from inspan._training_archive import install_archive, write_archive
from inspan._training_build import Torch, build

PACKAGE = Path(__file__).resolve().parent
SOURCE = PACKAGE / "_source"


def _register(files: list[str], torch_version: str) -> None:
    """So that pip can uninstall the files, and warns when PyTorch or Inspan changes under them."""
    version = importlib.metadata.version("inspan")
    for old in PACKAGE.parent.glob("inspan_training-*.dist-info"):
        shutil.rmtree(old)
    folder = PACKAGE.parent / f"inspan_training-{version}.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: inspan-training\nVersion: {version}\n"
        f"Requires-Dist: inspan=={version}\nRequires-Dist: torch=={torch_version}\n"
    )
    with (folder / "RECORD").open("w", newline="") as record:
        paths = [*files, str(folder / "METADATA"), str(folder / "RECORD")]
        csv.writer(record).writerows([os.path.relpath(p, PACKAGE.parent), "", ""] for p in paths)


def _prefix() -> Path:
    is_users = PACKAGE.parent == Path(site.getusersitepackages()).resolve()
    prefix = Path(site.getuserbase() if is_users else sys.prefix)
    if not os.access(prefix / "bin", os.W_OK):
        raise BuildError(f"cannot write to {prefix}; install Inspan in an environment of your own")
    return prefix


def _install(output: Path | None, archive: Path | None) -> None:
    if not SOURCE.is_dir():
        raise BuildError(
            "this copy of Inspan was not installed by pip; in a checkout, ./dev build makes "
            "inspan-train"
        )
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise BuildError(
            f"--output needs the name of a file in a folder that exists (got {output})"
        )
    prefix = Path() if output else _prefix()
    torch, version = Torch.of(sys.executable), importlib.metadata.version("inspan")
    if archive:
        files = install_archive(archive, torch, version, prefix)
    else:
        print(f"Building for {torch}, which takes minutes", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
            source = Path(shutil.copytree(SOURCE, Path(scratch, "source")))
            if output:
                write_archive(output, source, torch, version)
                command = f"python -m inspan.install_training --from {output.name}"
                print(f"Wrote {output}. On the other machine, run: {command}", file=sys.stderr)
                return
            files = build(source, torch, prefix)
    _register(files, torch.version)
    print(f"Installed in {prefix}. Try: inspan train images --help", file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m inspan.install_training",
        description=__doc__,
        epilog="Run it again after changing PyTorch or Inspan. "
        "To undo it: pip uninstall inspan-training",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--output", type=Path, metavar="FILE", help="only build, into a file for another machine"
    )
    modes.add_argument(
        "--from",
        dest="archive",
        type=Path,
        metavar="FILE",
        help="install such a file, which needs no compiler and no network",
    )
    arguments = parser.parse_args()
    try:
        _install(arguments.output, arguments.archive)
    except (BuildError, OSError) as error:
        print("error: " + str(error).replace("\n", "\n       "), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
