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
    """`count` cameras of `size` (W, H) that circle the model once, and frame nine tenths of its opacity.

    Files do not say which way is up. The axis is the one along which the model is thinnest, and the cameras take
    turns above, level with and below it.
    """
    if count < 1 or min(size) < 1:
        raise InputError(f"An orbit of {count} views of {size[0]}×{size[1]} shows nothing. Give positive numbers.")
    centre, radius, up = _bulk(splats)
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


def _bulk(splats: Splats) -> tuple[Doubles, float, Doubles]:
    """The model's centre, radius and up axis, from quantiles, which a few distant floaters do not move."""
    if not len(splats):
        raise InputError("The model has no splats, so there is nothing to circle. Give a trained model.")
    sample = slice(None, None, -(-len(splats) // _SAMPLED_SPLATS))
    means, weights = splats.means[sample].astype(np.float64), splats.opacities[sample].astype(np.float64) + 1e-9

    def quantile(values: Doubles, share: float) -> Doubles:
        return np.asarray(np.quantile(values, share, axis=0, weights=weights, method="inverted_cdf"))

    low, centre, high = (quantile(means, share) for share in (0.1, 0.5, 0.9))
    reach = np.linalg.norm(means - centre, axis=1) + 2 * splats.scales[sample].max(axis=1)
    thinnest = int(np.argmin(high - low))
    # Where y is the vertical, it points down, as in COLMAP's frame.
    up = np.eye(3)[thinnest] * (-1 if thinnest == 1 else 1)
    return centre, float(quantile(reach, _FRAMED_SHARE)) or 1.0, up
