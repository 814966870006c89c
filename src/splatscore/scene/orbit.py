"""Cameras around a model that has no dataset."""

import math

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.camera import Camera, look_at
from splatscore.model.errors import InputError
from splatscore.model.splats import Splats

ORBIT_VIEWS = 24
ORBIT_SIZE = (800, 600)
_FIELD_OF_VIEW = math.radians(50)
"""Across the shorter side."""
_ELEVATIONS = (math.radians(30), 0.0, math.radians(-30))
_SAMPLED_SPLATS = 200_000
_FRAMED_SHARE = 0.9


def orbit(splats: Splats, count: int = ORBIT_VIEWS, size: tuple[int, int] = ORBIT_SIZE) -> list[Camera]:
    """Make `count` cameras of `size` (W, H) that circle the model once and see nine tenths of its opacity.

    Files do not say which way is up. The axis is the one along which the model is thinnest, and the cameras
    alternate between above, level and below.
    """
    if count < 1 or min(size) < 1:
        raise InputError(f"An orbit of {count} views of {size[0]}×{size[1]} shows nothing. Give positive numbers.")
    centre, radius, up = _extent(splats)
    across = np.roll(up, 1)
    width, height = size
    focal = min(size) / 2 / math.tan(_FIELD_OF_VIEW / 2)
    cameras = []
    for index in range(count):
        turn, rise = 2 * math.pi * index / count, _ELEVATIONS[index % len(_ELEVATIONS)]
        level = math.cos(turn) * across + math.sin(turn) * np.cross(up, across)
        position = centre + radius / math.sin(_FIELD_OF_VIEW / 2) * (math.cos(rise) * level + math.sin(rise) * up)
        pose = look_at(position, centre, up)
        cameras.append(
            Camera(width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2, world_to_camera=pose)
        )
    return cameras


def _extent(splats: Splats) -> tuple[Doubles, float, Doubles]:
    """Find the model's centre, radius and up axis. Quantiles keep a few distant floaters from moving them."""
    if not len(splats):
        raise InputError("The model has no splats, so there is nothing to circle. Give a trained model.")
    sample = slice(None, None, -(-len(splats) // _SAMPLED_SPLATS))
    means, weights = splats.means[sample].astype(np.float64), splats.opacities[sample].astype(np.float64) + 1e-9

    def quantiles(values: Doubles, *shares: float) -> Doubles:
        order = np.argsort(values)
        totals = np.cumsum(weights[order])
        return np.asarray(values[order[np.searchsorted(totals, np.multiply(shares, totals[-1]))]])

    low, centre, high = np.transpose([quantiles(coordinate, 0.1, 0.5, 0.9) for coordinate in means.T])
    reach = np.linalg.norm(means - centre, axis=1) + 2 * splats.scales[sample].max(axis=1)
    thinnest = int(np.argmin(high - low))
    # Where y is the vertical, it points down, as in COLMAP's frame.
    up = np.eye(3)[thinnest] * (-1 if thinnest == 1 else 1)
    return centre, float(quantiles(reach, _FRAMED_SHARE)[0]) or 1.0, up
