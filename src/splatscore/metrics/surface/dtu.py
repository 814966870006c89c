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
    """Keep points more than `SPACING` apart, so that a densely meshed part weighs no more than another."""
    turns = np.random.default_rng(seed).permutation(len(cloud))
    return cloud.select(PointTree(cloud.points).thin(SPACING, turns))


def in_box(points: Doubles, volume: DtuVolume) -> Array:
    # The margin above is twice that below in the benchmark's own code.
    return np.asarray(((points >= volume.box[0] - _MARGIN) & (points < volume.box[1] + 2 * _MARGIN)).all(axis=1))


def observed(points: Doubles, volume: DtuVolume) -> Array:
    """Return whether the scanner could have seen each point."""
    cells = np.rint((points - volume.box[0]) / volume.cell).astype(np.int64)
    seen = ((cells >= 0) & (cells < volume.observed.shape)).all(axis=1)
    seen[seen] = volume.observed[tuple(cells[seen].T)]
    return np.asarray(seen)


def above_table(points: Doubles, volume: DtuVolume) -> Array:
    return np.asarray(points @ volume.plane[:3] + volume.plane[3] > 0)


def is_other_frame(centres: Doubles, projections: Doubles) -> bool:
    """Return whether these are the cameras of the (N, 3, 4) projections, in order, but in another world frame."""
    if len(centres) != len(projections) or len(centres) < 3:
        return False
    own = -(np.linalg.pinv(projections[:, :, :3]) @ projections[:, :, 3:])[..., 0]
    gaps, own_gaps = (np.linalg.norm(points[:, None] - points, axis=2) for points in (centres, own))
    tolerance = 0.02 * own_gaps.mean()
    has_same_shape = np.abs(gaps * own_gaps.mean() - own_gaps * gaps.mean()).mean() < tolerance * gaps.mean()
    return bool(has_same_shape and np.linalg.norm(centres - own, axis=1).mean() > tolerance)


def off_mask(points: Doubles, projection: Doubles, mask: Array) -> Array:
    """Return whether each point lands in the image but over 24 pixels from its foreground. 2DGS culls such points.

    `projection` is (3, 4), onto a 1600×1200 image whose integer coordinates are pixel centres.
    """
    from scipy.ndimage import binary_erosion
    from scipy.spatial import KDTree

    projected = points @ projection[:, :3].T + projection[:, 3]
    with np.errstate(divide="ignore", invalid="ignore"):
        across = projected[:, :2] / projected[:, 2:] / np.subtract(_CULLING_SIZE, 1)
    off = np.asarray(((across > 0) & (across < 1)).all(axis=1))
    if mask.any():
        x, y = np.rint(across[off] * np.subtract(mask.shape[::-1], 1)).astype(np.int64).T
        # Most points land on the foreground. For the others, the nearest foreground pixel lies on its outline.
        foreground = mask != 0
        is_off = ~foreground[y, x]
        outline = KDTree(np.argwhere(foreground & ~binary_erosion(foreground)))
        distances, _ = outline.query(np.column_stack([y[is_off], x[is_off]]), distance_upper_bound=_CULLING_RADIUS + 1)
        is_off[is_off] = distances > _CULLING_RADIUS
        off[off] = is_off
    return off
