"""The absolute and the relative pose error of paired trajectories."""

from dataclasses import dataclass

import numpy as np

from splatscore.alignment.conventions import stays_in_place
from splatscore.alignment.pairing import PosePairs
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError
from splatscore.model.similarity import align_points, invert_poses, move_poses, rotation_angles
from splatscore.results.poses import ErrorStatistics
from splatscore.trajectories.presets import PoseForm, TrajectoryProtocol

_STRAIGHT = 1e-5
"""A path counts as a straight line if it is narrower than this share of its length."""
_ORBIT_HINT = "The world-to-camera matrices of an orbit look like this."


@dataclass(frozen=True)
class AlignedPoses:
    estimate: Doubles
    truth: Doubles
    similarity: Doubles
    """(4, 4). It has been applied to `estimate`."""


def trajectory_errors(pairs: PosePairs, rules: TrajectoryProtocol) -> dict[str, ErrorStatistics]:
    """Return ate, ate_rotation, rpe_translation and rpe_rotation. RPE is between consecutive pairs."""
    aligned = {form: align(pairs, form, rules) for form in dict.fromkeys([rules.ate_poses, rules.rpe_poses])}
    absolute, relative = aligned[rules.ate_poses], aligned[rules.rpe_poses]
    ours, theirs = (invert_poses(poses[:-1]) @ poses[1:] for poses in (relative.estimate, relative.truth))
    step_errors = invert_poses(theirs) @ ours
    errors = {
        "ate": np.linalg.norm(absolute.estimate[:, :3, 3] - absolute.truth[:, :3, 3], axis=1),
        "ate_rotation": rotation_angles(absolute.truth[:, :3, :3].transpose(0, 2, 1) @ absolute.estimate[:, :3, :3]),
        "rpe_translation": np.linalg.norm(step_errors[:, :3, 3], axis=1) * rules.rpe_translation_factor,
        "rpe_rotation": rotation_angles(step_errors[:, :3, :3]),
    }
    return {name: _statistics(values) for name, values in errors.items()}


def headline_scores(errors: dict[str, ErrorStatistics], rules: TrajectoryProtocol) -> dict[str, float]:
    chosen = {"ate": rules.ate_statistic, "rpe_translation": rules.rpe_statistic, "rpe_rotation": rules.rpe_statistic}
    return {name: getattr(errors[name], statistic) for name, statistic in chosen.items()}


def align(pairs: PosePairs, form: PoseForm, rules: TrajectoryProtocol) -> AlignedPoses:
    """Bring both trajectories into one form, and move the estimate onto the ground truth."""
    ours, theirs = _in_form(pairs.estimate.poses, pairs.truth.poses, form)
    what = "camera positions" if form == "c2w" else "world-to-camera translations, which this protocol compares,"
    for poses, label in (ours, pairs.estimate.label), (theirs, pairs.truth.label):
        if rules.align != "none" or rules.normalise:
            _require_extent(poses, f"{label}: the path is degenerate. Its {what}", needs_plane=rules.align != "none")
    if rules.normalise:
        ours, theirs = _normalised(ours), _normalised(theirs)
    if rules.align == "none":
        return AlignedPoses(ours, theirs, np.eye(4))
    similarity = align_points(ours[:, :3, 3], theirs[:, :3, 3], with_scale=rules.align == "similarity")
    return AlignedPoses(move_poses(similarity, ours), theirs, similarity)


def _in_form(estimate: Doubles, truth: Doubles, form: PoseForm) -> tuple[Doubles, Doubles]:
    if form == "c2w":
        return estimate, truth
    ours, theirs = invert_poses(estimate), invert_poses(truth)
    if form == "w2c-from-first":
        return ours @ estimate[0], theirs @ truth[0]
    theirs[:, :3, :3] = truth[:, :3, :3]
    return ours, theirs


def _require_extent(poses: Doubles, subject: str, *, needs_plane: bool) -> None:
    fix = "Check the file. If both paths are in the same world frame, pass --align none with the standard protocol."
    if stays_in_place(poses):
        raise InputError(f"{subject} are all the same, so it cannot be aligned. {_ORBIT_HINT} {fix}")
    extents = np.linalg.svd(poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0), compute_uv=False)
    if needs_plane and extents[1] < _STRAIGHT * extents[0]:
        raise InputError(f"{subject} lie on one straight line, so the rotation about that line is unknown. {fix}")


def _normalised(poses: Doubles) -> Doubles:
    centred = poses[:, :3, 3] - poses[:, :3, 3].mean(axis=0)
    poses = poses.copy()
    poses[:, :3, 3] = centred / np.linalg.norm(centred)
    return poses


def _statistics(errors: Doubles) -> ErrorStatistics:
    rmse = np.sqrt(np.square(errors).mean())
    # `np.median` imports NumPy's masked arrays, which would add 4% to the time of the command.
    ordered = np.sort(errors)
    median = (ordered[len(errors) // 2] + ordered[(len(errors) - 1) // 2]) / 2
    return ErrorStatistics(float(rmse), float(errors.mean()), float(median), float(ordered[-1]))
