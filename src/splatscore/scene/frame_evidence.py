"""Decide in which of several world frames a model fits its dataset.

The renders decide for a trained model. A weak model resembles the photos in no frame, so the positions of its splats
decide: they lie on the dataset's sparse points, or inside the object's outline.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from splatscore.model.arrays import Array, Doubles
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import MOST_VIEWS, TrialViews

_SURE_CORRELATION, _LEAST_CORRELATION = 0.3, 0.1
"""Edge correlation is about 0.4 after 200 steps in the right frame, and mostly below 0.1 in a wrong one."""
_LEAST_GAIN_DB = 3
_CLOSE_CORRELATION, _TIED_CORRELATION = 0.25, 0.02
_ON_POINTS = 0.85
"""The ratio of `_distance_ratios` is 0.2 to 0.8 in the right frame, and 0.9 or more in a wrong one."""
_INSIDE_OUTLINE = 0.97
_MOST_DRIFT = 0.25
"""How far the splats may be from their place, as a share of their distance from the camera."""
_FEATURELESS = 0.3
"""A render with less than this share of the photo's edge strength shows too little to be placed."""
_SAMPLED_SPLATS, _SAMPLED_POINTS = 1000, 50_000


class Match(NamedTuple):
    position: int
    """The position of the best model among those that were given."""
    evidence: str | None
    """What shows this frame. It is None where the model or the photos show too little."""


def match_frame(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> Match | None:
    """Choose among one model's frames, where the first wins a tie. Give None if it is in none of them."""
    # One view rules out the frames that are far off, and all the views decide among the rest.
    first = [trials.edge_correlation(model, 1) for model in models]
    close = [index for index, value in enumerate(first) if value > max(first) - _CLOSE_CORRELATION]
    count = len(trials.views(1 if len(close) == 1 and max(first) >= _SURE_CORRELATION else MOST_VIEWS))
    fits = {index: trials.edge_correlation(models[index], count) for index in close}
    best = next(index for index in close if fits[index] > max(fits.values()) - _TIED_CORRELATION)
    by_renders = Match(best, trials.describe(count))
    if fits[best] >= _SURE_CORRELATION:
        return by_renders
    centres = [_centres(model) for model in models]
    if (ratios := _distance_ratios(centres, dataset)) is not None:
        if min(ratios) < _ON_POINTS:
            return Match(best if ratios[best] < 1.1 * min(ratios) else int(np.argmin(ratios)), "the sparse points")
        # A model that started from random points may not have reached the surfaces yet.
        return by_renders if fits[best] >= 2 * _LEAST_CORRELATION else None
    if all((truth.image == truth.image[0, 0]).all() for _, truth in trials.views(MOST_VIEWS)):
        # Blank images only stand in for photos, where the cameras are all that is needed.
        return Match(0, None)
    strength = trials.edge_strength(models[best])
    # A sharp model that is in the right frame has no reason to correlate weakly.
    least = _LEAST_CORRELATION if strength < 2 * _FEATURELESS else 2 * _LEAST_CORRELATION
    if _fills_outline(centres[0], trials) and (best == 0 or fits[best] < least):
        return Match(0, f"the outline in {trials.describe(count)}")
    if fits[best] >= least or trials.gains_db(models[best], count).mean() >= _LEAST_GAIN_DB:
        return by_renders
    is_featureless = trials.edge_strength(models[0]) < _FEATURELESS
    return Match(0, None) if is_featureless and _is_in_view(models[0], centres[0], trials) else None


def match_drifted_frame(models: Sequence[SplatModel], trials: TrialViews) -> Match | None:
    """Find a frame that fits once the camera is refined. A few degrees of drift hide the right frame's edges."""
    from splatscore.scene.fitted_frames import aligned_to_view

    others = sorted(range(1, len(models)), key=lambda index: -trials.gains_db(models[index], 1)[0])
    for index in 0, *others[:2]:
        moved = aligned_to_view(models[index], *trials.views(1)[0], trials.protocol)
        if not moved or trials.edge_correlation(moved, 1) < 2 * _SURE_CORRELATION:
            continue
        # One view also fits a model of another scale, if the model moves far along the line of sight.
        before, camera = _centres(models[index]), trials.views(1)[0][1].camera
        assert camera
        shift, distance = (
            np.median(np.linalg.norm(before - other, axis=1)) for other in (_centres(moved), camera.position)
        )
        if shift < _MOST_DRIFT * distance:
            return Match(index, f"{trials.describe(1)} with a refined camera")
    return None


def _centres(model: SplatModel) -> Doubles:
    """Give the centres of a sample of the more opaque splats, in the dataset's world."""
    splats = model.splats
    opaque = splats.means[splats.opacities >= np.median(splats.opacities)] if len(splats) else splats.means
    centres = opaque[:: max(1, len(opaque) // _SAMPLED_SPLATS)].astype(np.float64)
    back = np.eye(4) if model.transform is None else np.linalg.inv(model.transform)
    return np.asarray(centres @ back[:3, :3].T + back[:3, 3])


def _distance_ratios(centres: Sequence[Doubles], dataset: Dataset) -> list[float] | None:
    """Divide the splats' distance from the sparse points by the least distance after the model is shifted."""
    from scipy.spatial import KDTree

    points = np.empty((0, 3))
    # The points are not being scored, so a damaged file of them should not stop the scoring.
    with contextlib.suppress(InputError):
        points = dataset.points() if dataset.points else points
    points = points[np.isfinite(points).all(axis=1)][:: max(1, len(points) // _SAMPLED_POINTS)]
    if len(points) < 4 or not len(centres[0]):
        return None
    tree, radius = KDTree(points), np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    shifts = 0.4 * radius * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    distances = [np.median(tree.query(each + shifts[:, None])[0], axis=1) for each in centres]
    return [float(each[0] / max(each[1:].min(), 1e-12)) for each in distances]


def _fills_outline(centres: Doubles, trials: TrialViews) -> bool:
    """Say whether the splats lie inside the object of transparent images, and would not if the model were larger."""
    outlines = [(truth.camera, truth.alpha) for _, truth in trials.views(MOST_VIEWS)]

    def share_inside(points: Doubles) -> float:
        inside = np.ones(len(points), bool)
        for camera, alpha in outlines:
            if camera is None or alpha is None:
                return 0
            pixels, seen = _project(points, camera)
            inside[seen] &= alpha[pixels[:, 1], pixels[:, 0]] > 0
            inside &= seen
        return float(inside.mean())

    if not len(centres) or share_inside(centres) < _INSIDE_OUTLINE:
        return False
    return share_inside(1.5 * centres - 0.5 * np.median(centres, axis=0)) < 0.9


def _is_in_view(model: SplatModel, centres: Doubles, trials: TrialViews) -> bool:
    """Say whether the cameras look at the model. A model that is far away or tiny also renders as featureless."""
    for view, truth in trials.views(MOST_VIEWS):
        assert truth.camera
        pixels = _project(centres, truth.camera)[0]
        if len(pixels) and pixels.std(axis=0).max() > 0.1 * min(truth.image.shape[:2]):
            return True
        if (alpha := model.frame(view, truth.camera, trials.protocol).alpha) is not None and alpha.mean() > 0.5:
            return True
    return False


def _project(points: Doubles, camera: Camera) -> tuple[Array, Array]:
    """Give the (x, y) pixels of the points that the camera sees, and the mask of those points."""
    local = points @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]
    pixels = local[:, :2] / np.maximum(local[:, 2:], 1e-9) * (camera.fx, camera.fy) + (camera.cx, camera.cy)
    seen = (local[:, 2] > 0) & ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    return pixels[seen].astype(int), seen
