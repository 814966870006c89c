"""Plain tables of numbers: points and labels."""

from itertools import dropwhile
from pathlib import Path

import numpy as np

from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Array

_COLUMNS = ("x", "y", "z", "nx", "ny", "nz"), ("x", "y", "z"), ("label",)


def read_numbers(path: Path) -> Array:
    """An NPY array, or rows of text. Under a heading, only the columns of points and normals, or of labels."""
    with reading(path, "a table of numbers", "Give only numbers, under at most one line of names such as x,y,z."):
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        lines = (line.replace('"', "").rstrip(",; \t") for line in read_text(path).splitlines())
        # Further down, or with no space after it, a hash is a spreadsheet's #N/A and no comment.
        rows = list(dropwhile(lambda line: line.startswith("# "), filter(None, lines)))
        delimiter = next((mark for mark in ";," if rows and mark in rows[0]), None)
        names = [name.strip(" #/").lower() for name in rows[0].split(delimiter)] if rows else []
        columns = next(([*map(names.index, wanted)] for wanted in _COLUMNS if {*wanted} <= {*names}), None)
        if not (rows := rows[1:] if columns else rows):
            return np.empty((0, 0))
        rows = [row.replace(",", ".") for row in rows] if delimiter == ";" else rows
        return np.loadtxt(rows, delimiter=delimiter, comments=None, usecols=columns, ndmin=2)
