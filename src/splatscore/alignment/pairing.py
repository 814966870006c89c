"""Pairing the poses of an estimate with those of the ground truth, by name, time or order."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splatscore.alignment.conventions import misfit
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.trajectory import PairBy, Trajectory

MAX_TIME_DIFFERENCE = 0.01
"""In seconds. It is evo's default."""


@dataclass(frozen=True)
class PosePairs:
    estimate: Trajectory
    truth: Trajectory
    """Of the estimate's length, in capture order."""
    paired_by: PairBy
    without_pose: int
    """How many pairs were left out because one of the two poses is NaN or infinite."""


def pair_poses(
    estimate: Trajectory,
    truth: Trajectory,
    pair_by: PairBy | None = None,
    max_time_difference: float = MAX_TIME_DIFFERENCE,
    time_offset: float = 0.0,
) -> PosePairs:
    pair_by = pair_by or default_pairing(estimate, truth)
    if pair_by == "name":
        indices = _by_name(estimate, truth)
    elif pair_by == "time":
        indices = _by_time(estimate, truth, max_time_difference, time_offset)
    else:
        indices = _by_order(estimate, truth)
    indices = indices[np.argsort(indices[:, 1], kind="stable")]
    known = _both_known(estimate, truth, indices)
    return PosePairs(estimate.select(known[:, 0]), truth.select(known[:, 1]), pair_by, len(indices) - len(known))


def default_pairing(estimate: Trajectory, truth: Trajectory) -> PairBy:
    """Use names if both have them, or else times if both have them, or else the order."""
    if estimate.names and truth.names:
        return "name"
    return "time" if all(each.times is not None or _is_named_by_time(each) for each in (estimate, truth)) else "order"


def _both_known(estimate: Trajectory, truth: Trajectory, indices: Array) -> Array:
    return np.asarray(indices[np.isfinite(estimate.poses[indices[:, 0], 0, 0] + truth.poses[indices[:, 1], 0, 0])])


def _by_order(estimate: Trajectory, truth: Trajectory) -> Array:
    if len(estimate) != len(truth):
        raise InputError(
            f"{estimate.label} has {len(estimate)} poses and {truth.label} has {len(truth)}, so they cannot be paired "
            "by order. Give the same frames in both, or files that both have image names or times. If the times "
            "are frame numbers from 0, pass --pair-by time."
        )
    return np.column_stack([np.arange(len(truth))] * 2)


def _is_named_by_time(trajectory: Trajectory) -> bool:
    """TUM RGB-D names each image after its time, such as 1305031102.175304.png."""
    return bool(trajectory.names) and all(re.fullmatch(r"(.*/)?\d+\.\d+", name) for name in trajectory.names or ())


def _times(trajectory: Trajectory) -> Doubles:
    """Without stored times, use the number at the end of each name, or else the row number."""
    if trajectory.times is not None:
        return trajectory.times
    if not trajectory.names:
        return np.arange(len(trajectory), dtype=np.float64)
    numbers = [re.search(r"\d+(\.\d+)?$", name) for name in trajectory.names]
    if not all(numbers):
        raise InputError(f"{trajectory.label}: it has no times, and its names are no numbers. Pass --pair-by order.")
    return np.array([float(number[0]) for number in numbers if number])


def _by_time(estimate: Trajectory, truth: Trajectory, most: float, offset: float) -> Array:
    """Each pose of the shorter trajectory takes the nearest in time of the longer one, as in evo."""
    times = _times(estimate) + offset, _times(truth)
    estimate_is_shorter = len(estimate) <= len(truth)
    short, long = times if estimate_is_shorter else times[::-1]
    order = np.argsort(long, kind="stable")
    after = np.searchsorted(long[order], short)
    neighbours = order[np.clip([after - 1, after], 0, len(long) - 1)]
    nearest = np.take_along_axis(neighbours, abs(long[neighbours] - short).argmin(axis=0)[None], axis=0)[0]
    kept = np.flatnonzero(abs(long[nearest] - short) <= most)
    if not len(kept):
        ranges = [f"{each.min():.3f} to {each.max():.3f}" for each in times]
        raise InputError(
            f"{estimate.label} and {truth.label} have no times within {most:g} s of each other (they run from "
            f"{ranges[0]} and from {ranges[1]}). Pass --time-offset, --max-time-difference or --pair-by order."
        )
    return np.column_stack([kept, nearest[kept]] if estimate_is_shorter else [nearest[kept], kept])


def _by_name(estimate: Trajectory, truth: Trajectory) -> Array:
    for trajectory in estimate, truth:
        if not trajectory.names:
            raise InputError(f"{trajectory.label}: its poses have no image names. Pair them by time or by order.")
    assert estimate.names and truth.names
    found, true_groups = [], _groups_of_unique_names(truth)
    for ours in _groups_of_unique_names(estimate):
        candidates = [_same_names(estimate, ours, truth, theirs) for theirs in true_groups]
        longest = [indices for indices in candidates if len(indices) == max(map(len, candidates))]
        # Where the names fit several splits equally well, only the poses can show which split they are from.
        found.append(min(longest, key=lambda indices: _misfit_of(estimate, truth, indices)))
    indices = np.concatenate(sorted(found, key=lambda indices: _misfit_of(estimate, truth, indices)))
    if not len(indices):
        raise InputError(
            f"{estimate.label} and {truth.label} share no image name (one has {estimate.names[0]!r}, and the other "
            f"{truth.names[0]!r}). Name the images alike. `splatscore poses` also takes --pair-by order."
        )
    # If two splits of the estimate match one split of the ground truth, the one that fits better is kept.
    return np.asarray(indices[np.unique(indices[:, 1], return_index=True)[1]])


def _misfit_of(estimate: Trajectory, truth: Trajectory, indices: Array) -> float:
    known = _both_known(estimate, truth, indices)
    return misfit(estimate.poses[known[:, 0]], truth.poses[known[:, 1]]) if len(known) > 1 else np.inf


def _groups_of_unique_names(trajectory: Trajectory) -> list[Sequence[int]]:
    """Return all indices as one group, or a group for each split if the splits repeat names."""
    if len(set(trajectory.names or ())) == len(trajectory) or not trajectory.splits:
        return [range(len(trajectory))]
    splits = sorted(set(trajectory.splits), key=lambda split: (split != "train", split or ""))
    return [[index for index, own in enumerate(trajectory.splits) if own == split] for split in splits]


def _same_names(estimate: Trajectory, ours: Sequence[int], truth: Trajectory, theirs: Sequence[int]) -> Array:
    """Match names by their last one, two or three path parts, whichever gives the most pairs without doubt."""
    matches = []
    for parts in 3, 2, 1:
        keys = _unique_keys(estimate, ours, parts), _unique_keys(truth, theirs, parts)
        matches.append([(index, keys[1][key]) for key, index in keys[0].items() if key in keys[1]])
    return np.array(max(matches, key=len), int).reshape(-1, 2)


def _unique_keys(trajectory: Trajectory, indices: Sequence[int], parts: int) -> dict[str, int]:
    assert trajectory.names
    keys = ["/".join(trajectory.names[index].split("/")[-parts:]) for index in indices]
    counts = Counter(keys)
    return {key: index for key, index in zip(keys, indices, strict=True) if counts[key] == 1}
