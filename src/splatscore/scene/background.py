"""Infer the colour behind the render and the ground truth, where no flag, run or preset gives it."""

import math
from collections.abc import Sequence

import numpy as np

from splatscore.formats.arrays import TensorPicture, shape_of
from splatscore.model.arrays import Image, as_floats
from splatscore.model.dataset import View
from splatscore.model.decision import Decision
from splatscore.protocol.axes import BLACK, WHITE, Colour
from splatscore.protocol.resolution import resize
from splatscore.protocol.values import format_value
from splatscore.scene.predictions import Prediction
from splatscore.scene.trial_views import TrialViews

_NEAR_BLACK = 0.1
_MOST_VIEWS_SEARCHED = 6
_CLEAR_RATIO = 4


def infer_background(
    views: Sequence[View], prediction: Prediction, trials: TrialViews | None
) -> tuple[Colour, Decision | None]:
    """Choose black for photos and white behind transparent ground truth, unless the pixels show another colour.

    There is no decision where both sides are opaque, since the colour then shows nowhere.
    """
    first = prediction.saved.get(views[0].name)
    # If the shapes are enough to decide, a tensor need not leave its device.
    if isinstance(first, TensorPicture) and shape_of(first)[2] == shape_of(views[0].picture)[2] == 3:
        return BLACK, None
    view, truth = _view_with_background(views)
    is_opaque = _is_opaque(truth)
    shown = None
    if prediction.model and trials and is_opaque:
        for trial in trials.views(1):
            _, on_black, on_white, _ = trials.fit(prediction.model, *trial)
            if max(on_black, on_white) > _CLEAR_RATIO * min(on_black, on_white):
                shown = BLACK if on_black < on_white else WHITE
        evidence = f"measured on {trials.describe(1)}"
    elif first:
        render = prediction.saved[view.name].read()
        if is_opaque and _is_opaque(render):
            return BLACK, None
        if _is_opaque(render) != is_opaque:
            shown = _shown_behind(truth, render) if is_opaque else _shown_behind(render, truth)
        evidence = f"measured on the {'ground truth' if is_opaque else 'renders'}"
    if shown:
        return shown, Decision(format_value(shown), "measured", f"{format_value(shown)}, {evidence}")
    usual = BLACK if is_opaque else WHITE
    return usual, Decision(format_value(usual), "assumed", f"{format_value(usual)}, assumed")


def _view_with_background(views: Sequence[View]) -> tuple[View, Image]:
    """Find a view and read its image. A close-up may fill the frame, and then it shows no background."""
    for view in views[:: math.ceil(len(views) / _MOST_VIEWS_SEARCHED)]:
        truth = view.picture.read()
        if truth.shape[2] == 3 or not truth[..., 3].all():
            break
    return view, truth


def _is_opaque(image: Image) -> bool:
    """Many programs save a flattened image with an alpha channel that is full everywhere."""
    return image.shape[2] == 3 or bool(as_floats(image[..., 3].min(keepdims=True)).item() >= 1)


def _shown_behind(flattened: Image, transparent: Image) -> Colour | None:
    """Read the colour of one image where the other is transparent, if it is a single colour."""
    clear = resize(transparent[..., 3:], (flattened.shape[1], flattened.shape[0]), "nearest")[..., 0] == 0
    if not clear.any():
        return None
    shown = as_floats(flattened[clear][:, :3])
    typical = np.median(shown, axis=0)
    if typical.max() < _NEAR_BLACK or typical.min() > 1 - _NEAR_BLACK:
        return BLACK if typical.max() < _NEAR_BLACK else WHITE
    red, green, blue = np.round(typical.astype(np.float64), 4).tolist()
    return (red, green, blue) if np.quantile(np.abs(shown - typical), 0.8) < 1 / 255 else None
