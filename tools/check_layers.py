"""Check the rules of the tree that docs/architecture.md describes.

A folder includes only itself and those listed before it in its half's CMakeLists.txt. The pure
folders do no I/O. No name is declared by both halves, and no type is defined by two headers.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

PURE = ("jobs/diagnose", "tuning/search")
# What a pure folder may include beside itself: plain data, and functions of it.
PLAIN = re.compile(
    r"base/(error|json|numbers|terminal_text|text|units)\.h|machine/device/device\.h"
    r"|machine/os/wait\.h"
)
IMPURE = re.compile(
    r"#include <(c?stdio|csignal|fcntl|filesystem|[fi]o?stream|poll|thread|unistd|sys/(?!types))"
    r"|::now\(|getenv\(|random_device|fmt::print"
)
DECLARED = re.compile(
    r"^(?:class|struct|enum class|using) (\w+)|^\w[\w:<>, *&]* (\w+)\(", re.MULTILINE
)
DEFINED = re.compile(r"^(?:class|struct|enum class) (\w+)(?: [^;\n]*)?\{", re.MULTILINE)


def layers_of(half: Path) -> list[str]:
    return re.findall(r"^ *add_\w*layer\(([\w/]+)", (half / "CMakeLists.txt").read_text(), re.M)


def order_faults(half: Path) -> Iterator[str]:
    # The training library's public headers are open to all of it.
    layers = ["inspan", *layers_of(half)]
    # recipes/ holds only main.cpp, which comes after the folders in it.
    layers.sort(key=lambda layer: layer == "recipes")
    for file in sorted([*half.rglob("*.h"), *half.rglob("*.cpp")]):
        folder = file.parent.relative_to(half).as_posix().removeprefix("include/")
        if folder not in layers:
            yield f"{file}: {folder}/ is not listed in {half.name}/CMakeLists.txt"
            continue
        text = file.read_text()
        for header in re.findall(r'^#include "(.+/.+)"', text, re.MULTILINE):
            included = header.rpartition("/")[0]
            if included not in layers[: layers.index(folder) + 1]:
                yield f"{file}: {folder}/ may not include {included}/"
            elif folder in PURE and included != folder and not PLAIN.fullmatch(header):
                yield f"{file}: {folder}/ does no I/O, so it may not include {header}"
        if folder in PURE and (found := IMPURE.search(text)):
            yield f"{file}: {folder}/ does no I/O and reads no clock, but has {found[0]}"


def names_in(half: Path) -> set[str]:
    found = (DECLARED.findall(file.read_text()) for file in half.rglob("*.h"))
    return {kind or function for names in found for kind, function in names}


def types_defined_twice(half: Path) -> list[str]:
    """The linker would merge their members, and those of their templates, without a word."""
    names = Counter(
        name for file in half.rglob("*.h") for name in set(DEFINED.findall(file.read_text()))
    )
    return sorted(name for name, count in names.items() if count > 1)


def faults_in(root: Path) -> list[str]:
    src, training = root / "src", root / "training"
    twice = sorted(names_in(src) & names_in(training))
    return [
        *order_faults(src),
        *order_faults(training),
        *(f"{name} is declared in both src/ and training/" for name in twice),
        *(
            f"{name} is defined by two headers of {half.name}/"
            for half in (src, training)
            for name in types_defined_twice(half)
        ),
    ]


if __name__ == "__main__":
    sys.exit("\n".join(faults_in(Path(__file__).parents[1])) or None)
