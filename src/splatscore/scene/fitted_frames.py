"""World frames that are fitted: to the cameras that a method estimated, or to the training images."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.alignment.conventions import better_conventions, misfit, spread_of, stays_in_place
from splatscore.alignment.optimiser import Fit, fit_cameras
from splatscore.alignment.pairing import default_pairing, pair_poses
from splatscore.alignment.pyramids import truth_pyramid
from splatscore.alignment.target import Target, move_camera
from splatscore.diagnosis.motion import is_drift, suggests_motion, thumbnails
from splatscore.diagnosis.sample import unit_vectors
from splatscore.formats.files import read_json, read_text
from splatscore.formats.trajectories import read_trajectory, trajectory_of_dataset
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset, View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.similarity import align_poses, move_poses, rotation_angles, scale_of
from splatscore.model.trajectory import CONVENTIONS, Trajectory
from splatscore.protocol.axes import BLACK, WHITE, Protocol
from splatscore.protocol.resolution import resize
from splatscore.protocol.splits import in_capture_order
from splatscore.protocol.truth import Truth
from splatscore.scene.predictions import SplatModel
from splatscore.scene.views import shortfall_in_size

_LEAST_GAIN_DB = 0.05
"""A smaller gain comes from the model's own errors in those few views, and does not carry over to others."""
_ALIGNED_CORRELATION = 0.9
_MATRIX_NUMBERS = 16
_POOR_ALIGNMENT_DEGREES = 5
_POOR_ALIGNMENT_SHARE = 0.1


@dataclass(frozen=True)
class FittedFrame:
    matrix: Doubles
    """(4, 4) from the dataset's world to the model's."""
    decision: Decision
    findings: tuple[Finding, ...] = ()


def holds_cameras(given: Any) -> bool:
    """Whether the value of `--transform` is a set of cameras. Otherwise it is a name or a single matrix."""
    if isinstance(given, Mapping):
        return "frames" in given or not given.keys() & {"matrix", "transform"}
    if not isinstance(given, str | os.PathLike):
        with contextlib.suppress(TypeError, ValueError):
            return np.asarray(given, np.float64).size > _MATRIX_NUMBERS
        return True
    path = Path(given)
    # A folder may have the name of a keyword, such as the clone of gsplat next to a user's script.
    if given in {"auto", "none", "fit", "gsplat", "nerfstudio"} or not path.exists():
        return False
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in {".bin", ".npz"} or path.name == "cameras.txt":
        return True
    if suffix == ".json":
        return holds_cameras(read_json(path))
    if suffix == ".npy":
        with contextlib.suppress(OSError, ValueError, EOFError):
            return bool(np.load(path, mmap_mode="r", allow_pickle=False).size > _MATRIX_NUMBERS)
        return False
    text = read_text(path)
    words = [word for line in text.splitlines() for word in line.partition("#")[0].replace(",", " ").split()]
    return len(words) > _MATRIX_NUMBERS and not text.lstrip().startswith(("{", "["))


def frame_from_cameras(given: Any, dataset: Dataset, training: Sequence[View] = ()) -> FittedFrame:
    """Align the dataset's cameras to the cameras that a method estimated for the same images. No image is read."""
    estimate = read_trajectory(given, "The cameras of --transform")
    truth = trajectory_of_dataset(dataset)
    if default_pairing(estimate, truth) == "order":
        truth = _views_in_order(estimate, truth, dataset, training)
    pairs = pair_poses(estimate, truth)
    ours, theirs, findings = pairs.estimate, pairs.truth, []
    if len(ours) < 2:
        raise InputError(
            f"{estimate.label}: only {len(ours)} of its cameras is in {dataset}, and a similarity needs two. "
            "Give the cameras of all training views."
        )
    if better := better_conventions(ours, theirs, check=(True, False)):
        # The model was trained with the cameras as they really are, so there is one right reading.
        ours = ours.read_as(better[0].estimate)
        message = f"{estimate.label} was read as {CONVENTIONS[ours.convention]}, because only that fits the dataset."
        findings.append(Finding("camera-convention", "info", message, {"convention": ours.convention}))
    for each in ours, theirs:
        if stays_in_place(each.poses):
            raise InputError(
                f"{each.label}: all paired cameras have the same position, so they do not determine the scale. "
                "Pass --transform with a matrix."
            )
    matrix = align_poses(theirs.poses, ours.poses, with_scale=True)
    if scale_of(matrix) <= 0:
        raise InputError(f"{estimate.label}: no similarity takes {dataset} to these cameras. Check that it is theirs.")
    moved = move_poses(matrix, theirs.poses)
    degrees = float(np.median(rotation_angles(moved[:, :3, :3].transpose(0, 2, 1) @ ours.poses[:, :3, :3])))
    share = spread_of(moved - ours.poses) / spread_of(ours.poses)
    remaining = f"{degrees:.2f}° and {share:.1%} of their spread"
    if degrees > _POOR_ALIGNMENT_DEGREES or share > _POOR_ALIGNMENT_SHARE:
        message = f"After the best similarity, the cameras in {estimate.label} and the dataset differ by {remaining}."
        fix = "Check the cameras with `splatscore poses`. To refine each test camera, pass --fit-poses."
        findings.append(Finding("cameras-disagree", "warning", message, {"degrees": degrees, "share": share}, fix=fix))
    text = (
        f"aligned to {len(ours)} estimated cameras by {pairs.paired_by} "
        f"(scale {scale_of(matrix):.4g}; they still differ by {remaining})"
    )
    return FittedFrame(matrix, Decision("cameras", "flag", text), tuple(findings))


