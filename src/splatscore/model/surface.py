"""Point clouds, meshes, and the volumes within which benchmarks score them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from splatscore.model.arrays import Array, Doubles

MAX_POINTS = 300_000_000
"""The most points that are sampled from a mesh or a checkpoint."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A point cloud, or a mesh if it has faces."""

    points: Doubles
    """(N, 3)."""
    faces: Array | None = None
    """(F, 3) indices of points."""
    normals: Array | None = None
    """(N, 3), of any length. A zero normal is unknown."""
    labels: Array | None = None
    """(N,) whole numbers, each naming a region."""
    colours: Array | None = None
    """(N, 3) uint8."""

    def __len__(self) -> int:
        return len(self.points)

    def select(self, chosen: Array) -> "Surface":
        """Return the cloud of the points that a mask or a list of indices picks."""
        # Taking rows by number is several times as fast as indexing by a mask.
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        per_point = self.normals, self.labels, self.colours
        return Surface(self.points.take(rows, 0), None, *(None if v is None else v.take(rows, 0) for v in per_point))

    def without(self, removed: Array) -> "Surface":
        """Remove the points that a mask marks, and the faces that use them."""
        kept = self.select(~removed)
        if self.faces is None:
            return kept
        return replace(kept, faces=(np.cumsum(~removed) - 1)[self.faces[~removed[self.faces].any(axis=1)]])

    def with_faces(self, chosen: Array) -> "Surface":
        """Keep the faces that a mask marks, and only the points that they use."""
        assert self.faces is not None
        faces, is_used = np.compress(chosen, self.faces, axis=0), np.zeros(len(self), np.bool_)
        is_used[faces] = True
        return replace(self.select(is_used), faces=(np.cumsum(is_used, dtype=faces.dtype) - 1)[faces])

    def moved(self, matrix: Doubles) -> "Surface":
        """Apply a (4, 4) affine transform."""
        normals = None if self.normals is None else self.normals @ np.linalg.inv(matrix[:3, :3])
        return replace(self, points=self.points @ matrix[:3, :3].T + matrix[:3, 3], normals=normals)


@dataclass(frozen=True, kw_only=True, eq=False)
class DtuVolume:
    """The part of space in which a DTU scan is scored."""

    observed: Array
    """A grid, indexed [x, y, z], that is true where the scanner could see."""
    box: Array
    """(2, 3) the grid's least and greatest corners."""
    cell: float
    plane: Doubles
    """(4,) coefficients, positive above the table."""


@dataclass(frozen=True)
class CropVolume:
    """A prism. The fields have the names that Open3D saves."""

    orthogonal_axis: Literal["X", "Y", "Z", "x", "y", "z"]
    axis_min: float
    axis_max: float
    bounding_polygon: list[tuple[float, float, float]]
