"""Deciding what neither the user, the run nor the preset has: backgrounds, antialiasing and a render's lens."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.formats.arrays import TensorPicture, shape_of
from splatscore.model.arrays import Image, as_floats
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import BLACK, WHITE, Colour, Protocol
from splatscore.protocol.pair import finish_render
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import prepare_truth
from splatscore.protocol.values import choices_of
from splatscore.scene.predictions import DrawnModel, Prediction, SavedRenders, frame_of
from splatscore.scene.trials import Trials

_NEARLY = 0.1
_MOST_VIEWS_SEARCHED = 6


def with_backgrounds(
    protocol: Protocol, views: Sequence[View], prediction: Prediction, trials: Trials | None = None
) -> Protocol:
    behind_truth = protocol.truth_background
    if behind_truth == "auto":
        behind_render = protocol.render_background
        behind_truth = (
            _likely_background(views, prediction, trials) if isinstance(behind_render, str) else behind_render
        )
    behind_render = behind_truth if protocol.render_background == "auto" else protocol.render_background
    return replace(protocol, truth_background=behind_truth, render_background=behind_render)


def _likely_background(views: Sequence[View], prediction: Prediction, trials: Trials | None) -> Colour:
    """Black for photos and white behind transparent truth, unless the flattened side plainly shows another."""
    first = prediction.pictures[views[0].name] if isinstance(prediction, SavedRenders) else None
    # Where shapes settle it, a tensor need not leave its device.
    if isinstance(first, TensorPicture) and shape_of(first)[2] == shape_of(views[0].picture)[2] == 3:
        return BLACK
    view, truth = _telling_view(views)
    is_opaque = _is_opaque(truth)
    usual = BLACK if is_opaque else WHITE
    if isinstance(prediction, DrawnModel) and trials and is_opaque:
        return trials.background(prediction)
    if (
        isinstance(prediction, SavedRenders)
        and _is_opaque(render := prediction.pictures[view.name].read()) != is_opaque
    ):
        return (_shown_behind(truth, render) if is_opaque else _shown_behind(render, truth)) or usual
    return usual


def _telling_view(views: Sequence[View]) -> tuple[View, Image]:
    """A view and its truth. A close-up may fill the frame, and then says nothing of what is behind the others."""
    for view in views[:: math.ceil(len(views) / _MOST_VIEWS_SEARCHED)]:
        truth = view.picture.read()
        if truth.shape[2] == 3 or not truth[..., 3].all():
            break
    return view, truth


def _is_opaque(picture: Image) -> bool:
    """Many programs save a flattened picture with an alpha channel that is full everywhere."""
    return picture.shape[2] == 3 or bool(as_floats(picture[..., 3].min(keepdims=True)).item() >= 1)


def _shown_behind(flattened: Image, transparent: Image) -> Colour | None:
    """The colour of one picture where the other is clear, if it is a single colour."""
    clear = resize(transparent[..., 3:], (flattened.shape[1], flattened.shape[0]), "nearest")[..., 0] == 0
    if not clear.any():
        return None
    shown = as_floats(flattened[clear][:, :3])
    typical = np.median(shown, axis=0)
    if typical.max() < _NEARLY or typical.min() > 1 - _NEARLY:
        return BLACK if typical.max() < _NEARLY else WHITE
    red, green, blue = np.round(typical.astype(np.float64), 4).tolist()
    return (red, green, blue) if np.quantile(np.abs(shown - typical), 0.8) < 1 / 255 else None


def with_lens_of_renders(
    protocol: Protocol, dataset: Dataset, views: Sequence[View], renders: SavedRenders
) -> tuple[Protocol, list[Finding]]:
    """A NeRF's renders keep the photos' distortion, and each splat trainer removes it in a way of its own."""
    view = next((view for view in views if view.camera and view.camera.lens), None)
    if view is None or dataset.prepared:
        return protocol, []
    stored, render = (
        view.picture.read(),
        as_floats(finish_render(frame_of(renders.pictures[view.name].read()), protocol)),
    )
    errors: dict[Any, float] = {}
    for rule in dict.fromkeys([protocol.undistort, *choices_of("undistort")]):
        with contextlib.suppress(InputError):
            truth = prepare_truth(stored, view.camera, dataset, replace(protocol, undistort=rule)).image
            if truth.shape == render.shape:
                errors[rule] = float(np.square(as_floats(truth) - render).mean())
    best = min(errors, key=errors.__getitem__, default=protocol.undistort)
    # Where a lens is so mild that the rules all but agree, the protocol's own keeps results comparable.
    if best == protocol.undistort or errors[best] > 0.98 * errors.get(protocol.undistort, np.inf):
        return protocol, []
    how = "keep the photos' distortion" if best == "none" else f"fit the photos as the {best} rule undistorts them"
    message = f"The renders {how}, so they are scored with undistort={best}."
    return replace(protocol, undistort=best), [Finding("render-lens", "info", message, {"undistort": best})]
