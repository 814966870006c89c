"""The steps by which the DTU benchmark chooses its points. Lengths are millimetres."""

import numpy as np

from splatscore.metrics.surface.tree import PointTree
from splatscore.model.arrays import Array, Doubles
from splatscore.model.surface import DtuVolume, Surface

SPACING = 0.2
_MARGIN = 60
_CULLING_SIZE = 1600, 1200
_CULLING_RADIUS = 24


def thinned(cloud: Surface, seed: int) -> Surface:
    """Points over `SPACING` apart, so that a densely meshed part weighs no more than another."""
    turns = np.random.default_rng(seed).permutation(len(cloud))
    return cloud.select(PointTree(cloud.points).thin(SPACING, turns))


def in_box(points: Doubles, volume: DtuVolume) -> Array:
    # The margin above is twice that below in the benchmark's own code.
    return np.asarray(((points >= volume.box[0] - _MARGIN) & (points < volume.box[1] + 2 * _MARGIN)).all(axis=1))


def observed(points: Doubles, volume: DtuVolume) -> Array:
    """Whether the scanner could have seen each point."""
    cells = np.rint((points - volume.box[0]) / volume.cell).astype(np.int64)
    seen = ((cells >= 0) & (cells < volume.observed.shape)).all(axis=1)
    seen[seen] = volume.observed[tuple(cells[seen].T)]
    return np.asarray(seen)


def above_table(points: Doubles, volume: DtuVolume) -> Array:
    return np.asarray(points @ volume.plane[:3] + volume.plane[3] > 0)


def off_mask(points: Doubles, projection: Doubles, mask: Array) -> Array:
    """Whether each point lands in a picture, but over 24 pixels from its foreground, as 2DGS tests before scoring.

    `projection` is (3, 4), onto a 1600×1200 picture whose integer coordinates are pixel centres.
    """
    from scipy.ndimage import distance_transform_edt

    projected = points @ projection[:, :3].T + projection[:, 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        across = projected[:, :2] / projected[:, 2:] / np.subtract(_CULLING_SIZE, 1)
    off = np.asarray(((across > 0) & (across < 1)).all(axis=1))
    if mask.any():
        x, y = np.rint(across[off] * np.subtract(mask.shape[::-1], 1)).astype(np.int64).T
        off[off] = distance_transform_edt(mask == 0)[y, x] > _CULLING_RADIUS
    return off
