"""Moving a model, for the formats that store it in one frame and say that it belongs in another."""

from dataclasses import replace
from math import factorial

import numpy as np

from splatscore.model.arrays import Array, Doubles
from splatscore.model.splats import Splats


def moved(splats: Splats, matrix: Doubles) -> Splats:
    """The Gaussians under a 4×4 affine map. Their colours turn with them."""
    if np.array_equal(matrix, np.eye(4)):
        return splats
    from scipy.spatial.transform import Rotation

    linear = matrix[:3, :3]
    left, stretches, right = np.linalg.svd(linear)
    turn = left @ right
    rotations = Rotation.from_quat(splats.quats, scalar_first=True)
    if np.allclose(stretches, stretches[0], rtol=1e-6, atol=0):
        rotations, scales = Rotation.from_matrix(_proper(turn)) * rotations, splats.scales * stretches[0]
    else:
        axes, scales, _ = np.linalg.svd(linear @ rotations.as_matrix() * splats.scales[:, None])
        rotations = Rotation.from_matrix(_proper(axes))
    with np.errstate(all="ignore"):
        parts = {
            "means": splats.means @ linear.T + matrix[:3, 3],
            "scales": scales,
            "quats": rotations.as_quat(scalar_first=True),
            "sh": _sh_mixing(turn, splats.sh_degree).astype(np.float32) @ splats.sh,
        }
        parts = {name: np.ascontiguousarray(part, np.float32) for name, part in parts.items()}
    if not all(np.isfinite(part).all() for part in parts.values()):
        raise ValueError("its transform takes splats to infinity")
    return replace(splats, **parts)


def _proper(axes: Array) -> Array:
    """A Gaussian is symmetric about its centre, so a mirror can be traded for a rotation."""
    return np.asarray(axes * np.sign(np.linalg.det(axes))[..., None, None])


def _sh_mixing(turn: Doubles, degree: int) -> Array:
    """Each band is closed under rotation, so fitting it at enough directions is exact."""
    directions = np.random.default_rng(0).normal(size=(100, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.linalg.lstsq(_harmonics(directions @ turn.T, degree), _harmonics(directions, degree))[0]


def _harmonics(directions: Doubles, degree: int) -> Doubles:
    """The real basis, up to a factor for each band."""
    from scipy.special import lpmv

    x, y, z = directions.T
    return np.column_stack(
        [
            np.sqrt((2 if m else 1) * factorial(band - abs(m)) / factorial(band + abs(m)))
            * lpmv(abs(m), band, z)
            * (np.sin if m < 0 else np.cos)(abs(m) * np.arctan2(y, x))
            for band in range(degree + 1)
            for m in range(-band, band + 1)
        ]
    )
