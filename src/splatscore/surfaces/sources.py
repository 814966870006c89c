"""Open an input as a surface, and turn a surface into points."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.surfaces.numbers import read_numbers
from splatscore.formats.surfaces.shapes import read_surface, surface_from, with_labels
from splatscore.metrics.surface import dtu
from splatscore.metrics.surface.sampling import sample_by_area, sample_on_grid, vertices_and_centroids
from splatscore.model.arrays import Doubles
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError, naming
from splatscore.model.finding import Finding
from splatscore.model.surface import Surface
from splatscore.protocol.surfaces import SurfaceProtocol
from splatscore.results.geometry import GeometryDetails

_MAX_COORDINATE = 1e38
"""No float32 is larger, and the fourth powers in a face's area stay finite."""


@dataclass(frozen=True, eq=False)
class OpenSurface:
    surface: Surface
    label: str
    """The name of the input in messages."""
    camera_centres: Doubles | None = None
    """The positions of a checkpoint's cameras, in the order of their image names."""
    dataset: Path | None = None
    """Where those cameras came from."""


@dataclass
class StepReports:
    """What the steps have found and decided so far, for the result."""

    findings: list[Finding] = field(default_factory=list)
    decisions: dict[str, Decision] = field(default_factory=dict)
    details: GeometryDetails = field(default_factory=GeometryDetails)
    facts: dict[str, object] = field(default_factory=dict)
    """What the signature states beside the protocol."""


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def open_surface(value: Any, role: str, record: StepReports, labels: Any = None) -> OpenSurface:
    """`labels` is an array, a file of numbers, or else the name of a property of a PLY's vertices."""
    name = str(value) if is_path(value) else f"The {role}"
    is_property = is_path(value) and isinstance(labels, str) and not Path(labels).is_file()
    if is_path(value):
        surface = read_surface(Path(value), labels if is_property else None)
    else:
        surface = surface_from(value, name)
    if is_path(labels) and not is_property:
        surface = with_labels(surface, read_numbers(Path(labels)), labels)
    elif labels is not None and not is_property:
        surface = with_labels(surface, labels, "The labels")
    return without_invalid_points(OpenSurface(surface, name), record)


def without_invalid_points(source: OpenSurface, record: StepReports) -> OpenSurface:
    """Remove the points that are not finite. Scanners write such points where they saw nothing."""
    surface = source.surface
    if len(surface) and not -_MAX_COORDINATE < surface.points.min() <= surface.points.max() < _MAX_COORDINATE:
        broken = ~np.asarray((np.abs(surface.points) < _MAX_COORDINATE).all(axis=1))
        message = f"{source.label}: {broken.sum():,} of its {len(surface):,} points are not finite, and were left out."
        record.findings.append(Finding("points-not-finite", "warning", message, {"points": int(broken.sum())}))
        surface = surface.without(broken)
    if not len(surface):
        kind = "no finite points" if len(source.surface) else "no points"
        raise InputError(f"{source.label}: it is empty, with {kind} to measure. Check what produced it.")
    return replace(source, surface=surface)


def as_points(source: OpenSurface, protocol: SurfaceProtocol) -> tuple[Surface, float]:
    """Return a cloud as it is, or sample a mesh by the protocol's rule.

    Also returns the mean distance that sampling by area alone leaves between the surface and its nearest sample.
    """
    surface = source.surface
    if surface.faces is None or protocol.mesh_points == "vertices":
        return replace(surface, faces=None), 0.0
    if protocol.mesh_points == "vertices+centroids":
        return vertices_and_centroids(surface), 0.0
    with naming(source.label):
        if protocol.mesh_points == "grid":
            return sample_on_grid(surface, dtu.SPACING), 0.0
        cloud, area = sample_by_area(surface, protocol.samples, protocol.seed)
    return cloud, 0.5 * (area / protocol.samples) ** 0.5
