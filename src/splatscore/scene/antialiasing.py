"""Infer antialiasing and dilation, which most model files do not record, by rendering the model in each way."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from splatscore.model.arrays import Doubles, Image, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.metric import psnr_from_mse
from splatscore.protocol.axes import Protocol
from splatscore.protocol.pair import crop, finish_render
from splatscore.protocol.truth import prepare_truth
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import USUAL_VIEWS, TrialViews
from splatscore.scene.views import shortfall_in_size

Mode = Literal["on", "off"]
MODES: tuple[Mode, ...] = ("off", "on")
DILATIONS_WITH_3D_FILTER = (0.0, 0.1, 0.3)
"""GOF and RaDe-GS use the first by default, and Mip-Splatting the second. Other antialiased rasterisers use 0.3."""


class Filter(NamedTuple):
    antialiasing: Mode
    dilation: float


_PLAIN_FILTERS = (Filter("off", 0.05), Filter("off", 0.1))
_MIP_FILTER = Filter("on", 0.1)
"""These three are what trainers use apart from a dilation of 0.3."""
_NO_FILTER = Filter("off", 0.0)
"""GOF and RaDe-GS use this, and a PLY into which their 3D filter was fused does not show that they wrote it."""
_SHARPER_THAN_ANY = Filter("on", 0.05)
"""No trainer uses this. A model that prefers it was not fitted through any filter, so it says nothing of dilation."""
_SMALLER_FILTER_WEIGHTS = (-0.4, 0.8)
"""A smaller dilation is tried only for a blend weight in this range. 0 is antialiasing on, and 1 is off."""
_EXACT_WEIGHT, _EXCESSIVE_WEIGHT = 0.1, 2
"""The blend weight is the share of the antialiased render in the mix of the two modes that fits the images best.

It is within 0.1 of 1 for a model that was trained with antialiasing, and often over 2 for a noisy model.
"""
_MOST_DILATION_WEIGHT = 1.5
"""A model whose best blend lies this far beyond another dilation was not trained with that dilation."""
_TIE_DB, _CLEAR_DB = 0.1, 0.15
"""Filters whose PSNR differs by less than the first fit equally well, and by more than the second do not."""
_CONSISTENT_DB = 0.03
"""A gain this small still counts if every training view shows it."""
_MOST_PAIRED_VIEWS, _LEAST_T = 12, 2.2
"""A paired t-test of 12 views passes this t by chance once in 40 times."""
_LEAST_PAIRED_GAIN, _MOST_PAIRED_GAIN = 5e-4, 0.008
"""At its training size, antialiasing lowers the error of a blurry model that was trained with it by such a share."""
_DILATION_MARGIN_DB = 0.3
_DECISIVE_DB = 0.5
"""One training view is enough above this gain. The scored views need it too, as choosing on them raises the score."""
_BEYOND_DRIFT_DB = 2
_POOR_FIT_DB = 8
"""A model that beats a flat image by less than this may have drifted, which would hide its filter."""
SAME_MODEL_DB, _RENDERS_MARGIN_DB = 40, 3
_WIDEST_RENDER = 1600


def match_saved_render(
    model: SplatModel, view: View, saved: Picture, dataset: Dataset, own: Protocol, axis: str, values: Sequence[Any]
) -> dict[str, Decision] | None:
    """Find the value of an axis that reproduces a render that the trainer saved. `own` is the trainer's protocol."""
    if "auto" in (own.truth_background, own.render_background):
        return None
    with contextlib.suppress(InputError):
        camera, target = prepare_truth(view.picture.read(), view.camera, dataset, own).camera, saved.read()
        renders = {value: render_as_saved(model, view, camera, replace(own, **{axis: value})) for value in values}
        psnr = {value: psnr_between(render, target) for value, render in renders.items()}
        *_, second, best = sorted(psnr, key=psnr.__getitem__)
        if psnr[best] > max(SAME_MODEL_DB, psnr[second] + _RENDERS_MARGIN_DB):
            words = f"{best:g} square pixels" if axis == "dilation" else best
            return {axis: Decision(best, "measured", f"{words}, measured against the run's own render")}
    return None


def render_as_saved(model: SplatModel, view: View, camera: Camera | None, own: Protocol) -> Image:
    return crop(finish_render(model.frame(view, camera, own), own), own)


def psnr_between(a: Image, b: Image) -> float:
    """Give 0 for images of different shapes."""
    return psnr_from_mse(float(np.square(as_floats(a) - as_floats(b)).mean())) if a.shape == b.shape else 0


