"""Detecting poses that are stored in another convention than their format says."""

import itertools
from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.similarity import align_points, align_poses, move_poses, rotation_angles
from splatscore.model.trajectory import CONVENTIONS, Convention, Trajectory

_MOST_POSES = 300
_GOOD_MISFIT = 0.02
"""About one degree, or 2% of the trajectory's size. A wrong convention does not fit that well."""
_PLAUSIBLE_MISFIT = 0.5
_CLEAR_RATIO = 0.3


@dataclass(frozen=True)
class Conventions:
    estimate: Convention
    truth: Convention


def spread_of(poses: Doubles) -> float:
    """The root mean square distance of the cameras from their mean position."""
    return float(np.sqrt(poses[:, :3, 3].var(axis=0).sum()))


def stays_in_place(poses: Doubles) -> bool:
    """Whether all cameras have the same position, apart from the rounding of a file."""
    return spread_of(poses) <= 2e-7 * max(float(abs(poses[:, :3, 3]).max()), 1e-9)


def misfit(estimate: Doubles, truth: Doubles) -> float:
    """After a similarity, the mean rotation error in radians plus the position error as a share of the spread."""
    if stays_in_place(estimate) or stays_in_place(truth):
        return np.inf
    similarity = align_poses(estimate, truth, with_scale=True)
    if np.linalg.det(similarity[:3, :3]) <= 0:
        return np.inf
    moved = move_poses(similarity, estimate)
    angles = rotation_angles(truth[:, :3, :3].transpose(0, 2, 1) @ moved[:, :3, :3])
    return float(np.radians(angles).mean()) + spread_of(moved - truth) / spread_of(truth)


def _position_misfit(estimate: Doubles, truth: Doubles) -> float:
    """The same for the positions alone, which still works if the ground truth is that of an IMU or a vehicle."""
    if stays_in_place(estimate) or stays_in_place(truth):
        return np.inf
    similarity = align_points(estimate[:, :3, 3], truth[:, :3, 3], with_scale=True)
    return spread_of(similarity @ estimate - truth) / spread_of(truth)


def better_conventions(estimate: Trajectory, truth: Trajectory, *, check: tuple[bool, bool]) -> list[Conventions]:
    """Return the conventions under which paired poses agree far better than as they were read.

    `check` says whether the estimate's and the ground truth's convention may be wrong. The list is empty if nothing
    points to a mix-up. If the poses cannot show which file is wrong, changes of the estimate come first.
    """
    if stays_in_place(estimate.poses) and stays_in_place(truth.poses):
        return []
    sample = np.linspace(0, len(truth) - 1, min(len(truth), _MOST_POSES)).astype(int)
    ours, theirs = (
        {name: each.select(sample).read_as(name).poses for name in (CONVENTIONS if checked else [each.convention])}
        for each, checked in zip((estimate, truth), check, strict=True)
    )
    as_read = Conventions(estimate.convention, truth.convention)
    # A few positions fit each other under any convention.
    for measure in [misfit, _position_misfit] if len(sample) >= 10 else [misfit]:
        current = measure(ours[as_read.estimate], theirs[as_read.truth])
        if current < _GOOD_MISFIT:
            return []
        misfits = {Conventions(a, b): measure(ours[a], theirs[b]) for a, b in itertools.product(ours, theirs)}
        limit = min(_CLEAR_RATIO * current, _PLAUSIBLE_MISFIT, 3 * min(misfits.values()) + 1e-6)
        if better := [each for each, value in misfits.items() if value < limit]:
            fewest = min(_changes(each, as_read) for each in better)
            simplest = (each for each in better if _changes(each, as_read) == fewest)
            return sorted(simplest, key=lambda each: (each.truth != as_read.truth, misfits[each]))
    return []


def _changes(found: Conventions, as_read: Conventions) -> int:
    """Count the inversions and the changes of axes that lead from one pair of conventions to the other."""
    pairs = (found.estimate, as_read.estimate), (found.truth, as_read.truth)
    return sum((a[:3] != b[:3]) + (a[3:] != b[3:]) for a, b in pairs)
