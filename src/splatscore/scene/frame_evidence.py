"""Decide in which of several world frames a model fits its dataset.

One render that lines up with its image is enough for a well-trained model. For any other model, the right frame is a
peak: the model agrees with the dataset better there than after it is turned, shifted or scaled.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset
from splatscore.model.similarity import rotation_angles, scale_of
from splatscore.model.splats import SH_C0, Splats
from splatscore.scene.frame_measures import LARGE_MOVES, MEASURED_VIEWS, SMALL_MOVES, FrameMeasures, Measure
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import USUAL_VIEWS, TrialViews

_SURE_CORRELATION = 0.8
"""The edges of a trained model correlate with the image's by more than this. After a turn of 15° they reach 0.7."""
_ALIGNED_CORRELATION, _EXPECTED_CORRELATION = 0.6, 0.3
"""These are enough for a render from a refined camera, and for a frame that the model's own run gives."""
_TOLERANCE = 0.04
"""A small move may raise the agreement by this much, because a weak model has a wide and uneven peak."""
_IN_PLACE_AGREEMENT = 0.25
"""A model that agrees this well stands roughly where the object does."""
_CLEAR_GAIN_DB, _CLEAR_AGREEMENT, _CLEAR_NEARNESS = 0.5, 0.35, 1
"""A frame fits clearly better than another if it leads by this much."""
_NEARNESS_TOLERANCE = 0.1
"""A move of a third of the small size may bring the splats this share nearer to the sparse points."""
_MOST_DRIFT_DEGREES, _MOST_DRIFT_SHARE = 10, 0.07
"""A camera that has drifted has turned and moved by less than this. The share is of the scene's depth."""
_FEW_SPLATS = 30
"""Fewer splats than this agree with the images by chance in some frame."""


class Match(NamedTuple):
    position: int
    """The position of the best frame among those that were given."""
    evidence: str | None = None
    """What shows that the model is in this frame. It is None if nothing does."""
    has_drifted: bool = False
    """The model fits clearly better after a move of a few degrees."""


def match_quickly(models: Sequence[SplatModel], trials: TrialViews, *, is_expected: bool) -> Match | None:
    """Find the frame from one render. A frame that the run leads us to expect needs less evidence."""
    best = _likeliest(models, FrameMeasures(models[0].splats, trials), trials, 1)[0] if len(models) > 1 else 0
    correlation = trials.edge_correlation(models[best])
    if is_expected:
        is_sure = correlation >= _EXPECTED_CORRELATION
    else:
        is_sure = correlation >= _SURE_CORRELATION and not trials.shows_motion(models[best])
    return Match(best, trials.describe(1)) if is_sure else None


