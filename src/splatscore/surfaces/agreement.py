"""Measure whether the depth maps of several views describe one surface."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.surfaces.tsdf import DepthView

Item = TypeVar("Item")

_SAMPLED_VIEWS = 10


def spread_sample(views: Sequence[Item]) -> list[Item]:
    """Pick a few views, evenly spaced among all."""
    return [views[round(index)] for index in np.linspace(0, len(views) - 1, min(len(views), _SAMPLED_VIEWS))]


def agreement(views: Sequence[DepthView], tolerance: float) -> float:
    """Return the share of a view's points that its best partner view confirms, as the median over the views.

    Two depths agree if they differ by less than `tolerance` times the depth, or by less than a pixel's width.
    """
    shares = []
    for view in views:
        points = view.sample_points()
        points = points[:: 1 + len(points) // 1000]
        if len(points):
            shares.append(
                max((_confirmed(points, other, tolerance) for other in views if other is not view), default=1)
            )
    return float(np.median(shares)) if shares else 0.0


def _confirmed(points: Doubles, view: DepthView, tolerance: float) -> float:
    camera = view.camera
    x, y, z = camera.world_to_camera[:3, :3] @ points.T + camera.world_to_camera[:3, 3:]
    with np.errstate(divide="ignore", invalid="ignore"):
        u, v = x / z * camera.fx + camera.cx, y / z * camera.fy + camera.cy
    seen = (z > 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    gaps = np.abs(view.depth[v[seen].astype(int), u[seen].astype(int)] - z[seen])
    return int(np.count_nonzero(gaps < max(tolerance, 1 / camera.fx) * z[seen])) / len(points)
