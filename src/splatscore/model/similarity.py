"""Rotations and similarities. A similarity is a (4, 4) matrix that rotates, scales uniformly and translates."""

import numpy as np

from splatscore.model.arrays import Doubles


def scale_of(similarity: Doubles) -> float:
    return float(np.cbrt(np.linalg.det(similarity[:3, :3])))


def rotation_angles(rotations: Doubles) -> Doubles:
    """Return the angle of each (..., 3, 3) rotation in degrees.

    The usual arccos of the trace loses half of its digits near zero, where the errors of a good method lie.
    """
    skew = rotations[..., [2, 0, 1], [1, 2, 0]] - rotations[..., [1, 2, 0], [2, 0, 1]]
    cosines = np.trace(rotations, axis1=-2, axis2=-1) - 1
    return np.asarray(np.degrees(np.arctan2(np.linalg.norm(skew, axis=-1), cosines)))


def rotations_from_quaternions(quaternions: Doubles) -> Doubles:
    """Convert (..., 4) quaternions of any length, with w first, to (..., 3, 3) rotations."""
    unit = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
    cross = unit[..., [[0, 3, 2], [3, 0, 1], [2, 1, 0]]] * [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
    return np.asarray(np.eye(3) + 2 * unit[..., 0, None, None] * cross + 2 * cross @ cross)


def nearest_rotation(matrix: Doubles) -> Doubles:
    """Return the rotation that is nearest to a (3, 3) matrix. It is never a reflection."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left * [1, 1, np.sign(np.linalg.det(left @ right))] @ right)


def invert_poses(poses: Doubles) -> Doubles:
    """Invert (N, 4, 4) rigid poses."""
    inverse = poses.copy()
    inverse[:, :3, :3] = poses[:, :3, :3].transpose(0, 2, 1)
    inverse[:, :3, 3] = -np.einsum("nji,nj->ni", poses[:, :3, :3], poses[:, :3, 3])
    return inverse


def move_poses(similarity: Doubles, poses: Doubles) -> Doubles:
    """Apply a similarity to (N, 4, 4) camera-to-world poses. The scale acts on the positions only."""
    moved = similarity @ poses
    moved[:, :3, :3] /= scale_of(similarity)
    return moved


def align_points(source: Doubles, target: Doubles, *, with_scale: bool) -> Doubles:
    """Return the similarity that takes (N, 3) source points to the target points with the least squared error.

    This is Umeyama's method. Points on one line leave the rotation about that line undetermined.
    """
    rotation = nearest_rotation(_covariance(source, target))
    return _complete_similarity(rotation, source, target, with_scale=with_scale)


def align_poses(source: Doubles, target: Doubles, *, with_scale: bool) -> Doubles:
    """Return the similarity that takes (N, 4, 4) camera-to-world poses to the target poses.

    Positions and orientations count equally for the rotation. So two cameras, or cameras on one line, are enough.
    """
    of_positions = _covariance(source[:, :3, 3], target[:, :3, 3])
    of_orientations = np.einsum("nij,nkj->ik", target[:, :3, :3], source[:, :3, :3])
    parts = (part / norm for part in (of_positions, of_orientations) if (norm := np.linalg.norm(part)) > 0)
    rotation = nearest_rotation(sum(parts, np.zeros((3, 3))))
    return _complete_similarity(rotation, source[:, :3, 3], target[:, :3, 3], with_scale=with_scale)


def _covariance(source: Doubles, target: Doubles) -> Doubles:
    return np.asarray((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)) / len(source))


def _complete_similarity(rotation: Doubles, source: Doubles, target: Doubles, *, with_scale: bool) -> Doubles:
    """Add the least-squares scale and translation to a rotation."""
    scale = np.vdot(rotation, _covariance(source, target)) / source.var(axis=0).sum() if with_scale else 1.0
    similarity = np.eye(4)
    similarity[:3, :3] = scale * rotation
    similarity[:3, 3] = target.mean(axis=0) - similarity[:3, :3] @ source.mean(axis=0)
    return similarity