def match_frame(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> Match:
    """Choose among one model's frames. The first is the expected one, and it wins a tie."""
    measures = FrameMeasures(models[0].splats, trials)
    match = _find_peak(models, measures, dataset, trials)
    best = match.position
    if match.evidence and best and not match.has_drifted:
        match = match._replace(has_drifted=_gains_by_fine_move(models[best], measures, trials))
    if match.evidence and not trials.shows_motion(models[best]):
        return match
    for index in [best] if match.evidence else dict.fromkeys([0, best]):
        if (is_small := _is_drift_small(models[index], measures, trials)) is not None:
            return Match(index, f"{trials.describe(1)} with a refined camera" if is_small else None, has_drifted=True)
    return match


def _find_peak(models: Sequence[SplatModel], measures: FrameMeasures, dataset: Dataset, trials: TrialViews) -> Match:
    """Look for a peak of the agreement, then of the nearness to the sparse points, and then of the edges."""
    matrices, views = [model.matrix for model in models], trials.describe(len(trials.views(MEASURED_VIEWS)))
    close = _likeliest(models, measures, trials, MEASURED_VIEWS)
    best = close[0]
    agrees = trials.edge_correlation(models[best]) >= _SURE_CORRELATION or (
        len(measures.sketch) >= _FEW_SPLATS and _is_peak(measures, measures.agreement, matrices[best])
    )
    if agrees and best == 0:
        return Match(best, views)
    # A weak model can have a peak by chance, so the other measures may overrule it.
    if nearness := measures.nearness_to_points(dataset):
        candidates = dict.fromkeys([0, *close]) if agrees else range(len(models))
        if peaks := [index for index in candidates if _is_peak(measures, nearness, matrices[index])]:
            best = max(peaks, key=lambda index: nearness(matrices[index]))
            has_drifted = measures.rises(nearness, matrices[best], SMALL_MOVES / 3, _NEARNESS_TOLERANCE)
            return Match(best, "the sparse points", has_drifted)
    edges = [measures.edge_agreement(matrix) for matrix in matrices]
    sharpest = int(np.argmax(edges))
    if agrees and sharpest != 0:
        return Match(best, views)
    if _is_peak_of_edges(measures, matrices[sharpest]):
        return Match(sharpest, views)
    # The expected frame has the better edges. It stays if it lies on the same wide peak as the other frame.
    if agrees and not measures.rises(measures.agreement, matrices[0], LARGE_MOVES, 0):
        return Match(0, views)
    return Match(best, views if agrees else None)


def _likeliest(models: Sequence[SplatModel], measures: FrameMeasures, trials: TrialViews, count: int) -> list[int]:
    """List the positions of the frames that agree about equally well with `count` views, the best first."""
    agreements = [measures.agreement(model.matrix, count) for model in models]
    close = [index for index, value in enumerate(agreements) if value > max(agreements) - _TOLERANCE]
    if len(close) > 1:
        # Frames that lie near each other differ only in a render at full size.
        close.sort(key=lambda index: -round(trials.gains_db(models[index], min(count, USUAL_VIEWS)).mean(), 1))
    return close


def _is_peak(measures: FrameMeasures, measure: Measure, matrix: Doubles) -> bool:
    """Say whether every large move lowers the measure, and no small move clearly raises it."""
    tests = (LARGE_MOVES, 0), (SMALL_MOVES, _TOLERANCE)
    return not any(measures.rises(measure, matrix, moves, by) for moves, by in tests)


def _is_peak_of_edges(measures: FrameMeasures, matrix: Doubles) -> bool:
    """Say whether every move lowers the agreement of the edges, and by more than chance would."""
    here, around = measures.edge_agreement(matrix), [*map(measures.edge_agreement, measures.moved(matrix, LARGE_MOVES))]
    stands_out = here > max(*around, np.mean(around) + 2 * np.std(around))
    return bool(stands_out) and not measures.rises(measures.edge_agreement, matrix, SMALL_MOVES, 0)


def _gains_by_fine_move(model: SplatModel, measures: FrameMeasures, trials: TrialViews) -> bool:
    """Say whether a move of a few degrees suits the sketch and clearly raises PSNR. A swollen model does only one."""
    matrices = measures.moved(model.matrix, np.vstack([SMALL_MOVES / 3, SMALL_MOVES / 6]))
    moved = replace(model, transform=max(matrices, key=measures.agreement))
    if measures.agreement(moved.matrix) < measures.agreement(model.matrix) + _TOLERANCE / 8:
        return False
    return bool((trials.gains_db(moved, USUAL_VIEWS) - trials.gains_db(model, USUAL_VIEWS)).mean() > _CLEAR_GAIN_DB)


def _is_drift_small(model: SplatModel, measures: FrameMeasures, trials: TrialViews) -> bool | None:
    """Refine one camera, and say whether it moved only a little. Give None if that does not line the render up."""
    from splatscore.scene.fitted_frames import drift_in_view

    view, truth = trials.views(1)[0]
    if (drift := drift_in_view(model, view, truth, trials.protocol)) is None:
        return None
    aligned = replace(model, transform=model.matrix @ np.linalg.inv(drift))
    if not truth.camera or trials.edge_correlation(aligned) < _ALIGNED_CORRELATION:
        return None
    before, after = measures.centres_in_dataset(model.matrix), measures.centres_in_dataset(aligned.matrix)
    shift, distance = (np.median(np.linalg.norm(before - other, axis=1)) for other in (after, truth.camera.position))
    degrees = rotation_angles(drift[:3, :3] / scale_of(drift))
    return bool(degrees < _MOST_DRIFT_DEGREES and shift < (_MOST_DRIFT_SHARE + np.radians(degrees)) * distance)


def why_no_frame_shows(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> str | None:
    """Say why nothing could show the frame of a model that has no peak, so that the first frame may be assumed.

    Give None if the model should have had a peak, or if another frame fits it clearly better.
    """
    model = models[0]
    if all((truth.image == truth.image[0, 0]).all() for _, truth in trials.views(USUAL_VIEWS)):
        return "The images are blank"
    if model.splats.opacities.max() < 1 / 255:
        return "The model is invisible"
    measures = FrameMeasures(model.splats, trials)
    is_random, count = _is_random(measures.sketch), len(measures.sketch)
    if is_random and _is_fog(model, measures.sketch, trials):
        return "The model seems untrained"
    nearness = measures.nearness_to_points(dataset)
    measure, lead = (nearness, _CLEAR_NEARNESS) if nearness else (measures.agreement, _CLEAR_AGREEMENT)
    if max(measure(each.matrix) for each in models) > measure(model.matrix) + lead:
        return None
    if count < _FEW_SPLATS:
        return "The model has very few splats"
    if len(np.unique(measures.sketch.means, axis=0)) < count / 2:
        return "The model's positions are very coarse"
    # The agreement of N splats varies by about 1/√N by chance.
    chance = max(count**-0.5, _TOLERANCE if is_random else 0)
    moves = LARGE_MOVES if is_random else np.vstack([LARGE_MOVES, SMALL_MOVES])
    is_in_place = measures.agreement(model.matrix) > _IN_PLACE_AGREEMENT or (
        is_random and trials.gains_db(model, USUAL_VIEWS).mean() > 3
    )
    if is_in_place and not measures.rises(measures.agreement, model.matrix, moves, chance):
        return "The model fits the images only roughly"
    return None


def _is_fog(model: SplatModel, sample: Splats, trials: TrialViews) -> bool:
    """Say whether each pixel blends so many splats that their colours average out."""
    view, camera, _ = trials.thumbnails(1)[0]
    frame = model.frame(view, camera, trials.protocol)
    if frame.alpha is None or (covered := frame.alpha > 0.1).mean() < 0.1:
        return False
    shown, colours = frame.colour[covered] / frame.alpha[covered][:, None], SH_C0 * sample.sh[:, 0]
    return bool(shown.var(axis=0).sum() < 0.1 * colours.var(axis=0).sum() + 1e-6)


def _is_random(splats: Splats) -> bool:
    """Say whether no region has a colour or an opacity of its own, which training soon gives it."""
    from scipy.spatial import KDTree

    if len(splats) < _FEW_SPLATS:
        return False
    values = np.column_stack([splats.sh[:, 0], splats.opacities])
    regions = values[KDTree(splats.means).query(splats.means, _FEW_SPLATS)[1]].mean(axis=1)
    # The mean of N random values has only 1/N of their variance.
    return bool((_FEW_SPLATS * regions.var(axis=0) < 2 * values.var(axis=0) + 1e-6).all())
