"""The built training half as one file, for a machine that has no compiler and no network."""

from __future__ import annotations

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from inspan._toolchain import BuildError
from inspan._training_build import Torch, build

MANIFEST = "inspan-training.json"
# The programs are built to look for LibTorch here. Installing writes the real folder over it, and
# fills the rest with slashes, so that nothing in the file moves.
PLACEHOLDER = b"/inspan-libtorch-folder".ljust(512, b"_")


def write_archive(
    file: Path,
    source: Path,
    torch: Torch,
    version: str,
    options: Sequence[str] = (),
    more_targets: Sequence[str] = (),
) -> None:
    """`version` is Inspan's. The last two are as for `build`."""
    options = [*options, f"-DINSPAN_LIBTORCH_AT_RUN_TIME={PLACEHOLDER.decode()}"]
    manifest = {"format": 1, "inspan": version, "torch": str(torch), "home": str(torch.home)}
    # In the file's own folder, so that one that cannot be written fails before the build.
    with tempfile.TemporaryDirectory(prefix=".inspan-", dir=file.parent) as scratch:
        prefix, draft = Path(scratch, "prefix").resolve(), Path(scratch, "archive")
        build(source, torch, prefix, options, more_targets)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            for path in sorted(prefix.rglob("*")):
                if path.is_file():
                    archive.write(path, path.relative_to(prefix))
        draft.replace(file)


def _check_fits(file: Path, manifest: dict[str, str], torch: Torch, version: str) -> None:
    if manifest["inspan"] != version:
        raise BuildError(
            f"{file} is from Inspan {manifest['inspan']}, and this is {version}; build it again"
        )
    if manifest["torch"] != str(torch):
        raise BuildError(
            f"{file} was built for {manifest['torch']}, and this Python has {torch}\n"
            "build it again with a Python that has the same PyTorch as this one"
        )


def _read(file: Path) -> tuple[dict[str, str], list[tuple[zipfile.ZipInfo, bytes]]]:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename != MANIFEST]
            return json.loads(archive.read(MANIFEST)), [(e, archive.read(e)) for e in entries]
    except (zipfile.BadZipFile, zlib.error, KeyError) as error:
        raise BuildError(f"{file} is not a whole archive from --output ({error})") from None


def install_archive(file: Path, torch: Torch, version: str, prefix: Path) -> list[str]:
    """Return the installed files. Nothing is written unless the archive is whole and fits."""
    manifest, entries = _read(file)
    _check_fits(file, manifest, torch, version)
    libraries = os.fsencode(torch.home / "lib").rjust(len(PLACEHOLDER), b"/")
    if len(libraries) > len(PLACEHOLDER):
        raise BuildError(f"the path {torch.home} is over {len(PLACEHOLDER) - 4} bytes long")
    paths = [Path(os.path.normpath(prefix / entry.filename)) for entry, _ in entries]
    if not all(path.is_relative_to(prefix) for path in paths):
        raise BuildError(f"{file} has a file that lies outside {prefix}")
    for path, (entry, content) in zip(paths, entries):
        if path.suffix == ".cmake":
            content = content.replace(os.fsencode(manifest["home"]), os.fsencode(torch.home))
        path.parent.mkdir(parents=True, exist_ok=True)
        # A running job keeps the old file.
        path.unlink(missing_ok=True)
        path.write_bytes(content.replace(PLACEHOLDER, libraries))
        path.chmod(entry.external_attr >> 16 & 0o755)
    return [str(path) for path in paths]
