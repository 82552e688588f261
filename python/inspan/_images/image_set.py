"""The list of a loader's files and labels."""

from __future__ import annotations

import ctypes
import functools
import json
import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NoReturn, Union

from inspan._images.library import Handle, ImageError, library

PathName = Union[str, "os.PathLike[str]"]
Source = Union[PathName, Iterable[tuple[PathName, Any]]]


def _split_pairs(samples: Iterable[Any]) -> tuple[list[bytes], list[Any]]:
    paths, labels = [], []
    for number, sample in enumerate(samples):
        try:
            path, label = list(sample) if not isinstance(sample, str) else []
            paths.append(os.fsencode(path))
            labels.append(label if isinstance(label, str) else operator.index(label))
        except (TypeError, ValueError):
            raise TypeError(
                f"sample {number} is {sample!r}, and not a path with a label; pass "
                "zip(paths, labels), where each label is a whole number or the name of a class"
            ) from None
    if not paths:
        raise ImageError("the list of samples is empty")
    return paths, labels


def _number_labels(labels: list[Any], classes: list[str]) -> tuple[list[int], list[str]]:
    names = {label for label in labels if isinstance(label, str)}
    if not names:
        return labels, classes
    if not all(isinstance(label, str) for label in labels):
        raise TypeError("some labels are numbers and some are names; use one kind")
    classes = classes or sorted(names)
    if unknown := sorted(names.difference(classes)):
        raise ImageError(f"the label {unknown[0]!r} is not one of the {len(classes)} classes")
    numbers = {name: number for number, name in enumerate(classes)}
    return [numbers[label] for label in labels], classes


class ImageSet:
    """What a loader's `dataset` is. It has the attributes of torchvision's ImageFolder."""

    def __init__(self, source: Source, classes: Sequence[str] | None = None) -> None:
        native = library()
        names = [str(name) for name in classes] if classes is not None else []
        if len(set(names)) < len(names):
            raise ImageError("classes has the same name twice")
        if isinstance(source, (str, os.PathLike)):
            # A script may change its working folder before it iterates.
            self.root = str(Path(source).expanduser().absolute())
            address = native.inspan_list_folder(os.fsencode(self.root), json.dumps(names).encode())
        else:
            self.root = str(Path.cwd())
            paths, labels = _split_pairs(source)
            labels, names = _number_labels(labels, names)
            address = native.inspan_list_samples(
                (ctypes.c_char_p * len(paths))(*paths),
                (ctypes.c_int64 * len(labels))(*labels),
                len(paths),
                os.fsencode(self.root),
                json.dumps(names).encode(),
            )
        self.handle = Handle(address, native.inspan_free_list)
        description = json.loads(native.inspan_describe(self.handle))
        self._size: int = description["size"]
        self.classes: list[str] = description["classes"]
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> NoReturn:
        raise TypeError(
            "an ImageLoader's dataset gives no single images; make another ImageLoader from a part "
            "of its .samples. Evaluation needs no extra pass, since it leaves no sample out"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The files themselves, so that a copy has the same ones even if the folder has changed.
        return ImageSet, (self.samples, self.classes), {"root": self.root}

    @functools.cached_property
    def targets(self) -> list[int]:
        labels = (ctypes.c_int64 * len(self))()
        library().inspan_labels(self.handle, labels)
        return list(labels)

    @functools.cached_property
    def samples(self) -> list[tuple[str, int]]:
        file = library().inspan_file
        return [(os.fsdecode(file(self.handle, i)), label) for i, label in enumerate(self.targets)]
