"""Infer antialiasing and dilation, which most model files do not record, by rendering the model in each way."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from splatscore.model.arrays import as_floats
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.metric import psnr_from_mse
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import crop, finish_render
from splatscore.protocol.truth import prepare_truth
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import MOST_VIEWS, TrialViews

Mode = Literal["on", "off"]


class Filter(NamedTuple):
    antialiasing: Mode
    dilation: float


_SMALLER_FILTERS = (Filter("off", 0.05), Filter("off", 0.1), Filter("on", 0.1))
"""What trainers use apart from a dilation of 0.3, in the order of preference where they fit equally."""
_SHARPER_THAN_ANY = Filter("on", 0.05)
"""No trainer uses this. A model that prefers it was not fitted through any filter, so it says nothing of dilation."""
_CLEAR_DB = 0.15
"""The PSNR margin above which one view is enough to decide, and one filter counts as better than another."""
_TRAINING_MARGIN_DB = 0.03
_DILATION_MARGIN_DB = 0.3
_TEST_MARGIN_DB = 0.5
"""Choosing on the scored views can only raise the score, so the gain must be far beyond chance."""
_SAME_MODEL_DB, _RENDERS_MARGIN_DB = 40, 3
_WIDEST_RENDER = 1600


@dataclass(frozen=True)
class InferredFilter:
    antialiasing: Decision
    dilation: Decision | None = None
    """It is given only if it differs from the protocol's."""


def match_saved_render(
    model: SplatModel, view: View, saved: Picture, dataset: Dataset, own: Protocol
) -> InferredFilter | None:
    """Find the mode that reproduces a render that the trainer saved. `own` is the trainer's protocol."""
    if "auto" in (own.truth_background, own.render_background):
        return None
    with contextlib.suppress(InputError):
        camera, target = prepare_truth(view.picture.read(), view.camera, dataset, own).camera, as_floats(saved.read())
        psnr: dict[Mode, float] = {}
        for mode in "off", "on":
            protocol = replace(own, antialiasing=mode)
            render = crop(finish_render(model.frame(view, camera, protocol), protocol), protocol)
            if render.shape != target.shape:
                return None
            psnr[mode] = psnr_from_mse(float(np.square(as_floats(render) - target).mean()))
        best = max(psnr, key=psnr.__getitem__)
        if psnr[best] > max(_SAME_MODEL_DB, min(psnr.values()) + _RENDERS_MARGIN_DB):
            return InferredFilter(Decision(best, "measured", f"{best}, measured against the run's own render"))
    return None


def infer_filter(
    model: SplatModel,
    dataset: Dataset,
    training: TrialViews,
    scored: TrialViews,
    *,
    shrunk_by: float,
    is_dilation_open: bool,
) -> InferredFilter:
    """Choose the filter that fits the photos best. `shrunk_by` is a downscale that the model may not be trained at."""
    trials, kind = (training, "training") if training.views(1) else (scored, "scored")
    usual = trials.protocol.dilation
    if model.splats.are_surfels:
        return InferredFilter(Decision("off", "model", "off, as surfels have a filter of their own"))
    if usual == _SHARPER_THAN_ANY.dilation:
        return InferredFilter(Decision("off", "assumed", f"off, as in the trainers that use a dilation of {usual:g}"))
    if not trials.views(1):
        return InferredFilter(Decision("off", "assumed", "off, assumed (there is no photo to try it on)"))
    enlarged = _enlargement(dataset, trials, shrunk_by)

    def psnr(choice: Filter, count: int) -> float:
        protocol = replace(trials.protocol, antialiasing=choice.antialiasing, dilation=choice.dilation)
        return trials.gain_db(model, count, protocol, enlarged)

    on, off = Filter("on", usual), Filter("off", usual)
    is_clear = trials is training and abs(psnr(on, 1) - psnr(off, 1)) > _CLEAR_DB
    count = len(trials.views(1 if is_clear else MOST_VIEWS))
    gain = psnr(on, count) - psnr(off, count)
    if gain < (_TRAINING_MARGIN_DB if trials is training else _TEST_MARGIN_DB):
        if trials is training or gain < -_TEST_MARGIN_DB:
            return InferredFilter(Decision("off", "measured", f"off, measured on {_views(count, kind)}"))
        text = f"off, assumed (on: {gain:+.2f} dB on {_views(count, kind)}; use --set antialiasing=on)"
        return InferredFilter(Decision("off", "assumed", text))
    # Antialiasing also helps a model that was trained with a smaller dilation, so only now can one be the cause.
    if is_dilation_open:
        margin = _DILATION_MARGIN_DB if trials is training else _TEST_MARGIN_DB
        if smaller := _best_smaller_filter(psnr, on, margin):
            count = len(trials.views(MOST_VIEWS))
            evidence = f"measured on {_views(count, kind)}"
            gain = psnr(smaller, count) - psnr(off, count)
            text = f"{smaller.dilation:g} square pixels, {evidence} ({gain:+.2f} dB over {usual:g})"
            return InferredFilter(
                Decision(smaller.antialiasing, "measured", f"{smaller.antialiasing}, {evidence}"),
                Decision(smaller.dilation, "measured", text),
            )
    return InferredFilter(Decision("on", "measured", f"on, measured on {_views(count, kind)} ({gain:+.2f} dB)"))


def _best_smaller_filter(psnr: Callable[[Filter, int], float], usual: Filter, margin: float) -> Filter | None:
    if max(psnr(choice, 1) for choice in _SMALLER_FILTERS[::2]) < psnr(usual, 1):
        return None
    scores = {choice: psnr(choice, MOST_VIEWS) for choice in _SMALLER_FILTERS}
    without = max(_SMALLER_FILTERS[:2], key=scores.__getitem__)
    best = _SMALLER_FILTERS[2] if scores[_SMALLER_FILTERS[2]] > scores[without] + _CLEAR_DB else without
    is_better = scores[best] > psnr(usual, MOST_VIEWS) + margin
    return best if is_better and scores[best] > psnr(_SHARPER_THAN_ANY, MOST_VIEWS) else None


def _enlargement(dataset: Dataset, trials: TrialViews, shrunk_by: float) -> float:
    """Render at the largest size that the dataset has. Below its training size, any model gains by antialiasing."""
    view, truth = trials.views(1)[0]
    assert view.camera
    longest = max(max(each.camera.width, each.camera.height) for each in dataset.views if each.camera)
    larger = longest / max(view.camera.width, view.camera.height)
    return float(max(1, min(larger * shrunk_by, _WIDEST_RENDER / truth.image.shape[1])))


def _views(count: int, kind: str) -> str:
    return f"{count} {kind} view" if count == 1 else f"{count} {kind} views"
