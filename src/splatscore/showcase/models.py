"""Splat models of the demo's scene, laid on its surfaces, in qualities that stand for different methods."""

from collections.abc import Collection

import numpy as np

from splatscore.compute.harmonics import harmonics
from splatscore.model.arrays import Doubles
from splatscore.model.splats import SH_C0, Splats
from splatscore.showcase.shapes import Ball
from splatscore.showcase.still_life import PARTS, Part, highlight, matte_colours

_TERMS = 16


def make_model(*, dense: bool, harmonic: bool, without: Collection[str] = ()) -> Splats:
    """`harmonic` gives glossy parts their highlights, and `without` names parts to leave out."""
    spacing = 0.011 if dense else 0.022
    pieces = [_cover(part, spacing, _TERMS if harmonic else 1) for part in PARTS if part.name not in without]
    means, scales, quats, sh = (np.concatenate(parts).astype(np.float32) for parts in zip(*pieces, strict=True))
    return Splats(means=means, scales=scales, quats=quats, opacities=np.full(len(means), 0.99, np.float32), sh=sh)


def _cover(part: Part, spacing: float, terms: int) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    spacing = min(spacing, part.shape.radius)
    points = part.shape.surface(spacing)
    normals = part.shape.normals(points)
    matte, lit = matte_colours(part, points)
    sh = np.zeros((points.shape[1], terms, 3))
    sh[:, 0] = (matte.T - 0.5) / SH_C0
    if terms > 1 and part.gloss:
        rays = Ball((0, 0, 0), 1).surface(0.35)
        # The basis is orthonormal, so a coefficient is an integral over the sphere.
        basis = np.array(harmonics(*rays)[:terms]) * 4 * np.pi / rays.shape[1]
        glints = np.array([highlight(part, normals, ray[:, None]) for ray in rays.T])
        sh += (lit * (basis @ glints)).T[..., None]
    # The shortest turn from the z axis to the normal, which is the disc's thin direction.
    quats = np.array([1 + normals[2] + 1e-9, -normals[1], normals[0], 0 * normals[0]]).T
    scales = np.tile([0.68 * spacing, 0.68 * spacing, 0.02 * spacing], (len(quats), 1))
    # Blending swells a surface by about a splat's width, so the splats sit a little below it.
    means = (points - 0.25 * spacing * normals).T
    return means, scales, quats / np.linalg.norm(quats, axis=1, keepdims=True), sh
