"""Surface normals and the angles between them. A normal map is (H, W, 3) unit vectors, with 0 where none is known."""

import math
from typing import Literal, TypeAlias

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.metrics.depth import pixel_rays
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Camera

NormalAxes: TypeAlias = Literal["opencv", "opengl", "world"]

_THRESHOLDS = {"normal_within_11": 11.25, "normal_within_22": 22.5, "normal_within_30": 30.0}


def normals_from_depth(depth: Floats, camera: Camera) -> Floats:
    """Return normals in camera axes, facing the camera, where a pixel and its four neighbours all have a depth.

    They come from back-projected points. The gradient of the depth itself would depend on unit and resolution.
    """
    normals = np.zeros((*depth.shape, 3), np.float32)
    _cross_differences(np.ascontiguousarray(depth, np.float32), *pixel_rays(camera), normals)
    return normals


@kernel
def _cross_differences(depth: Floats, xs: Doubles, ys: Doubles, normals: Floats) -> None:
    for v in range(1, len(ys) - 1):
        for u in range(1, len(xs) - 1):
            left, right = np.float64(depth[v, u - 1]), np.float64(depth[v, u + 1])
            above, below = np.float64(depth[v - 1, u]), np.float64(depth[v + 1, u])
            if depth[v, u] > 0 and left > 0 and right > 0 and above > 0 and below > 0:
                ax, ay, az = (below - above) * xs[u], below * ys[v + 1] - above * ys[v - 1], below - above
                bx, by, bz = right * xs[u + 1] - left * xs[u - 1], (right - left) * ys[v], right - left
                x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
                shrink = 1 / math.sqrt(x * x + y * y + z * z)
                normals[v, u, 0], normals[v, u, 1], normals[v, u, 2] = x * shrink, y * shrink, z * shrink


def has_normal(normals: Floats) -> Array:
    return np.asarray((normals[..., 0] != 0) | (normals[..., 1] != 0) | (normals[..., 2] != 0))


def unit_normals(vectors: Array) -> Floats:
    lengths = np.sqrt(np.einsum("...k,...k", vectors, vectors))[..., None]
    return np.asarray(np.divide(vectors, lengths, out=np.zeros(vectors.shape, np.float32), where=lengths > 0))


def in_camera_axes(normals: Floats, axes: NormalAxes, camera: Camera | None) -> Floats:
    """Convert to OpenCV's axes: x right, y down, z forward. OpenGL has y up and z back. World axes need the camera."""
    if axes == "world":
        assert camera
        return unit_normals(normals @ camera.world_to_camera[:3, :3].T)
    return normals * np.array([1, -1, -1], np.float32) if axes == "opengl" else normals


def angles_between(predicted: Array, truth: Array) -> Doubles:
    """Return the degrees between (N, 3) vectors. The arc cosine of a dot product would lose small angles."""
    (ax, ay, az), (bx, by, bz) = (np.ascontiguousarray(side.T, np.float64) for side in (predicted, truth))
    sine = np.sqrt((ay * bz - az * by) ** 2 + (az * bx - ax * bz) ** 2 + (ax * by - ay * bx) ** 2)
    return np.asarray(np.degrees(np.arctan2(sine, ax * bx + ay * by + az * bz)))


def normal_terms(predicted: Array, truth: Array) -> dict[str, Array]:
    """Return each score's value for each pair of (N, 3) unit normals. The median has no such value.

    `normal_axis_rmse` is the formula printed for CarPatch's SN-RMSE. It compares the angles that the two normals
    make with each axis, so it depends on the axes and is about 0.7 of the angle between them.
    """
    angles = angles_between(predicted, truth)
    gaps = np.subtract(*(np.arccos(np.clip(side, -1, 1), dtype=np.float64) for side in (predicted, truth)))
    return {
        "normal_rmse": angles * angles,
        "normal_mean": angles,
        **{name: angles < limit for name, limit in _THRESHOLDS.items()},
        "normal_axis_rmse": np.einsum("nk,nk->n", gaps, gaps) * (math.degrees(1) ** 2 / 3),
    }
