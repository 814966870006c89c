"""The answer of `mesh`: what was fused, by which recipe, and what came out."""

from dataclasses import dataclass, field
from typing import Any

from splatscore.model.decision import Decision
from splatscore.model.finding import Finding
from splatscore.results.answer import Answer


@dataclass(frozen=True, kw_only=True)
class MeshResult(Answer):
    format: str = "splatscore-mesh/1"
    file: str | None = None
    signature: str
    recipe: dict[str, Any]
    """Every setting of the fusion, with the lengths in the dataset's units."""
    views: int
    vertices: int
    faces: int
    area: float
    bounds: list[list[float]]
    """The least and the greatest corner."""
    components: int
    """How many connected components were kept."""
    before_filtering: dict[str, int]
    """The numbers of vertices, faces and components before the small components were removed."""
    decisions: dict[str, Decision] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)
