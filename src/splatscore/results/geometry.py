"""The answer of `geometry`: how far a predicted surface is from the ground truth."""

from dataclasses import dataclass, field
from typing import Any, TypedDict

from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True)
class AtThreshold:
    """The shares of predicted points (precision) and true points (recall) within the threshold of the other surface."""

    threshold: float
    precision: float
    recall: float
    fscore: float


@dataclass(frozen=True, kw_only=True)
class Side:
    """The distances from one surface to the other."""

    points: int
    """How many points were measured."""
    dropped_share: float
    """The share of those that lie past the protocol's cut-off, and so count in no mean."""
    percentiles: dict[str, float]
    """p50, p90, p95, p99 and max, over all the measured points."""
    sample: list[tuple[float, float, float, float]]
    """(x, y, z, distance) of a seeded sample of the points, for a chart."""


@dataclass(frozen=True)
class SurfaceRegion:
    name: str
    predicted_points: int
    true_points: int
    scores: dict[str, float]
    """The same keys as `mean`. A score is left out if the region has no point of a surface that it needs."""


@dataclass(frozen=True)
class ErrorViews:
    """Two opposite views of a predicted mesh, with each pixel's distance to the ground truth."""

    limit: float
    """The distance that the highest level stands for."""
    images: list[str]
    """PNG files in Base64, as `formats.surfaces.error_views` writes them."""


class IcpDetails(TypedDict):
    kind: str
    """Either "rigid" or "similarity"."""
    matrix: list[list[float]]
    scale: float
    rotation_degrees: float
    shift: float
    """How far the centre of the prediction moved."""
    mean_without: dict[str, float]
    """The scores before the alignment was refined."""


class GeometryDetails(TypedDict, total=False):
    """What the steps before the scoring did. Each key is present only if its step ran."""

    back_projection: dict[str, Any]
    fusion: dict[str, Any]
    """The recipe and the mesh's counts, with the keys of a `MeshResult`."""
    culled_share: float
    transform: list[list[float]]
    dtu: dict[str, int | float]
    """How many points each step of the DTU protocol left."""
    cameras: dict[str, int]
    alignment: dict[str, Any]
    """The similarity that the Tanks and Temples protocol found."""
    icp: IcpDetails


@dataclass(frozen=True, kw_only=True)
class GeometryResult(Answer):
    format: str = "splatscore-geometry/1"
    name: str
    signature: str
    protocol: dict[str, Any]
    """Every choice that moves a score. `name` is the protocol's name, and `chamfer` is "sum" or "mean"."""
    truth_hash: str
    mean: dict[str, float]
    """The scores, by the names of the surface metrics. Precision, recall and F-score are at the first threshold."""
    thresholds: list[AtThreshold]
    curve: list[AtThreshold]
    prediction: Side
    truth: Side
    regions: list[SurfaceRegion] = field(default_factory=list)
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    details: GeometryDetails = field(default_factory=GeometryDetails)
    error_views: ErrorViews | None = field(default=None, repr=False)
    """Present if the prediction is a mesh."""
    inputs: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, score: str) -> float:
        return self.mean[score]
