"""Depth errors and alignments. A depth map is (H, W) z-depth, with 0 where nothing is known."""

from typing import Literal, TypeAlias

import numpy as np

from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame

Alignment: TypeAlias = Literal["none", "median", "scale", "scale-shift"]
RenderedDepth: TypeAlias = Literal["expected", "median"]

OPACITY_THRESHOLD = 0.5


def rendered_depth(frame: Frame, kind: RenderedDepth = "expected", threshold: float = OPACITY_THRESHOLD) -> Floats:
    """Return the depth of a frame that was rendered with geometry, and 0 where its opacity is below the threshold."""
    if frame.depth is not None:
        return frame.depth
    assert frame.alpha is not None and frame.depth_sum is not None and frame.median_depth is not None
    solid = (frame.alpha >= threshold) & (frame.alpha > 0)
    if kind == "median":
        return np.where(solid, frame.median_depth, np.float32(0))
    return np.divide(frame.depth_sum, frame.alpha, out=np.zeros_like(frame.depth_sum), where=solid)


def pixel_rays(camera: Camera) -> tuple[Doubles, Doubles]:
    """Return x/z of each column's pixel centres, and y/z of each row's."""
    across, down = (np.arange(count, dtype=np.float64) + 0.5 for count in (camera.width, camera.height))
    return (across - camera.cx) / camera.fx, (down - camera.cy) / camera.fy


def z_from_ray_length(length: Floats, camera: Camera) -> Floats:
    x, y = pixel_rays(camera)
    return np.asarray(length / np.sqrt(1 + x * x + (y * y)[:, None]), np.float32)


def fit_alignment(predicted: Array, truth: Array, alignment: Alignment) -> tuple[float, float]:
    """Fit the (scale, shift) that takes some positive predicted depths to their true ones."""
    if alignment == "none":
        return 1.0, 0.0
    if alignment == "median":
        return float(np.median(truth)) / float(np.median(predicted)), 0.0
    d, g = predicted.astype(np.float64), truth.astype(np.float64)
    if alignment == "scale":
        return float((d * g).sum() / (d * d).sum()), 0.0
    centred = d - d.mean()
    # A flat prediction has no slope to fit, and the best that a shift can do is the mean of the true depths.
    scale = float((centred * g).sum() / (centred * centred).sum()) if np.ptp(d) else 0.0
    return scale, float(g.mean() - scale * d.mean())


def depth_terms(predicted: Array, truth: Array) -> dict[str, Array]:
    """Return each score's value at each pixel. True depth is positive, but an aligned prediction may not be."""
    d, g = predicted.astype(np.float64), truth.astype(np.float64)
    gap = np.abs(d - g)
    # With products instead of ratios, a depth at or below zero fails every threshold.
    within = {f"depth_delta{k}": (d < 1.25**k * g) & (g < 1.25**k * d) for k in (1, 2, 3)}
    return {"depth_rmse": gap * gap, "depth_mae": gap, "depth_absrel": gap / g, **within}
