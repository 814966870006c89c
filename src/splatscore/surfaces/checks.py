"""Detect surfaces that are in the wrong units or frame, and other reasons to doubt their scores."""

from collections.abc import Iterator

import numpy as np

from splatscore.metrics.surface.icp import Icp, robust_size, rotation_degrees
from splatscore.metrics.surface.scores import Errors
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.similarity import scale_of
from splatscore.model.surface import Surface
from splatscore.results.geometry import GeometryResult

_MAX_DROPPED_SHARE = 0.01
_SIZE_RATIO = 8
_UNIT_MISMATCH = 30
"""Surfaces whose sizes differ by this factor are in different units. Metres and inches differ by 39."""


def check_units(label: str, prediction: Surface, truth: Surface) -> None:
    """Refuse surfaces in different units before the search, which is slow where all points are about equally far."""
    clouds = prediction.points, truth.points
    sizes = [robust_size(cloud[:: 1 + len(cloud) // 2000]) for cloud in clouds]
    if not 0 < _UNIT_MISMATCH * min(sizes) < max(sizes):
        return
    # A small part of a large scene is in its units, and lies on it.
    small, large = clouds if sizes[0] < sizes[1] else clouds[::-1]
    gaps = [np.linalg.norm(large - point, axis=1).min() for point in small[:: 1 + len(small) // 8]]
    if min(gaps) > min(sizes):
        raise InputError(
            f"{label}: it is {sizes[0] / sizes[1]:.3g} times the size of the ground truth and nowhere near it, so "
            "their units differ, as millimetres and metres do. Scale it with --transform or --icp similarity."
        )


def surface_findings(result: GeometryResult, errors: tuple[Errors, Errors], sampling_floor: float) -> Iterator[Finding]:
    sides = {"prediction": result.prediction, "truth": result.truth}
    for role, side in sides.items():
        if side.dropped_share > _MAX_DROPPED_SHARE:
            message = (
                f"{side.dropped_share:.1%} of the {role}'s points lie {result.protocol['cut_off']:g} or more from "
                "the other surface. The protocol drops them, so they cost nothing in the Chamfer distance."
            )
            yield Finding("points-dropped", "warning", message, {"side": role, "share": side.dropped_share})
    size, true_size = (robust_size(np.array(side.sample)[:, :3]) for side in sides.values())
    gap = min(side.percentiles["p50"] for side in sides.values())
    fix = "Bring the prediction into the ground truth's frame and units, as with --transform."
    if size and true_size and not 1 / _SIZE_RATIO < size / true_size < _SIZE_RATIO:
        message = (
            f"The prediction is {size / true_size:.3g} times the size of the ground truth. Their units may differ."
        )
        yield Finding("surface-scale", "warning", message, {"ratio": size / true_size}, fix=fix)
    elif true_size and gap > true_size / 4:
        message = f"The surfaces lie about {gap:.3g} apart, and the ground truth is {true_size:.3g} across."
        yield Finding("surfaces-apart", "warning", message, {"gap": gap}, fix=fix)
    elif true_size:
        yield from _misalignment(errors, true_size)
    if 0 < min(result.mean["accuracy"], result.mean["completeness"]) < 2 * sampling_floor:
        message = f"Sampling a mesh alone leaves distances of about {sampling_floor:.2g}, a large part of those found."
        yield Finding("sampling-floor", "info", message, {"floor": sampling_floor}, fix="Raise --samples.")
    for region in result.regions:
        if not region.true_points:
            message = f"The region {region.name} holds no measured point of the ground truth."
            yield Finding("empty-region", "warning", message, fix="Check its label, or its corners and their units.")


def _misalignment(errors: tuple[Errors, Errors], true_size: float) -> Iterator[Finding]:
    """Warn if much of each surface is far from the other, and either a quick ICP mends that or hardly any is near.

    One direction that fits is enough, since a partial scan or a mesh with extra parts can be well aligned.
    """
    near = true_size / 100
    if max(side.shares_below([near])[0] for side in errors) > 0.7 or min(len(side.points) for side in errors) < 50:
        return
    icp = Icp(errors[0].points, errors[1].points, seed=0, max_points=30_000)
    near = max(near, 1.5 * icp.spacing())

    def overlap(matrix: Doubles) -> float:
        return max(float(np.mean(side < near)) for side in icp.distances(matrix, 2 * near))

    before = overlap(np.eye(4))
    if before > 0.7:
        return
    matrices = {kind: icp.align(with_scale=kind == "similarity", fine=False) for kind in ("rigid", "similarity")}
    kind = "similarity" if overlap(matrices["similarity"]) > overlap(matrices["rigid"]) + 0.05 else "rigid"
    matrix, after = matrices[kind], overlap(matrices[kind])
    if after > before + 0.25:
        scaling = f", a scale of {scale_of(matrix):.3g}" if kind == "similarity" else ""
        message = (
            f"The surfaces are misaligned. At most {before:.0%} of either lies within {near:.2g} of the other. After "
            f"a rotation of {rotation_degrees(matrix):.0f}°{scaling} and a shift, {after:.0%} does."
        )
        fix = f"Give the right frame with --transform, or fit it with --icp {kind}."
        yield Finding("misaligned", "warning", message, {"before": before, "after": after, "kind": kind}, fix=fix)
    elif before < 0.3:
        message = (
            f"The surfaces are probably misaligned, or show different things. At most {before:.0%} of either lies "
            f"within {near:.2g} of the other, and ICP finds no good fit."
        )
        fix = "Check the files, and give the transform to the ground truth's frame with --transform."
        yield Finding("misaligned", "warning", message, {"before": before, "after": after}, fix=fix)