def _views_in_order(estimate: Trajectory, truth: Trajectory, dataset: Dataset, training: Sequence[View]) -> Trajectory:
    """Poses without names may be of the training views, or of all views in one of several orders. The best fit wins."""
    trained = set(training)
    is_training = np.array(
        [view in trained or view.split == "train" for view in in_capture_order(dataset, dataset.views)]
    )
    first, rest = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    orders = [np.arange(len(truth)), first, np.concatenate([first, rest]), np.concatenate([rest, first])]
    if not (candidates := [truth.select(order) for order in orders if len(order) == len(estimate)]):
        raise InputError(
            f"{estimate.label}: its {len(estimate)} poses have no image names, and {dataset} has {len(truth)} views, "
            f"{len(first)} of them for training. Give one pose for each view or for each training view, or cameras "
            "with names, such as a COLMAP model or a transforms.json."
        )
    known = np.isfinite(estimate.poses[:, 0, 0])
    readings = [estimate.read_as(convention).poses[known] for convention in CONVENTIONS if known.any()]
    return min(candidates, key=lambda each: min((misfit(ours, each.poses[known]) for ours in readings), default=0))


def refine_frame(
    model: SplatModel, dataset: Dataset, training: Sequence[tuple[View, Truth]], protocol: Protocol
) -> FittedFrame:
    """Refine the model's world frame on some training views, whose ground truth was prepared under `protocol`."""
    targets = [_target(model, view, _at_training_size(view, truth, dataset), protocol) for view, truth in training]
    if len(targets) < 2:
        raise InputError(
            f"{dataset}: --transform fit needs two training views with images, and there are {len(targets)}. "
            "Add them, or pass --fit-poses to refine each scored camera on its own image."
        )
    fit = _fit_on_any_background(targets)
    if fit.failure:
        raise InputError(
            f"{model.path or 'The model'}: --transform fit failed, because {fit.failure}. It only corrects a few "
            "degrees. For a model in another world frame, pass --transform with the cameras that it was trained on."
        )
    if fit.gain_db < _LEAST_GAIN_DB:
        text = f"unchanged, because a fit on {len(targets)} training views gains only {fit.gain_db:.2f} dB"
        return FittedFrame(model.matrix, Decision("fit", "measured", text))
    # The fit moves the model into the dataset's world, and a world frame points the other way.
    correction = np.asarray(np.linalg.inv(fit.similarity), np.float64)
    degrees = float(rotation_angles(correction[:3, :3] / scale_of(correction)))
    text = (
        f"fitted on {len(targets)} training views (rotation {degrees:.2f}°, scale {scale_of(correction):.4f}; "
        f"their PSNR rose by {fit.gain_db:.2f} dB)"
    )
    return FittedFrame(model.matrix @ correction, Decision("fit", "measured", text))


def drift_in_view(model: SplatModel, view: View, truth: Truth, protocol: Protocol) -> Doubles | None:
    """Find the similarity that lines the view's camera up with the model. Give None if the model has not drifted."""
    fit = _fit_on_any_background([_target(model, view, truth, protocol)])
    return fit.similarity if is_drift(fit.gain_db, fit.shift, fit.pixels) else None


def without_drift(model: SplatModel, view: View, truth: Truth, protocol: Protocol) -> Truth:
    """Return the ground truth with a refined camera if the model has drifted from it, and otherwise unchanged.

    Use it before choosing how to render a model, because a misaligned image always prefers the blurrier choice.
    """
    assert truth.camera
    small = thumbnails(model.frame(view, truth.camera, protocol).colour.clip(0, 1), truth.image)
    # The quick test for motion can miss a drift of some degrees, but the images are then clearly different.
    render, image = unit_vectors(small[..., None])
    if render @ image > _ALIGNED_CORRELATION and not suggests_motion(small):
        return truth
    drift = drift_in_view(model, view, truth, protocol)
    return truth if drift is None else replace(truth, camera=move_camera(truth.camera, drift))


def _target(model: SplatModel, view: View, truth: Truth, protocol: Protocol) -> Target:
    assert truth.camera
    render = partial(model.frame, view, protocol=protocol)
    return Target(truth.camera, render, truth_pyramid(truth.image, truth.valid), BLACK).reduced()


def _fit_on_any_background(targets: Sequence[Target]) -> Fit:
    """The background of the scored views is not decided yet, so each view takes the colour that fits it best."""

    def on_best_background(target: Target, similarity: Doubles) -> Target:
        frame = target.render(move_camera(target.camera, similarity), geometry=False)
        choices = (replace(target, background=colour) for colour in (BLACK, WHITE))
        return min(choices, key=lambda each: each.error(frame))

    first = [on_best_background(target, np.eye(4)) for target in targets]
    fit = fit_cameras(first)
    # A camera that is off sees past the edge of the model, and the image there can favour the wrong colour.
    second = [on_best_background(target, fit.similarity) for target in targets]
    is_same = [each.background for each in first] == [each.background for each in second]
    return fit if is_same else fit_cameras(second)


def _at_training_size(view: View, truth: Truth, dataset: Dataset) -> Truth:
    """Enlarge an image that is smaller than the dataset's others.

    Below the size that it was trained at, a model looks swollen, and the fit would shrink it.
    """
    assert view.camera and truth.camera
    factor = shortfall_in_size(view, dataset)
    if factor < 1.5 or truth.valid is not None:
        return truth
    size = round(truth.camera.width * factor), round(truth.camera.height * factor)
    return replace(truth, image=resize(truth.image, size, "bicubic"), camera=truth.camera.resized(*size))
