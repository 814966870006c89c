"""Find the world frame that a model is in. Some trainers move and scale the scene before training."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.compute.reuse import reused
from splatscore.formats.runs.detect import TRAINERS, trainer_of_model
from splatscore.formats.runs.frames import HALF_TURNS, as_transform, read_transform
from splatscore.model.dataset import Dataset, View
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.run import DATASET_FRAME, Run, WorldFrame
from splatscore.model.similarity import scale_of
from splatscore.results.details import Details
from splatscore.scene.frame_evidence import Match, match_frame, match_quickly
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import TrialViews
from splatscore.scene.weak_models import why_no_frame_shows

_MOVERS = {trainer.name: trainer for trainer in TRAINERS if trainer.moves_world}
_FITTED_VIEWS = 8
_NAMES = ("auto", "none", "fit", *_MOVERS)


@dataclass(frozen=True)
class Placement:
    """A model with the transform that takes the dataset's cameras into its frame."""

    model: SplatModel
    decision: Decision | None = None
    details: Details = field(default_factory=Details)
    findings: tuple[Finding, ...] = ()


def place_model(
    model: SplatModel, dataset: Dataset, run: Run | None, asked: Any, trials: TrialViews, training: Sequence[View]
) -> Placement:
    """`asked` is the value of `--transform`: a name, a matrix, a file of one, or a method's estimated cameras."""
    if dataset.views[0].camera is None:
        return Placement(model)
    name = asked.lower() if isinstance(asked, str) and asked.lower() in _NAMES else "auto" if asked is None else None
    if name == "auto":
        return _find_frame(model, dataset, run, trials)
    if name == "none":
        return _placed(model, DATASET_FRAME, "flag")
    if name in _MOVERS:
        is_runs = bool(run and run.model.frames and trainer_of_model(run.trainer) is _MOVERS[name])
        frames = _finite(run.model.frames if run and run.model.frames and is_runs else _MOVERS[name].frames, dataset)
        frames = [frame for frame in frames if frame.name in {name, DATASET_FRAME.name}]
        return _best_given(frames or _refuse(model, dataset), model, dataset, trials)
    from splatscore.scene.fitted_frames import frame_from_cameras, holds_cameras, refine_frame

    if name == "fit":
        has_images = any(view.has_image for view in training)
        start = _find_frame(model, dataset, run, trials, allows_drift=True)
        fitted = refine_frame(start.model, dataset, trials.views(_FITTED_VIEWS) if has_images else [], trials.protocol)
    elif holds_cameras(asked):
        fitted = frame_from_cameras(asked, dataset, training)
    else:
        return _best_given(_given_frames(asked, dataset), model, dataset, trials)
    placed = _placed(model, WorldFrame(name or "cameras", fitted.matrix), fitted.decision.source)
    return replace(placed, decision=fitted.decision, findings=fitted.findings)


def _find_frame(
    model: SplatModel, dataset: Dataset, run: Run | None, trials: TrialViews, *, allows_drift: bool = False
) -> Placement:
    expected, is_runs, has_own_cameras = [DATASET_FRAME], False, False
    if run and run.model.frames:
        expected = _distinct(_finite(run.model.frames, dataset) or _refuse(model, dataset))
        # A converted copy that lies in the run may have been moved back.
        is_runs = run.is_own_checkpoint(model.path)
        has_own_cameras = is_runs and _are_own_cameras(dataset, run)
        if is_runs and len(expected) == 1 and (has_own_cameras or not trials.views(1)):
            return _placed(model, expected[0], "run")
    is_moved = len(expected) > 1 or trainer_of_model(model.splats.trainer) in _MOVERS.values()
    if not (len(model.splats) and trials.views(1)):
        return _unchecked(model, expected[0]) if is_moved else _placed(model, expected[0], "assumed")
    frames = expected
    match = match_quickly(_models_in(frames, model), trials, is_expected=has_own_cameras)
    if not match:
        frames = _distinct([*expected, *_known_frames(model, dataset)])
        match = _match(_models_in(frames, model), dataset, trials)
    frame = frames[match.position]
    is_guess = match.position >= len(expected) and not np.isclose(scale_of(_matrix(frame)), 1)
    if match.has_drifted and match.evidence and is_guess and not allows_drift:
        # A trainer computes such a frame from its options and its cameras, and a small change in those moves it.
        as_it_is = f" To score it in the default frame, pass --transform {frame.name}." if frame.name in _MOVERS else ""
        raise InputError(
            f"{model.path or 'The model'}: it is near the world frame that {frame.name} gives {dataset} by default, "
            f"but not in it. Give its run, or pass --transform fit to refine that frame on training views.{as_it_is}"
        )
    if is_runs and match.evidence and len(expected) == 1 and match.position == 0:
        return _placed(model, frame, "run")
    if match.evidence:
        return _placed(model, frame, "measured", match.evidence)
    if is_moved and not is_runs:
        raise _no_frame_fits(model, dataset)
    return _assumed(model, frames, dataset, trials)


def is_in_its_frame(model: SplatModel, dataset: Dataset, trials: TrialViews) -> bool:
    """Test a frame that a run or the user gave, in the same way as the frame of a bare model."""
    if not (len(model.splats) and trials.views(1)):
        return False
    frames = _distinct([WorldFrame("given", model.transform), *_known_frames(model, dataset)])
    models = _models_in(frames, replace(model, transform=None))
    match = _match(models, dataset, trials)
    return match.position == 0 if match.evidence else bool(why_no_frame_shows(models, dataset, trials))


