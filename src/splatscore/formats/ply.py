"""The PLY container."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splatscore.formats.files import reading
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError

_TYPES = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "float": "f4",
    "double": "f8",
}


@dataclass(frozen=True)
class Ply:
    comments: list[str]
    elements: dict[str, Array]


def read_ply(path: Path) -> Ply:
    with reading(path, "PLY"), path.open("rb") as file:
        comments: list[str] = []
        layout: dict[str, tuple[int, list[tuple[str, str]]]] = {}
        while (words := file.readline(4096).decode().split()) != ["end_header"]:
            if words[0] == "comment":
                comments.append(" ".join(words[1:]))
            elif words[0] == "format" and words[1] != "binary_little_endian":
                raise InputError(f"{path}: {words[1]} PLY cannot be read. Save it as binary_little_endian.")
            elif words[0] == "element":
                properties: list[tuple[str, str]] = []
                layout[words[1]] = int(words[2]), properties
            elif words[0] == "property":
                properties.append((words[2], _TYPES.get(words[1], words[1])))
        elements = {}
        for name, (count, properties) in layout.items():
            if count * np.dtype(properties).itemsize > path.stat().st_size - file.tell():
                raise InputError(
                    f"{path}: the header promises {count} of {name}, and the file ends before that. Copy it again."
                )
            elements[name] = np.fromfile(file, properties, count)
        return Ply(comments, elements)
