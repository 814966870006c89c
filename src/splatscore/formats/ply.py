"""Read and write the PLY container. Reading takes ASCII or binary, and skips list properties such as faces."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from splatscore.formats.files import reading
from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.limits import check_held

_CODES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_CODES |= {"double": "f8", "half": "f2", "long": "i8", "ulong": "u8"}
_CODES |= {np.dtype(code).name: code for code in _CODES.values()}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_LONGEST_HEADER = 1 << 20
TRIANGLE = np.dtype([("size", "u1"), ("corners", "<i4", 3)])


@dataclass(frozen=True)
class StoredRows:
    """A binary element that stays on disk. Slices are read instead of memory-mapped, so they are freed after use."""

    path: Path
    offset: int
    count: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: slice) -> Array:
        start, stop, _ = rows.indices(self.count)
        return np.fromfile(self.path, self.dtype, stop - start, offset=self.offset + start * self.dtype.itemsize)


@dataclass(frozen=True)
class Ply:
    comments: list[str]
    elements: dict[str, Any]
    """Each element's single-valued properties: a structured array or, from `open_ply`, perhaps `StoredRows`."""


class _Property(NamedTuple):
    name: str
    type: np.dtype[Any]
    length_type: np.dtype[Any] | None
    """The type of a list's length, or None if the property is not a list."""


@dataclass
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)

    @property
    def has_lists(self) -> bool:
        return any(item.length_type is not None for item in self.properties)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype([(item.name, item.type) for item in self.properties if item.length_type is None])


def read_ply(path: Path) -> Ply:
    ply = open_ply(path)
    with reading(path, "PLY"):
        return Ply(ply.comments, {name: rows[:] for name, rows in ply.elements.items()})


def open_ply(path: Path) -> Ply:
    """Open a PLY file. Unlike `read_ply`, this leaves elements on disk if they can be read in slices."""
    with reading(path, "PLY"), path.open("rb") as file:
        comments, is_text, layout = _read_header(file, path)
        size = os.fstat(file.fileno()).st_size
        # Elements with lists are slow to parse, so those at the end of the file are skipped.
        while layout and layout[-1].has_lists and layout[-1].name != "vertex":
            layout.pop()
        elements: dict[str, Any] = {}
        for element in (element for element in layout if element.properties):
            start = file.tell()
            row = sum(2 if is_text else (length or item).itemsize for _, item, length in element.properties)
            check_held(element.count * row - is_text, size - start, f"{element.count:,} of {element.name}", path)
            if is_text:
                elements[element.name] = _read_text(file, element, path)
            elif element.has_lists:
                elements[element.name] = _read_ragged(file, element, size, path)
            else:
                elements[element.name] = StoredRows(path, start, element.count, element.dtype)
                file.seek(element.count * row, os.SEEK_CUR)
        return Ply(comments, elements)


def encode_ply(vertices: Mapping[str, Array], triangles: Array | None = None) -> bytes:
    """Encode the vertices' properties, and any (F, 3) triangles, as little-endian binary PLY."""
    rows = np.rec.fromarrays(
        list(vertices.values()), [(name, v.dtype.newbyteorder("<")) for name, v in vertices.items()]
    )
    type_names = {code: name for name, code in reversed(_CODES.items())}
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(rows)}"]
    header += [f"property {type_names[values.dtype.str[1:]]} {name}" for name, values in vertices.items()]
    faces = np.empty(0 if triangles is None else len(triangles), TRIANGLE)
    if triangles is not None:
        faces["size"], faces["corners"] = 3, triangles
        header += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
    return b"".join(["\n".join([*header, "end_header", ""]).encode(), rows.data, faces.data])


def _header_lines(file: BinaryIO, path: Path) -> Iterator[list[str]]:
    first = file.readline(64).decode("utf-8-sig", "replace").strip()
    if first.startswith("version https://git-lfs"):
        raise InputError(f"{path}: it is a Git LFS pointer, not the file itself. Run git lfs pull.")
    if first.lower() != "ply":
        raise InputError(f"{path}: it is not a PLY file: its first line is not 'ply'. Check that it is the right file.")
    while line := file.readline(_LONGEST_HEADER - file.tell()):
        words = line.decode(errors="replace").split()
        if words == ["end_header"]:
            return
        if words:
            yield words
    raise InputError(f"{path}: the PLY header has no end_header line. Copy the file again.")


def _read_header(file: BinaryIO, path: Path) -> tuple[list[str], bool, list[_Element]]:
    comments, order = [], ""
    layout: list[_Element] = []
    for words in _header_lines(file, path):
        match words:
            case ["comment" | "obj_info", *text]:
                comments.append(" ".join(text))
            case ["format", encoding, _] if encoding in _BYTE_ORDERS:
                order = _BYTE_ORDERS[encoding]
            case ["element", name, count] if order and count.isdecimal():
                layout.append(_Element(name, int(count)))
            case ["property", kind, name] if layout and kind in _CODES:
                layout[-1].properties.append(_Property(name, np.dtype(order + _CODES[kind]), None))
            case ["property", "list", length, kind, name] if layout and {length, kind} <= _CODES.keys():
                layout[-1].properties.append(_Property(name, *(np.dtype(order + _CODES[k]) for k in (kind, length))))
            case _:
                raise InputError(f"{path}: {' '.join(words)[:80]!r} is out of place in a PLY header. Export it again.")
    return comments, order == "=", layout


def _read_text(file: BinaryIO, element: _Element, path: Path) -> Array:
    lines: Iterator[bytes] = islice((line for line in file if not line.isspace()), element.count)
    if element.has_lists:
        lines = (_without_lists(line.split(), element) for line in lines)
    dtype = element.dtype
    rows = np.empty(element.count, dtype)
    # Integers are parsed as floats too, since some writers print a colour as 255.000000.
    parsed_as = [(name, "f8") for name in dtype.names or ()]
    done = 0
    while block := list(islice(lines, 1 << 14)):
        if parsed_as:
            with (
                reading(path, f"PLY, counting rows from {element.name} {done}", "Correct it at that place."),
                np.errstate(all="ignore"),
            ):
                rows[done : done + len(block)] = np.loadtxt(block, parsed_as, comments=None, ndmin=1)
        done += len(block)
    check_held(element.count, done, f"{element.count:,} of {element.name}", path)
    return rows


def _without_lists(words: list[bytes], element: _Element) -> bytes:
    kept, at = [], 0
    for item in element.properties:
        if item.length_type is None:
            kept.append(words[at])
        else:
            at += int(words[at])
        at += 1
    return b" ".join(kept)


def _read_ragged(file: BinaryIO, element: _Element, size: int, path: Path) -> Array:
    kept, at, what = bytearray(), file.tell(), f"{element.count:,} of {element.name}"
    for _ in range(element.count):
        for _, item, length in element.properties:
            data = file.read((length or item).itemsize)
            if length is None:
                kept += data
                at += item.itemsize
            else:
                items = int.from_bytes(data, "big" if length.str[0] == ">" else "little")
                at += length.itemsize + items * item.itemsize
                file.seek(min(at, size))
        check_held(at, size, what, path)
    return np.frombuffer(kept, element.dtype) if kept else np.empty(element.count, element.dtype)
