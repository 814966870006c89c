"""Point clouds, meshes, and the outcome of comparing two of them."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from splatscore.model.arrays import Array, Doubles
from splatscore.model.finding import Finding
from splatscore.model.measures import Measure
from splatscore.results.answer import Answer

GEOMETRY_FORMAT = "splatscore-geometry/1"
MAX_POINTS = 300_000_000
"""The most that are sampled from a mesh or a checkpoint."""

SURFACE_MEASURES = {
    "accuracy": Measure("Accuracy", False, 5),
    "completeness": Measure("Completeness", False, 5),
    "chamfer": Measure("Chamfer", False, 5),
    "precision": Measure("Precision", True, 4),
    "recall": Measure("Recall", True, 4),
    "fscore": Measure("F-score", True, 4),
    "normal_consistency": Measure("Normal consistency", True, 4),
}
"""The scores of a surface. Distances are in the truth's units, and the others are shares of 1."""


@dataclass(frozen=True, eq=False)
class Surface:
    """A point cloud, or a mesh where it has faces."""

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
    """Where a DTU scan counts."""

    observed: Array
    """A grid, indexed [x, y, z], that is true where the scanner could see."""
    box: Array
    """(2, 3) the grid's least and greatest corners."""
    cell: float
    plane: Doubles
    """(4,) coefficients, positive above the table."""


@dataclass(frozen=True)
class CropVolume:
    """A prism, with the names that Open3D saves it under."""

    orthogonal_axis: Literal["X", "Y", "Z", "x", "y", "z"]
    axis_min: float
    axis_max: float
    bounding_polygon: list[tuple[float, float, float]]


@dataclass(frozen=True)
class AtThreshold:
    """The shares of predicted (precision) and true (recall) points that are nearer than the threshold to the other."""

    threshold: float
    precision: float
    recall: float
    fscore: float


@dataclass(frozen=True, kw_only=True)
class Side:
    """One surface's distances to the other."""

    points: int
    """How many were measured."""
    dropped_share: float
    """The share of those that lie past the protocol's cut-off, and so count in no mean."""
    percentiles: dict[str, float]
    """p50, p90, p95, p99 and max, over all the measured points."""
    sample: list[tuple[float, float, float, float]]
    """(x, y, z, distance) of a few seeded points, for a picture."""


@dataclass(frozen=True)
class SurfaceRegion:
    name: str
    predicted_points: int
    true_points: int
    scores: dict[str, float]
    """As `mean`, without the scores that need a surface of which the region holds no point."""


@dataclass(frozen=True, kw_only=True)
class GeometryResult(Answer):
    format: str = GEOMETRY_FORMAT
    name: str
    signature: str
    protocol: dict[str, Any]
    """Every choice that moves a score. `name` is the protocol's; `chamfer` is "sum" or "mean"."""
    truth_hash: str
    mean: dict[str, float]
    """By the names of `SURFACE_MEASURES`. Precision, recall and F-score are at the first threshold."""
    thresholds: list[AtThreshold]
    curve: list[AtThreshold]
    prediction: Side
    truth: Side
    regions: list[SurfaceRegion] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    """Facts that a protocol brings, such as its alignment or how many points each step left."""
    inputs: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
