"""What a reader of a surface's scores should know."""

from collections.abc import Iterator

import numpy as np

from splatscore.model.arrays import Array
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.surface import GeometryResult, Surface

_MOST_DROPPED = 0.01
_SIZE_RATIO = 8
_UNIT_MISMATCH = 30
"""Metres against inches is already 39."""


def check_units(label: str, prediction: Surface, truth: Surface) -> None:
    """Refuse surfaces in different units before the search, which is slow where all points are about equally far."""
    clouds = prediction.points, truth.points
    sizes = [_size(cloud[:: 1 + len(cloud) // 2000]) for cloud in clouds]
    if not 0 < _UNIT_MISMATCH * min(sizes) < max(sizes):
        return
    # A small part of a large scene is in its units, and lies on it.
    small, large = clouds if sizes[0] < sizes[1] else clouds[::-1]
    gaps = [np.linalg.norm(large - point, axis=1).min() for point in small[:: 1 + len(small) // 8]]
    if min(gaps) > min(sizes):
        raise InputError(
            f"{label}: it is {sizes[0] / sizes[1]:.3g} times the size of the truth and nowhere near it, so their "
            "units differ, as millimetres and metres do. Scale it with --transform, which also lifts this check."
        )


def surface_findings(result: GeometryResult, sampling_floor: float) -> Iterator[Finding]:
    sides = {"prediction": result.prediction, "truth": result.truth}
    for whose, side in sides.items():
        if side.dropped_share > _MOST_DROPPED:
            message = (
                f"{side.dropped_share:.1%} of the {whose}'s points lie {result.protocol['cut_off']:g} or more from "
                "the other surface. The protocol drops them, so they cost nothing in the Chamfer distance."
            )
            yield Finding("points-dropped", "warning", message, {"side": whose, "share": side.dropped_share})
    size, true_size = (_size(np.array(side.sample)[:, :3]) for side in sides.values())
    gap = min(side.percentiles["p50"] for side in sides.values())
    fix = "Bring the prediction into the truth's frame and units, as with --transform."
    if size and true_size and not 1 / _SIZE_RATIO < size / true_size < _SIZE_RATIO:
        message = f"The prediction is {size / true_size:.3g} times the size of the truth. Their units may differ."
        yield Finding("surface-scale", "warning", message, {"ratio": size / true_size}, fix=fix)
    elif true_size and gap > true_size / 4:
        message = f"The surfaces lie about {gap:.3g} apart, and the truth is {true_size:.3g} across."
        yield Finding("surfaces-apart", "warning", message, {"gap": gap}, fix=fix)
    if 0 < min(result.mean["accuracy"], result.mean["completeness"]) < 2 * sampling_floor:
        message = f"Sampling a mesh alone leaves distances of about {sampling_floor:.2g}, a large part of those found."
        yield Finding("sampling-floor", "info", message, {"floor": sampling_floor}, fix="Raise --samples.")
    for region in result.regions:
        if not region.true_points:
            message = f"The region {region.name} holds no measured point of the truth."
            yield Finding("empty-region", "warning", message, fix="Check its label, or its corners and their units.")


def _size(points: Array) -> float:
    """The diagonal of the box that holds most of the points, which stray ones do not stretch."""
    low, high = np.percentile(points, [5, 95], axis=0)
    return float(np.linalg.norm(high - low))
