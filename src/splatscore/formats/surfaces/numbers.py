"""Read plain tables of numbers: points and labels."""

from itertools import dropwhile
from pathlib import Path

import numpy as np

from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Array

_COLUMNS = ("x", "y", "z", "nx", "ny", "nz"), ("x", "y", "z"), ("label",)


def read_numbers(path: Path) -> Array:
    """Read an NPY array or rows of text. If there is a heading, read only the points and normals, or the labels."""
    with reading(path, "a table of numbers", "Give only numbers, under at most one line of names such as x,y,z."):
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        lines = (line.replace('"', "").rstrip(",; \t") for line in read_text(path).splitlines())
        # Only leading lines that start with "# " are comments. Any other hash may be a spreadsheet's #N/A.
        rows = list(dropwhile(lambda line: line.startswith("# "), filter(None, lines)))
        delimiter = next((mark for mark in ";," if rows and mark in rows[0]), None)
        names = [name.strip(" #/").lower() for name in rows[0].split(delimiter)] if rows else []
        columns = next(([*map(names.index, wanted)] for wanted in _COLUMNS if {*wanted} <= {*names}), None)
        if not (rows := rows[1:] if columns else rows):
            return np.empty((0, 0))
        # A further delimiter, as in 1,000.5, would move the later numbers into the wrong columns.
        if columns and (long := next((row for row in rows if len(row.split(delimiter)) > len(names)), None)):
            raise ValueError(f"the row {long[:60]!r} has more values than the heading has names")
        rows = [row.replace(",", ".") for row in rows] if delimiter == ";" else rows
        return np.loadtxt(rows, delimiter=delimiter, comments=None, usecols=columns, ndmin=2)
