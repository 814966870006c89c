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
from splatscore.scene.frame_measures import LARGE_MOVES, MEASURED_VIEWS, SMALL_MOVES, TURNS, FrameMeasures, Measure
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import USUAL_VIEWS, TrialViews

_SURE_CORRELATION = 0.8
"""The edges of a trained model correlate with the image's by more than this. After a turn of 15° they reach 0.7."""
_EXACT_CORRELATION = 0.95
"""This leaves room only for a small drift, which the diagnosis reports, so no camera needs to be refined."""
_ALIGNED_CORRELATION, _EXPECTED_CORRELATION = 0.6, 0.3
"""These are enough for a render from a refined camera, and for a frame that the model's own run gives."""
TOLERANCE = 0.04
"""A small move may raise the agreement by this much, because a weak model has a wide and uneven peak."""
IN_PLACE_AGREEMENT = 0.25
"""A model that agrees this well stands roughly where the object does."""
_CLEAR_GAIN_DB = 0.5
_NEARNESS_TOLERANCE = 0.1
"""A move of a third of the small size may bring the splats this share nearer to the sparse points."""
_MOST_DRIFT_DEGREES, _MOST_DRIFT_SHARE = 10, 0.07
"""A camera that has drifted has turned and moved by less than this. The share is of the scene's depth."""
FEW_SPLATS = 30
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
    is_sure = (
        (is_expected and correlation >= _EXPECTED_CORRELATION)
        or (best == 0 and correlation >= _EXACT_CORRELATION)
        or (correlation >= _SURE_CORRELATION and not trials.shows_motion(models[best]))
    )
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
    is_sure = trials.edge_correlation(models[best]) >= _SURE_CORRELATION
    if is_sure and best == 0:
        return Match(best, views)
    nearness = measures.nearness_to_points(dataset)
    agrees = is_sure or (
        len(measures.sketch) >= FEW_SPLATS
        and _is_peak(measures, measures.agreement, matrices[best])
        and (best == 0 or _is_highest_peak(measures, matrices[best]))
        and not points_show_a_turn(measures, nearness, matrices[best])
    )
    if agrees and best == 0:
        return Match(best, views)
    # A weak model can have a peak by chance, so the other measures may overrule it.
    candidates = dict.fromkeys([0, *close]) if agrees else range(len(models))
    if nearness and (peaks := [index for index in candidates if _is_peak(measures, nearness, matrices[index])]):
        best = max(peaks, key=lambda index: nearness(matrices[index]))
        has_drifted = measures.rises(nearness, matrices[best], SMALL_MOVES / 3, _NEARNESS_TOLERANCE)
        return Match(best, "the sparse points", has_drifted)
    sharpest = int(np.argmax([measures.edge_agreement(matrix) for matrix in matrices]))
    if agrees and sharpest != 0:
        return Match(best, views)
    # There are many other frames, so chance favours one of them more often than it favours the first.
    is_sharp = _is_peak_of_edges(measures, matrices[sharpest], deviations=3 if sharpest else 2)
    if is_sharp and not points_show_a_turn(measures, nearness, matrices[sharpest]):
        return Match(sharpest, views)
    # The first frame has the better edges. It stays if it lies on the same wide peak as the other frame.
    if agrees and not measures.rises(measures.agreement, matrices[0], LARGE_MOVES, 0):
        return Match(0, views)
    return Match(best, views if agrees else None)


def _likeliest(models: Sequence[SplatModel], measures: FrameMeasures, trials: TrialViews, count: int) -> list[int]:
    """List the positions of the frames that agree about equally well with `count` views, the best first."""
    agreements = [measures.agreement(model.matrix, count) for model in models]
    close = [index for index, value in enumerate(agreements) if value > max(agreements) - TOLERANCE]
    if len(close) > 1:
        # Frames that lie near each other differ only in a render at full size.
        close.sort(key=lambda index: -round(trials.gains_db(models[index], min(count, USUAL_VIEWS)).mean(), 1))
    return close


def _is_peak(measures: FrameMeasures, measure: Measure, matrix: Doubles) -> bool:
    """Say whether every large move lowers the measure, and no small move clearly raises it."""
    tests = (LARGE_MOVES, 0), (SMALL_MOVES, TOLERANCE)
    return not any(measures.rises(measure, matrix, moves, by) for moves, by in tests)


def _is_highest_peak(measures: FrameMeasures, matrix: Doubles) -> bool:
    """Say whether a peak of the agreement is too high to be one of those that chance gives to many frames."""
    return measures.agreement(matrix) > IN_PLACE_AGREEMENT and not measures.rises(measures.agreement, matrix, TURNS, 0)


def points_show_a_turn(measures: FrameMeasures, nearness: Measure | None, matrix: Doubles) -> bool:
    return bool(nearness and measures.rises(nearness, matrix, TURNS, 2 * _NEARNESS_TOLERANCE))


def _is_peak_of_edges(measures: FrameMeasures, matrix: Doubles, deviations: float) -> bool:
    """Say whether every move lowers the agreement of the edges, and by more than chance would."""
    here, around = measures.edge_agreement(matrix), [*map(measures.edge_agreement, measures.moved(matrix, LARGE_MOVES))]
    stands_out = here > max(*around, np.mean(around) + deviations * np.std(around))
    return bool(stands_out) and not measures.rises(measures.edge_agreement, matrix, SMALL_MOVES, 0)


def _gains_by_fine_move(model: SplatModel, measures: FrameMeasures, trials: TrialViews) -> bool:
    """Say whether a move of a few degrees both fits the sketch better and clearly raises PSNR.

    If the splats are only too large, such a move does just one of the two.
    """
    matrices = measures.moved(model.matrix, np.vstack([SMALL_MOVES / 3, SMALL_MOVES / 6]))
    moved = replace(model, transform=max(matrices, key=measures.agreement))
    if measures.agreement(moved.matrix) < measures.agreement(model.matrix) + TOLERANCE / 8:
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