def infer_filter(
    model: SplatModel,
    dataset: Dataset,
    training: TrialViews,
    scored: TrialViews,
    *,
    shrunk_by: float,
    may_be_trained_size: bool,
    is_dilation_open: bool,
) -> dict[str, Decision]:
    """Choose the filter that fits the images best, and give a decision for each axis that this sets.

    `shrunk_by` is a downscale at which the model may not have been trained.
    """
    trials = training if training.views(1) else scored
    usual = trials.protocol.dilation
    if model.splats.are_surfels:
        return {"antialiasing": Decision("off", "model", "off, as surfels have a filter of their own")}
    if usual == _SHARPER_THAN_ANY.dilation:
        return {"antialiasing": Decision("off", "assumed", f"off, as in the trainers that use a dilation of {usual:g}")}
    if not trials.views(1):
        return {"antialiasing": Decision("off", "assumed", "off, assumed (there is no photo to try it on)")}
    enlarged, on_training = _enlargement(dataset, trials, shrunk_by), trials is training

    def psnr(choice: Filter, count: int) -> Doubles:
        return trials.gains_db(model, count, replace(trials.protocol, **choice._asdict()), enlarged)

    def may_have_smaller_filter() -> bool:
        """This rules out most models with the two renders that are already made."""
        on, off = replace(trials.protocol, antialiasing="on"), replace(trials.protocol, antialiasing="off")
        low, high = _SMALLER_FILTER_WEIGHTS
        return low < trials.blend_weight(model, on, off, enlarged) < high

    def gains_of_antialiasing() -> Doubles:
        first = psnr(Filter("on", usual), 1) - psnr(Filter("off", usual), 1)
        is_enough = first[0] < -_CLEAR_DB or (on_training and first[0] > _DECISIVE_DB)
        return first if is_enough else psnr(Filter("on", usual), USUAL_VIEWS) - psnr(Filter("off", usual), USUAL_VIEWS)

    def favour_it(gains: Doubles) -> bool:
        if on_training:
            return bool(gains.mean() > _CLEAR_DB or gains.min() > _CONSISTENT_DB)
        return bool(gains.mean() > _DECISIVE_DB)

    is_poor = psnr(Filter("off", usual), 1)[0] < _POOR_FIT_DB
    if is_poor:
        trials.remove_drift(model)
    gains = gains_of_antialiasing()
    # A photo that is out of line with the model prefers the blurrier filter, whatever the model was trained with.
    if not is_poor and favour_it(gains) and gains.mean() < _BEYOND_DRIFT_DB and trials.remove_drift(model):
        gains = gains_of_antialiasing()
    best = Filter("on" if favour_it(gains) else "off", usual)
    margin = _DILATION_MARGIN_DB if on_training else _DECISIVE_DB
    smaller = _best_smaller_filter(psnr, best, margin) if is_dilation_open and may_have_smaller_filter() else None
    if smaller and not _thinner_splats_fit_better(model, trials, psnr(smaller, USUAL_VIEWS), enlarged):
        evidence = f"measured on {trials.describe(len(trials.views(USUAL_VIEWS)))}"
        return {
            "antialiasing": Decision(smaller.antialiasing, "measured", f"{smaller.antialiasing}, {evidence}"),
            "dilation": Decision(smaller.dilation, "measured", f"{smaller.dilation:g} square pixels, {evidence}"),
        }
    gain, evidence = float(gains.mean()), trials.describe(len(gains))
    if gain > 0 and _is_damaged(model, trials, gains, enlarged):
        return {"antialiasing": Decision("off", "assumed", "off, assumed")}
    if best.antialiasing == "on":
        return {"antialiasing": Decision("on", "measured", f"on, measured on {evidence} ({gain:+.2f} dB)")}
    if gain < -(_CONSISTENT_DB if on_training else _CLEAR_DB):
        return {"antialiasing": Decision("off", "measured", f"off, measured on {evidence}")}
    may_be_blurry = on_training and may_be_trained_size
    if may_be_blurry and (count := _views_that_favour_it(model, trials, is_shrunk=shrunk_by > 1)):
        return {"antialiasing": Decision("on", "assumed", f"on, assumed from a small gain on {trials.describe(count)}")}
    return {"antialiasing": Decision("off", "assumed", "off, assumed")}


def infer_dilation(model: SplatModel, training: TrialViews, scored: TrialViews) -> dict[str, Decision]:
    """Choose the dilation of a model with a 3D filter. The trainer's default stays unless another is clearly better.

    The trials are at the scored size, because a render that is made larger and then shrunk favours a larger dilation.
    """
    trials = training if training.views(1) else scored
    usual = trials.protocol.dilation
    assumed = {"dilation": Decision(usual, "assumed", f"{usual:g} square pixels, assumed")}
    protocols = {dilation: replace(trials.protocol, dilation=dilation) for dilation in DILATIONS_WITH_3D_FILTER}

    def gain(dilation: float, count: int = USUAL_VIEWS) -> float:
        return float((trials.gains_db(model, count, protocols[dilation]) - trials.gains_db(model, count)).mean())

    if not trials.views(1) or max(gain(dilation, 1) for dilation in protocols) < _TIE_DB:
        return assumed
    trials.remove_drift(model)
    best = max(protocols, key=gain)
    weight = trials.blend_weight(model, trials.protocol, protocols[best], 1)
    # A noisy or pruned model gains a little from a larger dilation, and a swollen one wants less than no dilation.
    margin = _CLEAR_DB if best < usual and abs(weight - 1) < _EXACT_WEIGHT else _DECISIVE_DB
    if gain(best) < margin or weight > _MOST_DILATION_WEIGHT:
        return assumed
    evidence = f"measured on {trials.describe(len(trials.views(USUAL_VIEWS)))} ({gain(best):+.2f} dB)"
    return {"dilation": Decision(best, "measured", f"{best:g} square pixels, {evidence}")}


