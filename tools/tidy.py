"""Run clang-tidy on every file of a build, skipping those that passed before with the same input.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def without_pch(entry: dict[str, str]) -> dict[str, str]:
    """GCC's precompiled header is no use to clang, and would hide a missing include."""
    return entry | {"command": re.sub(r"-Winvalid-pch -include \S+", "", entry["command"])}


def fingerprint(entry: dict[str, str]) -> str:
    """A hash of all that a verdict rests on. The environment's path stands for its content."""
    words = shlex.split(entry["command"])
    flags = words[: words.index("-o")]
    rule = subprocess.check_output(
        [*flags, "-MM", entry["file"]], cwd=entry["directory"], text=True
    )
    inputs = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    digest = hashlib.sha256(" ".join([*flags, entry["file"]]).replace(str(ROOT), "").encode())
    for file in [*inputs, ROOT / ".clang-tidy", ROOT / "tests/.clang-tidy"]:
        digest.update(file.read_bytes())
    return digest.hexdigest()


def check(database: Path, cache: Path, entry: dict[str, str]) -> bool:
    passed = cache / fingerprint(entry)
    if passed.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(database), entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr, flush=True)
        return False
    passed.touch()
    return True


def main() -> int:
    build, cache = map(Path, sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    listed = json.loads((build / "compile_commands.json").read_text())
    # clang-tidy checks a file under each of its commands, so one entry a file is enough.
    entries = {e["file"]: without_pch(e) for e in listed if "cmake_pch" not in e["file"]}
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(entries.values())))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(partial(check, database, cache), entries.values()))
    print(f"clang-tidy: {verdicts.count(False)} of {len(verdicts)} files have findings")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
