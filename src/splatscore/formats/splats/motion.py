"""Transform a model, for formats that store it together with a transform."""

from dataclasses import replace

import numpy as np

from splatscore.compute.harmonics import harmonics
from splatscore.model.arrays import Array, Doubles
from splatscore.model.splats import Splats


def moved(splats: Splats, matrix: Doubles) -> Splats:
    """Apply a 4×4 affine transform to the Gaussians. Their view-dependent colours rotate with them."""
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
            "sh": _sh_rotation(turn, splats.sh_degree).astype(np.float32) @ splats.sh,
        }
        parts = {name: np.ascontiguousarray(part, np.float32) for name, part in parts.items()}
    if not all(np.isfinite(part).all() for part in parts.values()):
        raise ValueError("its transform takes splats to infinity")
    return replace(splats, **parts)


def _proper(axes: Array) -> Array:
    """Replace a reflection with a rotation, which changes nothing because a Gaussian is symmetric."""
    return np.asarray(axes * np.sign(np.linalg.det(axes))[..., None, None])


def _sh_rotation(turn: Doubles, degree: int) -> Array:
    """Fit the matrix that rotates spherical harmonics. The fit is exact because each band is closed under rotation."""
    directions = np.random.default_rng(0).normal(size=(100, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    turned, plain = (np.column_stack(harmonics(*d.T)[: (degree + 1) ** 2]) for d in (directions @ turn.T, directions))
    return np.asarray(np.linalg.lstsq(turned, plain, rcond=None)[0])
