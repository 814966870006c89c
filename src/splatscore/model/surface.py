"""Point clouds, meshes, and the outcome of comparing two of them."""

from dataclasses import dataclass, field
from typing import Any

from splatscore.model.arrays import Array, Doubles
from splatscore.model.measures import Measure
from splatscore.model.result import Answer, Finding

GEOMETRY_FORMAT = "splatscore-geometry/1"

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

    def __len__(self) -> int:
        return len(self.points)

    def select(self, chosen: Array) -> "Surface":
        """The cloud of the points that a mask or a list of indices picks."""
        normals, labels = (None if values is None else values[chosen] for values in (self.normals, self.labels))
        return Surface(self.points[chosen], normals=normals, labels=labels)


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
