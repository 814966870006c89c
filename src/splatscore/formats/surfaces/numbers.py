"""Plain tables of numbers: points, labels and matrices."""

import re
from pathlib import Path

import numpy as np

from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError

_HEADING = re.compile(r"\W*x\W+y\W+z\b|\W*label\W*$", re.IGNORECASE)


def read_numbers(path: Path) -> Array:
    """An NPY array, or rows of text whose numbers are parted by spaces or by commas."""
    with reading(path, "a table of numbers", "Give a row of numbers on each line, with points as decimal marks."):
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path, allow_pickle=False))
        lines = [line for line in read_text(path).splitlines() if line.strip(", \t") and not line.startswith("#")]
        rows = lines[1:] if lines and _HEADING.match(lines[0]) else lines
        return np.loadtxt(rows, delimiter="," if "," in rows[0] else None, ndmin=2) if rows else np.empty((0, 0))


def read_transform(path: Path) -> Doubles:
    """A (4, 4) matrix, or the one in a DTU `cameras.npz` that takes the unit sphere to millimetres."""
    if path.suffix.lower() != ".npz":
        return checked_transform(read_numbers(path), path)
    with reading(path, "DTU cameras"), np.load(path, allow_pickle=False) as stored:
        return checked_transform(stored["scale_mat_0"], path)


def checked_transform(values: object, source: object) -> Doubles:
    with reading(str(source), "a matrix", "Give 4 rows of 4 numbers."):
        matrix = np.array(values, np.float64)
    if matrix.shape == (3, 4):
        matrix = np.vstack([matrix, [0, 0, 0, 1]])
    is_affine = matrix.shape == (4, 4) and np.isfinite(matrix).all() and np.allclose(matrix[3], [0, 0, 0, 1])
    if not is_affine or not np.linalg.det(matrix[:3, :3]):
        raise InputError(f"{source}: it is no invertible 4×4 transform with the last row 0 0 0 1. Give one by rows.")
    return matrix