def _is_damaged(model: SplatModel, trials: TrialViews, gains: Doubles, enlarged: float) -> bool:
    """Say whether a model gains from antialiasing only because that makes its splats fainter.

    Noisy positions, larger scales and higher opacities all have that effect. A model that was trained with
    antialiasing needs exactly that filter, so a stronger one or any other way of thinning its splats fits worse.
    """
    on = replace(trials.protocol, antialiasing="on")
    weight = trials.blend_weight(model, trials.protocol, on, enlarged)
    if abs(weight - 1) < _EXACT_WEIGHT:
        return False
    # A very large weight suggests damage, so antialiasing must then beat the thinner splats by a clear margin.
    margin = _CLEAR_DB if weight > _EXCESSIVE_WEIGHT and gains.mean() > _CLEAR_DB else 0
    fits_db = trials.gains_db(model, len(gains), on, enlarged)
    return _thinner_splats_fit_better(model, trials, fits_db - margin, enlarged)


def _thinner_splats_fit_better(model: SplatModel, trials: TrialViews, fits_db: Doubles, enlarged: float) -> bool:
    """Say whether lower opacities or smaller scales under the plain filter beat a filter that fits this well."""
    splats = model.splats
    thinner = replace(splats, opacities=splats.opacities * 0.8), replace(splats, scales=splats.scales * 0.9)
    others = (trials.gains_db(replace(model, splats=each), len(fits_db), None, enlarged) for each in thinner)
    return any(other.mean() > fits_db.mean() for other in others)


def _views_that_favour_it(model: SplatModel, trials: TrialViews, *, is_shrunk: bool) -> int:
    """Test a blurry model for a small, steady gain at the scored size. Give the number of views, or 0 if there is none.

    The test is on the absolute error, which trainers minimise, and PSNR must agree with it.
    """
    on = replace(trials.protocol, antialiasing="on")

    def gains(count: int, enlarged: float = 1) -> Doubles:
        pairs = [
            [trials.fit(model, *view, each, enlarged) for each in (trials.protocol, on)] for view in trials.views(count)
        ]
        return np.array([1 - with_it.absolute / without.absolute for without, with_it in pairs])

    if len(first := gains(USUAL_VIEWS)) < USUAL_VIEWS or first.max() <= 0:
        return 0
    count = len(scored := gains(_MOST_PAIRED_VIEWS))
    if scored.mean() < max(_LEAST_T * scored.std(ddof=1) / math.sqrt(count), _LEAST_PAIRED_GAIN):
        return 0
    # A plain model gains too if it was trained at a larger size. It then gains more, or it loses at that size.
    if is_shrunk and (scored.mean() > _MOST_PAIRED_GAIN or gains(count, 2).mean() < -_LEAST_PAIRED_GAIN):
        return 0
    return count if np.median(trials.gains_db(model, count, on) - trials.gains_db(model, count)) > 0 else 0


def _best_smaller_filter(psnr: Callable[[Filter, int], Doubles], usual: Filter, margin: float) -> Filter | None:
    """Find a smaller dilation that beats `usual`, which is the better of the two modes at the usual dilation."""
    if psnr(usual._replace(dilation=_MIP_FILTER.dilation), 1)[0] < psnr(usual, 1)[0] + _CLEAR_DB:
        return None

    def mean(choice: Filter, count: int = USUAL_VIEWS) -> float:
        return float(psnr(choice, count).mean())

    leads = {_SHARPER_THAN_ANY: _CONSISTENT_DB, _PLAIN_FILTERS[0]: _CONSISTENT_DB, usual: margin}
    if all(mean(_NO_FILTER, n) > mean(rival, n) + lead for n in (1, USUAL_VIEWS) for rival, lead in leads.items()):
        return _NO_FILTER
    if mean(_SHARPER_THAN_ANY, 1) > _TIE_DB + max(mean(choice, 1) for choice in (_MIP_FILTER, _PLAIN_FILTERS[0])):
        return None
    plain = max(_PLAIN_FILTERS, key=mean)
    best, tolerance = (_MIP_FILTER, 0.0) if mean(_MIP_FILTER) > mean(plain) + _CLEAR_DB else (plain, _TIE_DB)
    return best if mean(best) > mean(_SHARPER_THAN_ANY) - tolerance and mean(best) > mean(usual) + margin else None


def _enlargement(dataset: Dataset, trials: TrialViews, shrunk_by: float) -> float:
    """Render at the largest size that the dataset has. Below its training size, any model gains by antialiasing."""
    view, truth = trials.views(1)[0]
    return float(max(1, min(shortfall_in_size(view, dataset) * shrunk_by, _WIDEST_RENDER / truth.image.shape[1])))
