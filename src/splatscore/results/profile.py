"""What a model costs to draw: times on one machine, and counts that hold on any."""

from dataclasses import dataclass, field
from typing import Any

from splatscore.model.finding import Finding
from splatscore.results.answer import Answer

WARM_UP = 5
"""How many frames are rendered before the timed ones, by default."""


@dataclass(frozen=True, kw_only=True)
class Distribution:
    median: float
    mean: float
    min: float
    p5: float
    p95: float
    p99: float
    max: float


@dataclass(frozen=True)
class Histogram:
    edges: list[float]
    """One more than there are counts. A bin holds its lower edge, and the last also its upper."""
    counts: list[int]


@dataclass(frozen=True, kw_only=True)
class ViewCost:
    name: str
    frame_ms: float
    """The median of this view's timed frames."""
    visible: int
    tile_instances: int
    overdraw: float
    """The mean over its pixels."""


@dataclass(frozen=True, kw_only=True)
class Profile(Answer):
    format: str = "splatscore-profile/1"
    name: str
    cameras: str
    """Where the cameras came from, in words."""
    width: int
    height: int
    """Of the first view. A finding says so if the others differ."""

    frames: int
    warm_up: int
    """Frames drawn before the timed ones."""
    timed_span: str
    """What a frame's time includes, in words."""
    frame_ms: Distribution
    fps: float
    """Frames over their total time."""

    bytes_on_disk: int | None
    """None for a model that came from memory."""
    bytes_in_memory: int
    """Of its parameters in float32."""
    splats: int
    sh_degree: int
    visible: Distribution
    """Over views: the splats whose reach includes a pixel, hidden behind others or not."""
    tile_instances: Distribution
    """Over views: the (splat, 16-pixel tile) pairs that Inria's rasteriser sorts."""
    tiles_per_splat: float
    """Those pairs over the splats that have any."""
    footprint_px: float
    """The mean area of a visible splat's box on screen, within which its alpha can reach 1/255."""
    overdraw: Distribution
    """Over the pixels of every view: the splats blended."""

    opacity_histogram: Histogram
    """Of the stored splats."""
    footprint_histogram: Histogram
    tiles_histogram: Histogram
    """These two count a splat once for each view, and their edges are powers of two."""
    overdraw_map: list[list[float]]
    """Rows of block means, at most 64 a side, of the view with the most overdraw."""
    overdraw_view: str

    views: list[ViewCost]
    protocol: dict[str, Any]
    """The rasteriser axes in force."""
    findings: list[Finding] = field(default_factory=list)
    inputs: dict[str, Any] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    """Versions, and the "processor", "device" and "threads" that the times belong to."""
