"""Check that each folder of src/ includes only itself and the folders listed before it."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"


def main() -> int:
    layers = re.findall(r"^add_layer\((\w+)", (SOURCE / "CMakeLists.txt").read_text(), re.MULTILINE)
    faults = [
        f"{file}: {file.parent.name}/ may not include {included}/"
        for file in sorted([*SOURCE.glob("*/*.h"), *SOURCE.glob("*/*.cpp")])
        for included in re.findall(r'^#include "(\w+)/', file.read_text(), re.MULTILINE)
        if layers.index(included) > layers.index(file.parent.name)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