def _known_frames(model: SplatModel, dataset: Dataset) -> list[WorldFrame]:
    frames = [DATASET_FRAME, *(frame for trainer in TRAINERS for frame in _finite(trainer.frames, dataset))]
    if model.splats.may_be_upside_down:
        frames += [WorldFrame(f"{frame.name}, in SPZ's axes", HALF_TURNS[1] @ _matrix(frame)) for frame in frames]
    return frames


def _are_own_cameras(dataset: Dataset, run: Run) -> bool:
    """Another camera file for the same images may be in another frame."""
    if dataset.prepared or (dataset.path and run.dataset and dataset.path.resolve() == run.dataset.resolve()):
        return True
    saved = run.images.test_cameras() if run.images.test_cameras else {}
    pairs = [(view.camera, saved.get(view.name)) for view in dataset.views if view.split in {None, "test"}]
    poses = [(ours.world_to_camera, theirs.world_to_camera) for ours, theirs in pairs if ours and theirs]
    return len(poses) > 1 and all(np.allclose(ours, theirs, atol=1e-4) for ours, theirs in poses)


def _best_given(frames: Sequence[WorldFrame], model: SplatModel, dataset: Dataset, trials: TrialViews) -> Placement:
    """Choose among the frames that the value of --transform may mean."""
    if len(frames := _distinct(frames)) == 1:
        return _placed(model, frames[0], "flag")
    if not (len(model.splats) and trials.views(1)):
        return _unchecked(model, frames[0])
    match = _match(_models_in(frames, model), dataset, trials)
    if match.evidence:
        return _placed(model, frames[match.position], "measured", match.evidence)
    return _assumed(model, frames, dataset, trials)


def _distinct(frames: Iterable[WorldFrame]) -> list[WorldFrame]:
    distinct: list[WorldFrame] = []
    for frame in frames:
        if not any(np.allclose(_matrix(frame), _matrix(other)) for other in distinct):
            distinct.append(frame)
    return distinct


def _models_in(frames: Sequence[WorldFrame], model: SplatModel) -> list[SplatModel]:
    return [model if frame.matrix is None else replace(model, transform=frame.matrix) for frame in frames]


def _match(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> Match:
    """An audit opens one scene under many presets, and they share the answer."""
    key = models[0].splats, dataset.path, trials.views(1)[0][0].name, *(model.matrix.tobytes() for model in models)
    return match_quickly(models, trials, is_expected=False) or reused(key, lambda: match_frame(models, dataset, trials))


def _unchecked(model: SplatModel, frame: WorldFrame) -> Placement:
    """Without any image there is no score either, but the model can still be rendered."""
    message = "There is no image on which to check the model's world frame, so the likeliest is used."
    finding = Finding("world-frame-unchecked", "warning", message, fix="Add some, or pass --transform.")
    return replace(_placed(model, frame, "assumed"), findings=(finding,))


def _assumed(model: SplatModel, frames: Sequence[WorldFrame], dataset: Dataset, trials: TrialViews) -> Placement:
    """Keep the first frame if nothing could show one. Otherwise the model is in none of the frames."""
    if not (reason := why_no_frame_shows(_models_in(frames, model), dataset, trials)):
        raise _no_frame_fits(model, dataset)
    message = f"{reason}, so the world frame cannot be checked."
    fix = "If its trainer moved the world, pass --transform."
    finding = Finding("world-frame-unknown", "warning", message, fix=fix)
    return replace(_placed(model, frames[0], "assumed"), findings=(finding,))


def _no_frame_fits(model: SplatModel, dataset: Dataset) -> InputError:
    return InputError(
        f"{model.path or 'The model'}: it does not fit the cameras of {dataset} in any known world frame, so it is in "
        "another frame or of another scene. Give its run or the dataset that it was trained on, or pass --transform "
        "with its own cameras or a matrix. To score it as it stands, pass --transform none."
    )


def _placed(model: SplatModel, frame: WorldFrame, source: DecisionSource, views: str = "") -> Placement:
    evidence = {"flag": "from --transform", "run": "from the run", "measured": f"measured on {views}"}.get(
        source, "assumed"
    )
    if frame.matrix is None:
        return Placement(model, Decision(frame.name, source, f"the dataset's own, {evidence}"))
    scale = scale_of(frame.matrix)
    return Placement(
        replace(model, transform=frame.matrix),
        Decision(frame.name, source, f"{frame.name} (scale {scale:.4g}), {evidence}"),
        {"world_frame": {"name": frame.name, "matrix": frame.matrix.tolist(), "scale": scale}},
    )


def _given_frames(asked: Any, dataset: Dataset) -> list[WorldFrame]:
    if not isinstance(asked, str | os.PathLike):
        return [WorldFrame("given", as_transform(asked, "The transform"))]
    if not (path := Path(asked)).is_file():
        raise unknown_name("transform", str(asked), [*_NAMES, "a file with a 4×4 matrix or with cameras"])
    given = WorldFrame("given", read_transform(path))
    return [frame for trainer in TRAINERS for frame in trainer.frames_in_file(path, dataset)] or [given]


def _finite(frames_of: Callable[[Dataset], list[WorldFrame]], dataset: Dataset) -> list[WorldFrame]:
    # Cameras that all stand in one place, or whose up directions cancel, give no frame.
    with np.errstate(all="ignore"):
        return [frame for frame in frames_of(dataset) if np.isfinite(_matrix(frame)).all()]


def _matrix(frame: WorldFrame) -> Any:
    return np.eye(4) if frame.matrix is None else frame.matrix


def _refuse(model: SplatModel, dataset: Dataset) -> list[WorldFrame]:
    raise InputError(
        f"{model.path or 'The model'}: its trainer derives its world frame from the cameras and the sparse points, "
        f"and {dataset} has too few. Give the dataset that it was trained on, or pass --transform FILE."
    )
