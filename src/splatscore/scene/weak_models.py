"""Recognise a model that is too weak to show its world frame. It is scored in the expected frame, with a warning."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from splatscore.model.dataset import Dataset
from splatscore.model.splats import SH_C0, Splats
from splatscore.scene.frame_evidence import FEW_SPLATS, IN_PLACE_AGREEMENT, TOLERANCE, points_show_a_turn
from splatscore.scene.frame_measures import LARGE_MOVES, SMALL_MOVES, TURNS, FrameMeasures
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import USUAL_VIEWS, TrialViews

_CLEAR_AGREEMENT, _CLEAR_NEARNESS = 0.35, 1
"""Even for a few splats, a frame fits clearly better than another if it leads by this much."""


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
    if count < FEW_SPLATS:
        return "The model has very few splats"
    if len(np.unique(measures.sketch.means, axis=0)) < count / 2:
        return "The model's positions are very coarse"
    agreement = measures.agreement(model.matrix)
    is_in_place = agreement > IN_PLACE_AGREEMENT or (is_random and trials.gains_db(model, USUAL_VIEWS).mean() > 3)
    if not is_in_place or points_show_a_turn(measures, nearness, model.matrix):
        return None
    # The agreement of N splats varies by about 1/√N by chance. With random colours, its peak is wide and uneven too.
    chance = max(count**-0.5, TOLERANCE if is_random else 0)
    moves = np.vstack([LARGE_MOVES, TURNS, *([] if is_random else [SMALL_MOVES])])
    others = chain((each.matrix for each in models[1:]), measures.moved(model.matrix, moves))
    is_beaten = any(measures.agreement(matrix) >= agreement + chance for matrix in others)
    return None if is_beaten else "The model fits the images only roughly"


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

    if len(splats) < FEW_SPLATS:
        return False
    values = np.column_stack([splats.sh[:, 0], splats.opacities])
    regions = values[KDTree(splats.means).query(splats.means, FEW_SPLATS)[1]].mean(axis=1)
    # The mean of N random values has only 1/N of their variance.
    return bool((FEW_SPLATS * regions.var(axis=0) < 2 * values.var(axis=0) + 1e-6).all())
