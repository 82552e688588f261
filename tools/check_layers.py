"""Check that each folder of a half includes only itself and the folders listed before it."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def faults_in(half: Path) -> list[str]:
    listed = re.findall(r"^add_layer\((\w+)", (half / "CMakeLists.txt").read_text(), re.MULTILINE)
    # The training library's public headers are open to all of it.
    layers = ["inspan", *listed]
    return [
        f"{file}: {file.parent.name}/ may not include {included}/"
        for file in sorted([*half.glob("*/*.h"), *half.glob("*/*.cpp")])
        for included in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE)
        if included not in layers[: layers.index(file.parent.name) + 1]
    ]


def main() -> int:
    faults = faults_in(ROOT / "src") + faults_in(ROOT / "training")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
