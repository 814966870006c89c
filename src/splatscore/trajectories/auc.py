"""The AUC of relative poses. It compares pairs of cameras, so it needs no alignment."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.alignment.pairing import PosePairs
from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.similarity import invert_poses

THRESHOLDS = (5, 10, 20, 30)
MOST_FRAMES = 500
"""The number of camera pairs grows with the square of the frames, so a longer trajectory is sampled evenly."""


def all_camera_pairs(count: int) -> Array:
    frames = np.linspace(0, count - 1, min(count, MOST_FRAMES)).astype(int)
    return np.asarray(frames[np.column_stack(np.triu_indices(len(frames), 1))])


def listed_camera_pairs(given: Any, pairs: PosePairs) -> Array:
    """Read pairs of image names, or of positions among the paired poses, from a list or a text file."""
    is_path = isinstance(given, str | os.PathLike)
    label, fix = given if is_path else "auc_pairs", "Give two image names or two positions from 0 in each row."
    with reading(label, "camera pairs", fix):
        lines = read_text(Path(given)).splitlines() if is_path else []
        rows = [line.partition("#")[0].replace(",", " ").split() for line in lines] if is_path else given
        keys = [(str(first), str(second)) for first, second in filter(len, rows)]
    known = {str(position): position for position in range(len(pairs.truth))}
    for names in pairs.estimate.names, pairs.truth.names:
        known |= {name: position for position, name in enumerate(names or ())}

    def position_of(key: str) -> int:
        if (found := known.get(key, known.get(key.rpartition(".")[0]) if key[-1:].isalpha() else None)) is None:
            raise InputError(f"{label}: {key!r} is not one of the {len(pairs.truth)} paired poses. {fix}")
        return found

    indices = np.array([[position_of(key) for key in pair] for pair in keys], int).reshape(-1, 2)
    if not len(indices) or (indices[:, 0] == indices[:, 1]).any():
        raise InputError(f"{label}: it lists no pair, or pairs a camera with itself. {fix}")
    return indices


def auc_in_each_form(pairs: PosePairs, cameras: Array) -> dict[str, dict[str, float]]:
    """Return the AUC of some (M, 2) camera pairs, by form and then by score."""
    ours, theirs = pairs.estimate.poses, pairs.truth.poses
    errors = np.sort(pair_errors(ours, theirs, cameras))
    # AnySplat's code applies the formula for camera-to-world matrices to world-to-camera ones.
    as_anysplat = np.sort(pair_errors(invert_poses(ours) @ ours[0], invert_poses(theirs) @ theirs[0], cameras))
    forms: dict[str, tuple[Callable[[Doubles, int], float], Doubles]] = {
        "trapezoid": (trapezoid_area, errors),
        "steps": (step_area, errors),
        "anysplat": (step_area, as_anysplat),
    }
    return {
        form: {f"auc_{degrees}": area(values, degrees) for degrees in THRESHOLDS}
        for form, (area, values) in forms.items()
    }


def pair_errors(estimate: Doubles, truth: Doubles, cameras: Array) -> Doubles:
    """Return the larger of the rotation error and the error of the translation's direction, in degrees."""
    # `turns` takes each estimated camera's axes to the true ones. A pair's relative rotation is right if its two
    # turns are equal, so no relative pose has to be formed. Pairs are in the last axis, where NumPy is fastest.
    turns = (truth[:, :3, :3] @ estimate[:, :3, :3].transpose(0, 2, 1)).transpose(1, 2, 0)
    first, second = cameras.T
    first_turns = turns.take(first, axis=2)
    chords = first_turns - turns.take(second, axis=2)
    rotation = 2 * np.arcsin(np.minimum(np.sqrt(np.einsum("ijn,ijn->n", chords, chords) / 8), 1))

    ours, theirs = (p[:, :3, 3].T.take(second, axis=1) - p[:, :3, 3].T.take(first, axis=1) for p in (estimate, truth))
    our_lengths, true_lengths = (np.sqrt(np.einsum("in,in->n", each, each)) for each in (ours, theirs))
    products = np.einsum("ijn,jn,in->n", first_turns, ours, theirs)
    # The absolute value folds the angle to 90°, because two views do not determine the sign of a translation.
    direction = np.arccos(np.minimum(abs(products) / np.maximum(our_lengths * true_lengths, 1e-300), 1))
    has_direction = true_lengths > 1e-12 * abs(truth[:, :3, 3]).max()
    return np.asarray(np.degrees(np.maximum(rotation, np.where(has_direction, direction, 0))))


def trapezoid_area(errors: Doubles, threshold: int) -> float:
    """The area under the recall curve through the errors, as in NoPoSplat. The errors must be sorted."""
    below = errors[: np.searchsorted(errors, threshold)]
    # Each error raises the curve by 1/N from there on. The trapezoid before it adds half of that over its own width.
    return float(np.sum(threshold - below) + below[-1:].sum() / 2) / threshold / len(errors)


def step_area(errors: Doubles, threshold: int) -> float:
    """The mean share of errors below 1°, 2° and so on, as in AnySplat. The errors must be sorted."""
    return float(np.searchsorted(errors, np.arange(1, threshold + 1)).mean()) / len(errors)
