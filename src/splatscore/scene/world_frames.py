"""Finding the frame that a model lives in, where its trainer moved the world before training."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.datasets.transforms import applied_transform
from splatscore.formats.files import read_json
from splatscore.formats.runs import frames
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset, Run
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.finding import Finding
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.trials import MOST_VIEWS, Trials

Candidate = tuple[str, Doubles | None]
"""Whose frame it is, and the transform into it. The dataset's own needs none."""

_DATASET: Candidate = "dataset", None
_NAMES = ("auto", "none", "gsplat", "nerfstudio")
_SURE_FIT_DB = 6
"""A trained model beats a flat picture by 10 dB or more. One in the wrong frame does not beat it at all."""
_LEAST_FIT_DB = 1.5


@dataclass(frozen=True)
class Placed:
    model: DrawnModel
    details: dict[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()


def place_model(model: DrawnModel, dataset: Dataset, run: Run | None, asked: Any, trials: Trials) -> Placed:
    """`asked` is the user's transform: a matrix, a file, or one of the names."""
    if dataset.views[0].camera is None:
        return Placed(model)
    name = asked.lower() if isinstance(asked, str) and asked.lower() in _NAMES else "auto" if asked is None else None
    if name is None:
        return _best_of(_given(asked, dataset), model, trials)
    if name == "auto" and (run is None or (run.world_frame == "dataset" and not _is_as_trained(model, dataset, run))):
        return _search(model, dataset, trials)
    whose = run.world_frame if run and name == "auto" else name
    if whose in {"dataset", "none"}:
        return Placed(model)
    if whose == "nerfstudio" and run and run.transform is not None:
        return _best_of(_saved_by_nerfstudio(run.transform, dataset), model, trials)
    if not (candidates := [candidate for candidate in _usual_frames(dataset) if candidate[0] == whose]):
        raise InputError(
            f"{model.path or 'The model'}: it is in the frame that {whose} derives from the cameras and the sparse "
            f"points, and {dataset} has too few. Give the dataset that it was trained on, or pass --transform FILE."
        )
    # A converted copy that lies in a run may have been moved back.
    return _best_of([*candidates, _DATASET] if name == "auto" else candidates, model, trials)


def _is_as_trained(model: DrawnModel, dataset: Dataset, run: Run) -> bool:
    """A converted model, or another file of cameras for the same photos, may be in another frame."""
    same_cameras = dataset.prepared or (
        dataset.path and run.dataset and dataset.path.resolve() == run.dataset.resolve()
    )
    own_files = {path.resolve() for path in run.checkpoints.values()}
    return bool(same_cameras and model.path and model.path.resolve() in own_files)


def _search(model: DrawnModel, dataset: Dataset, trials: Trials) -> Placed:
    """A bare model is taken to be in the dataset's frame, unless another plainly fits better."""
    normalises = model.splats.trainer in {"gsplat", "splatfacto"}
    if not trials.views(1):
        message = "Its trainer usually moves the world, and there is no training photo to check the frame on."
        doubt = Finding("world-frame-unchecked", "warning", message, fix="Pass --transform.")
        return Placed(model, findings=(doubt,) if normalises else ())
    if trials.fit(model, 1) >= _SURE_FIT_DB:
        return Placed(model)
    candidates = [_DATASET, *_usual_frames(dataset)]
    if model.splats.may_be_upside_down:
        turn = frames.HALF_TURNS[1]
        turnable = [(whose, np.eye(4) if frame is None else frame) for whose, frame in candidates if whose != "gsplat"]
        candidates += [(f"{whose}, in SPZ's axes", turn @ frame) for whose, frame in turnable]
    return _best_of(candidates, model, trials)


def _best_of(candidates: list[Candidate], model: DrawnModel, trials: Trials) -> Placed:
    """The first candidate stands unless the training views speak against it."""
    models = [model if transform is None else replace(model, transform=transform) for _, transform in candidates]
    best, findings, evidence = 0, [], {}
    if len(models) > 1 and not trials.views(1):
        message = f"There is no training photo on which to choose among {len(models)} frames, so the likeliest is used."
        findings.append(Finding("world-frame-unchecked", "warning", message, fix="Add some, or pass --transform."))
    elif len(models) > 1:
        # One view weeds out the hopeless frames, and all of them decide among the rest.
        first = [trials.fit(each, 1) for each in models]
        close = [index for index, fit in enumerate(first) if fit > max(first) - _SURE_FIT_DB / 2]
        fits = {index: trials.fit(models[index], MOST_VIEWS if len(close) > 1 else 1) for index in close}
        winner = max(fits, key=fits.__getitem__)
        evidence = {"candidates": len(models), "fit_db": fits[winner]}
        if fits[winner] < _LEAST_FIT_DB:
            message = "In no known frame does the model resemble the training photos."
            fix = "Check that this is its dataset, or pass --transform."
            findings.append(Finding("world-frame-unknown", "warning", message, evidence, fix=fix))
        elif fits[winner] > fits.get(0, -np.inf) + 0.1:
            best = winner
    whose, transform = candidates[best]
    if transform is None:
        return Placed(model, findings=tuple(findings))
    scale = frames.scale_of(transform)
    message = f"The cameras were moved into the model's frame ({whose}, scale {scale:.4g})."
    details = {"world_frame": {"name": whose, "matrix": transform, "scale": scale}}
    return Placed(models[best], details, (Finding("world-frame", "info", message, evidence), *findings))


def _given(asked: Any, dataset: Dataset) -> list[Candidate]:
    if not isinstance(asked, str | os.PathLike):
        return [("given", frames.as_transform(asked, "The transform"))]
    if not (path := Path(asked)).is_file():
        raise unknown_name("transform", str(asked), [*_NAMES, "a file with a 4×4 matrix"])
    transform = frames.read_transform(path)
    is_nerfstudios = path.suffix.lower() == ".json" and "transform" in read_json(path)
    return _saved_by_nerfstudio(transform, dataset) if is_nerfstudios else [("given", transform)]


def _importers_step(dataset: Dataset) -> Doubles:
    """From the world as COLMAP reconstructed it to that of the dataset's transforms.json."""
    if dataset.kind != "nerfstudio" or not dataset.path:
        return np.eye(4)
    matrix, scale = applied_transform(dataset.path)
    return np.asarray(np.diag([scale, scale, scale, 1]) @ matrix)


def _saved_by_nerfstudio(transform: Doubles, dataset: Dataset) -> list[Candidate]:
    """What it saves starts from COLMAP's world, except in early versions."""
    step = _importers_step(dataset)
    if np.allclose(step, np.eye(4)):
        return [_DATASET if np.allclose(transform, np.eye(4)) else ("nerfstudio", transform)]
    return [("nerfstudio", transform @ np.linalg.inv(step)), ("nerfstudio", transform)]


def _usual_frames(dataset: Dataset) -> list[Candidate]:
    # Cameras that all stand in one place, or whose up directions cancel, give no frame.
    with np.errstate(all="ignore"):
        return [(whose, transform) for whose, transform in _derived_frames(dataset) if np.isfinite(transform).all()]


def _derived_frames(dataset: Dataset) -> Iterator[tuple[str, Doubles]]:
    cameras = {view.picture: view.camera for view in dataset.views}.values()
    poses = np.linalg.inv(np.array([camera.world_to_camera for camera in cameras if camera]))
    back = np.asarray(np.linalg.inv(_importers_step(dataset)), np.float64)
    if dataset.points and len(poses) > 1 and len(points := dataset.points()) > 3:
        points = points @ back[:3, :3].T + back[:3, 3]
        yield from (("gsplat", frame @ back) for frame in frames.gsplat_frames(back @ poses, points))
    if dataset.kind == "colmap":
        for turn in frames.COLMAP_TO_NERFSTUDIO:
            yield "nerfstudio", frames.nerfstudio_frame(turn @ poses) @ turn
        yield "transforms.json", frames.COLMAP_TO_NERFSTUDIO[0]
    elif not np.allclose(back, np.eye(4)):
        yield "COLMAP", back
    yield "nerfstudio", frames.nerfstudio_frame(poses)
    yield "OpenSplat", frames.opensplat_frame(poses)
