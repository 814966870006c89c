"""Render a mesh from two sides, with each pixel's distance to the ground truth, for the report."""

import math

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.formats.surfaces.error_views import encode_error_view
from splatscore.metrics.surface.tree import PointTree
from splatscore.model.arrays import Array, Doubles
from splatscore.model.surface import Surface
from splatscore.results.geometry import ErrorViews

_LONGER_SIDE = 400
_TILT = math.radians(20)


def render_error_views(mesh: Surface, measured: Doubles, truth: PointTree, cut_off: float | None) -> ErrorViews | None:
    """Show the part of the mesh that lies in the box of the `measured` points. Returns None if nothing is visible."""
    assert mesh.faces is not None
    sample = measured[:: 1 + len(measured) // 20_000]
    low, high = np.percentile(sample, [0.1, 99.9], axis=0)
    margin = 0.05 * (high - low).max()
    if not margin:
        return None
    box, centre = (low - margin, high + margin), (low + high) / 2
    faces = np.ascontiguousarray(mesh.faces, np.int64)
    views = [_render(mesh.points, faces, sample, centre, axes, box, truth) for axes in _view_axes(sample)]
    known = np.concatenate([errors[~np.isnan(errors)] for errors, _ in views])
    if not len(known):
        return None
    limit = float(f"{min(np.quantile(known, 0.98), cut_off or np.inf):.2g}") or 1.0
    return ErrorViews(limit, [encode_error_view(errors / limit, shading) for errors, shading in views])


def _view_axes(points: Doubles) -> list[Doubles]:
    """Return the right, down and forward axes of two opposite views. Each looks at the widest side, a little tilted."""
    forward, down, _ = np.linalg.eigh(np.cov(points.T))[1].T
    # An eigenvector's sign is arbitrary, so it is fixed here. The largest component of `down` is made negative.
    forward, down = (axis * -np.sign(axis[np.abs(axis).argmax()]) for axis in (forward, down))
    views = []
    for towards in forward, -forward:
        tilted = math.cos(_TILT) * towards + math.sin(_TILT) * down
        right = np.cross(down, towards)
        views.append(np.array([right, np.cross(tilted, right), tilted]))
    return views


def _render(
    points: Doubles,
    faces: Array,
    sample: Doubles,
    centre: Doubles,
    axes: Doubles,
    box: tuple[Doubles, Doubles],
    truth: PointTree,
) -> tuple[Doubles, Doubles]:
    """Return the error and the shading of each pixel of an orthographic view. Both are NaN where no face is."""
    low, high = np.percentile((sample - centre) @ axes[:2].T, [0.1, 99.9], axis=0)
    pixel = 1.1 * (high - low).max() / _LONGER_SIDE
    width, height = np.maximum(np.ceil(1.1 * (high - low) / pixel), _LONGER_SIDE // 8).astype(int)
    corner = centre + ((low + high) / 2 - pixel * np.array([width, height]) / 2) @ axes[:2]
    depth, shading = np.full((height, width), np.inf), np.full((height, width), np.nan)
    to_world = np.vstack([axes * pixel, corner])
    _rasterise((points - corner) @ (axes.T / pixel), faces, to_world, np.array(box), depth, shading)
    rows, columns = np.nonzero(np.isfinite(depth))
    errors = np.full(depth.shape, np.nan)
    if len(rows):
        hits = np.column_stack([columns + 0.5, rows + 0.5, depth[rows, columns]]) @ to_world[:3] + corner
        errors[rows, columns] = truth.nearest(PointTree(hits))[0]
    return errors, shading


@kernel
def _rasterise(
    points: Doubles, faces: Array, to_world: Doubles, box: Doubles, depth: Doubles, shading: Doubles
) -> None:
    """Keep the nearest face at each pixel centre, among the hits inside the box. `points` are in pixels."""
    height, width = depth.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        x, y, z = points[a, 0], points[a, 1], points[a, 2]
        ux, uy, uz = points[b, 0] - x, points[b, 1] - y, points[b, 2] - z
        vx, vy, vz = points[c, 0] - x, points[c, 1] - y, points[c, 2] - z
        area = ux * vy - uy * vx
        left, right = max(x + min(0.0, ux, vx), 0.0), min(x + max(0.0, ux, vx), width)
        top, bottom = max(y + min(0.0, uy, vy), 0.0), min(y + max(0.0, uy, vy), height)
        if not (area and left <= right and top <= bottom):
            continue
        for row in range(math.ceil(top - 0.5), math.floor(bottom - 0.5) + 1):
            for column in range(math.ceil(left - 0.5), math.floor(right - 0.5) + 1):
                dx, dy = column + 0.5 - x, row + 0.5 - y
                s, t = (dx * vy - dy * vx) / area, (dy * ux - dx * uy) / area
                hit = z + s * uz + t * vz
                is_visible = min(s, t, 1 - s - t) >= -1e-9 and hit < depth[row, column]
                for axis in range(3 if is_visible else 0):
                    place = (x + dx) * to_world[0, axis] + (y + dy) * to_world[1, axis] + hit * to_world[2, axis]
                    is_visible &= box[0, axis] <= place + to_world[3, axis] <= box[1, axis]
                if is_visible:
                    depth[row, column] = hit
                    shading[row, column] = abs(area) / math.hypot(
                        area, math.hypot(uy * vz - uz * vy, uz * vx - ux * vz)
                    )
