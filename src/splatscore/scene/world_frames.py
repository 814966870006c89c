"""Find the world frame that a model is in. Some trainers move and scale the scene before training."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.runs.detect import TRAINERS, trainer_of_model
from splatscore.formats.runs.frames import HALF_TURNS, as_transform, read_transform
from splatscore.model.dataset import Dataset, View
from splatscore.model.decision import Decision, DecisionSource
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.model.run import DATASET_FRAME, Run, WorldFrame
from splatscore.model.similarity import scale_of
from splatscore.results.details import Details
from splatscore.scene.frame_evidence import Match, match_drifted_frame, match_frame
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import TrialViews

_MOVERS = {trainer.name: trainer for trainer in TRAINERS if trainer.moves_world}
_NAMES = ("auto", "none", "fit", *_MOVERS)
_SURE_GAIN_DB = 6
"""A trained model beats a flat image by 10 dB or more. A model in the wrong frame does not beat it at all."""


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
        return _best_of(frames or _refuse(model, dataset), model, dataset, trials, "flag")
    from splatscore.scene.fitted_frames import frame_from_cameras, holds_cameras, refine_frame

    if name == "fit":
        fitted = refine_frame(_find_frame(model, dataset, run, trials).model, dataset, training, trials.protocol)
    elif holds_cameras(asked):
        fitted = frame_from_cameras(asked, dataset, training)
    else:
        return _best_of(_given_frames(asked, dataset), model, dataset, trials, "flag")
    placed = _placed(model, WorldFrame(name or "cameras", fitted.matrix), fitted.decision.source)
    return replace(placed, decision=fitted.decision, findings=fitted.findings)


def _find_frame(model: SplatModel, dataset: Dataset, run: Run | None, trials: TrialViews) -> Placement:
    if run and run.model.frames:
        frames = _finite(run.model.frames, dataset) or _refuse(model, dataset)
        # A converted copy that lies in the run may have been moved back.
        if len(frames) > 1 or not run.is_own_checkpoint(model.path):
            return _best_of([*frames, DATASET_FRAME], model, dataset, trials, "run")
        placed = _placed(model, frames[0], "run")
        is_unchecked = not _are_own_cameras(dataset, run) and trials.views(1)
        if is_unchecked and not _match([placed.model], dataset, trials):
            raise _no_frame_fits(model, dataset)
        return placed
    if run and run.is_own_checkpoint(model.path) and _are_own_cameras(dataset, run):
        return _placed(model, DATASET_FRAME, "run")
    if not trials.views(1) and trainer_of_model(model.splats.trainer) not in _MOVERS.values():
        return _placed(model, DATASET_FRAME, "assumed")
    if trials.views(1) and trials.gains_db(model, 1)[0] >= _SURE_GAIN_DB:
        return _placed(model, DATASET_FRAME, "measured", trials.describe(1))
    frames = [DATASET_FRAME, *(frame for trainer in TRAINERS for frame in _finite(trainer.frames, dataset))]
    if model.splats.may_be_upside_down:
        frames += [WorldFrame(f"{frame.name}, in SPZ's axes", HALF_TURNS[1] @ _matrix(frame)) for frame in frames]
    return _best_of(frames, model, dataset, trials, "assumed")


def _are_own_cameras(dataset: Dataset, run: Run) -> bool:
    """Another camera file for the same photos may be in another frame."""
    return dataset.prepared or bool(dataset.path and run.dataset and dataset.path.resolve() == run.dataset.resolve())


def _best_of(
    frames: Iterable[WorldFrame], model: SplatModel, dataset: Dataset, trials: TrialViews, source: DecisionSource
) -> Placement:
    """Choose the frame in which the model fits best. The first wins a tie, and `source` is its source."""
    distinct: list[WorldFrame] = []
    for frame in frames:
        if not any(np.allclose(_matrix(frame), _matrix(other)) for other in distinct):
            distinct.append(frame)
    if len(distinct) == 1:
        return _placed(model, distinct[0], source)
    if not trials.views(1):
        # Without any photo there is no score either, but the model can still be rendered.
        message = f"There is no photo to choose among {len(distinct)} frames, so the likeliest is used."
        finding = Finding("world-frame-unchecked", "warning", message, fix="Add some, or pass --transform.")
        return replace(_placed(model, distinct[0], "assumed"), findings=(finding,))
    models = [model if frame.matrix is None else replace(model, transform=frame.matrix) for frame in distinct]
    match = _match(models, dataset, trials)
    if match and match.evidence:
        return _placed(model, distinct[match.position], "measured", match.evidence)
    if match is None or source != "assumed" or trainer_of_model(model.splats.trainer) in _MOVERS.values():
        raise _no_frame_fits(model, dataset)
    message = "The renders or the photos show too little detail to confirm the model's world frame."
    finding = Finding(
        "world-frame-unknown", "warning", message, fix="If its trainer moved the world, pass --transform."
    )
    return replace(_placed(model, distinct[0], "assumed"), findings=(finding,))


def _match(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> Match | None:
    return match_frame(models, dataset, trials) or match_drifted_frame(models, trials)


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
