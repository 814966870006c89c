"""Decide in which of several world frames a model fits its dataset.

One render that lines up with its image is enough for a well-trained model. For any other model, the right frame is a
peak: the model agrees with the dataset better there than after it is turned, shifted or scaled.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from splatscore.devices.base import HOST
from splatscore.model.arrays import Array, Doubles
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.similarity import rotation_angles, rotations_from_quaternions, scale_of
from splatscore.model.splats import SH_C0, Splats
from splatscore.protocol.axes import Protocol
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import USUAL_VIEWS, TrialViews

_SURE_CORRELATION = 0.8
"""The edges of a trained model correlate with the image's by more than this. After a turn of 15° they reach 0.7."""
_ALIGNED_CORRELATION, _EXPECTED_CORRELATION = 0.6, 0.3
"""These are enough for a render from a refined camera, and for a frame that the model's own run gives."""
_PEAK_VIEWS = 6
_AXES = np.vstack([np.eye(7), -np.eye(7)])
_DIAGONALS = np.pad(np.array(list(product((1, -1), repeat=3))) / np.sqrt(3), ((0, 0), (0, 4)))
"""The directions of the moves: three rotations, three shifts and a scale, and rotations about the diagonals."""
_SMALL_MOVES, _LARGE_MOVES = 0.25 * _AXES, 0.5 * np.vstack([_AXES, _DIAGONALS])
"""A small move takes a typical splat a quarter of the model's radius away, as a turn of 14° does."""
_TOLERANCE = 0.04
"""A small move may raise the agreement by this much, because a weak model has a wide and uneven peak."""
_CLEAR_GAIN_DB = 0.5
_NEARNESS_TOLERANCE = 0.1
"""A move of a third of that size may bring the splats this share nearer to the sparse points."""
_MOST_DRIFT_DEGREES, _MOST_DRIFT_SHARE = 10, 0.07
"""A camera that has drifted has turned and moved by less than this. The share is of the scene's depth."""
_SKETCH_SPLATS, _SKETCH_OPACITY, _SKETCH_SCALE = 5000, 0.15, 0.03
_PLAIN = Protocol(antialiasing="off")
_REGION_SPLATS = 30
_SAMPLED_CENTRES, _SAMPLED_POINTS = 1000, 50_000


class Match(NamedTuple):
    position: int
    """The position of the best frame among those that were given."""
    evidence: str | None = None
    """What shows that the model is in this frame. It is None if nothing does."""
    has_drifted: bool = False
    """The model fits clearly better after a move of a few degrees."""


def match_quickly(models: Sequence[SplatModel], trials: TrialViews, *, is_expected: bool) -> Match | None:
    """Find the frame from one render. A frame that the run leads us to expect needs less evidence."""
    best = _likeliest(models, _Sketch(models[0].splats, trials), trials, 1)[0] if len(models) > 1 else 0
    correlation = trials.edge_correlation(models[best])
    if is_expected:
        is_sure = correlation >= _EXPECTED_CORRELATION
    else:
        is_sure = correlation >= _SURE_CORRELATION and not trials.shows_motion(models[best])
    return Match(best, trials.describe(1)) if is_sure else None


def match_frame(models: Sequence[SplatModel], dataset: Dataset, trials: TrialViews) -> Match:
    """Choose among one model's frames, where the first wins a tie."""
    sketch = _Sketch(models[0].splats, trials)
    close = _likeliest(models, sketch, trials, _PEAK_VIEWS)
    best, evidence, has_drifted = close[0], None, False
    if trials.edge_correlation(models[best]) >= _SURE_CORRELATION or sketch.is_peak(sketch.agreement, models[best]):
        evidence = trials.describe(len(trials.views(_PEAK_VIEWS)))
    # The points place a weak model more exactly than the images do.
    if (best or not evidence) and (nearness := _nearness_to_points(sketch.centres, dataset)):
        candidates = close if evidence else range(len(models))
        if peaks := [index for index in candidates if sketch.is_peak(nearness, models[index])]:
            best, evidence = max(peaks, key=lambda index: nearness(models[index].matrix)), "the sparse points"
            has_drifted = sketch.rises(nearness, models[best], _SMALL_MOVES / 3, _NEARNESS_TOLERANCE)
    if evidence and best and not has_drifted:
        has_drifted = _gains_by_fine_move(models[best], sketch, trials)
    match = Match(best, evidence, has_drifted)
    if evidence and not trials.shows_motion(models[best]):
        return match
    for index in [best] if evidence else dict.fromkeys([0, best]):
        if (is_small := _is_drift_small(models[index], sketch.centres, trials)) is not None:
            return Match(index, f"{trials.describe(1)} with a refined camera" if is_small else None, has_drifted=True)
    return match


def _gains_by_fine_move(model: SplatModel, sketch: "_Sketch", trials: TrialViews) -> bool:
    """Say whether a move of a few degrees suits the sketch and clearly raises PSNR. A swollen model does only one."""
    matrices = [sketch.move(step) @ model.matrix for step in np.vstack([_SMALL_MOVES / 3, _SMALL_MOVES / 6])]
    moved = replace(model, transform=max(matrices, key=sketch.agreement))
    if sketch.agreement(moved.matrix) < sketch.agreement(model.matrix) + _TOLERANCE / 8:
        return False
    return bool((trials.gains_db(moved, USUAL_VIEWS) - trials.gains_db(model, USUAL_VIEWS)).mean() > _CLEAR_GAIN_DB)


def _likeliest(models: Sequence[SplatModel], sketch: "_Sketch", trials: TrialViews, count: int) -> list[int]:
    """List the positions of the frames that agree about equally well with `count` views, the best first."""
    agreements = [sketch.agreement(model.matrix, count) for model in models]
    close = [index for index, value in enumerate(agreements) if value > max(agreements) - _TOLERANCE]
    if len(close) > 1:
        # Frames that lie near each other differ only in a render at full size.
        close.sort(key=lambda index: -round(trials.gains_db(models[index], min(count, USUAL_VIEWS)).mean(), 1))
    return close


def shows_no_frame(model: SplatModel, trials: TrialViews) -> bool:
    """Say whether nothing could show a frame: the images are blank, or the model is invisible or untrained."""
    are_blank = all((truth.image == truth.image[0, 0]).all() for _, truth in trials.views(USUAL_VIEWS))
    if are_blank or model.splats.opacities.max() < 1 / 255:
        return True
    sketch, (view, camera, _) = _Sketch(model.splats, trials), trials.thumbnails(1)[0]
    frame = model.frame(view, camera, trials.protocol)
    if frame.alpha is None or (covered := frame.alpha > 0.1).mean() < 0.1 or not _is_random(sketch.model.splats):
        return False
    # In a fog, each pixel blends so many splats that their colours average out.
    shown, colours = frame.colour[covered] / frame.alpha[covered][:, None], SH_C0 * sketch.model.splats.sh[:, 0]
    if shown.var(axis=0).sum() < 0.1 * colours.var(axis=0).sum() + 1e-6:
        return True
    # Any other random model must at least stand where the object does, with no better place nearby.
    is_in_place = sketch.agreement(model.matrix) > 0.25 or trials.gains_db(model, USUAL_VIEWS).mean() > 3
    return bool(is_in_place) and not sketch.rises(sketch.agreement, model, _LARGE_MOVES, _TOLERANCE)


def _is_random(splats: Splats) -> bool:
    """Say whether no region has a colour or an opacity of its own, which training soon gives it."""
    from scipy.spatial import KDTree

    if len(splats) < _REGION_SPLATS:
        return False
    values = np.column_stack([splats.sh[:, 0], splats.opacities])
    regions = values[KDTree(splats.means).query(splats.means, _REGION_SPLATS)[1]].mean(axis=1)
    # The mean of N random values has only 1/N of their variance.
    return bool((_REGION_SPLATS * regions.var(axis=0) < 2 * values.var(axis=0) + 1e-6).all())


class _Sketch:
    """A sample of a model's splats, made small and faint, which is fast to render as a thumbnail.

    Swollen or scattered splats hide a model's shape. In a sketch they do not.
    """

    def __init__(self, splats: Splats, trials: TrialViews) -> None:
        sample = slice(None, None, max(1, -(-len(splats) // _SKETCH_SPLATS)))
        parts = {name: getattr(splats, name)[sample].copy() for name in ("means", "scales", "quats", "opacities", "sh")}
        opaque = parts["means"][parts["opacities"] >= np.median(parts["opacities"])].astype(np.float64)
        self.centres = opaque[:: max(1, len(opaque) // _SAMPLED_CENTRES)]
        self._middle = np.median(self.centres, axis=0)
        self._radius = float(np.median(np.linalg.norm(self.centres - self._middle, axis=1)))
        width = float(np.median(np.sort(parts["scales"])[:, -2]))
        parts["scales"] *= min(1, _SKETCH_SCALE * self._radius / max(width, 1e-30)) or 1
        parts["opacities"] *= _SKETCH_OPACITY / max(float(np.quantile(parts["opacities"], 0.9)), 1e-6)
        parts["opacities"].clip(0, 1, out=parts["opacities"])
        self.model, self._trials = SplatModel(Splats(**parts), HOST), trials

    def agreement(self, matrix: Doubles, count: int = _PEAK_VIEWS) -> float:
        """Correlate the sketch with the images: its colours where it covers them, and its outline with their alpha."""
        model, colours, outlines = replace(self.model, transform=matrix), [], []
        for view, camera, image in self._trials.thumbnails(count):
            frame = model.frame(view, camera, _PLAIN)
            assert frame.alpha is not None
            colour, alpha, true_alpha = frame.colour, frame.alpha[..., None], image[..., 3:]
            weights = np.minimum(alpha / (alpha.mean() + 1e-6), 1) * true_alpha
            ours, theirs = colour / np.maximum(alpha, 1e-3), image[..., :3] / np.maximum(true_alpha, 1e-3)
            colours.append(_correlation(ours.clip(0, 1), theirs, weights))
            if true_alpha.min() < 0.5:
                outlines.append(_correlation(alpha, true_alpha, np.ones_like(alpha)))
        # Colours that are reversed show the frame just as well.
        return float(np.mean([abs(np.mean(colours)), *([np.mean(outlines)] if outlines else [])]))

    def is_peak(self, agreement: Callable[[Doubles], float], model: SplatModel) -> bool:
        """Say whether every large move lowers the agreement, and no small move clearly raises it."""
        tests = (_LARGE_MOVES, 0), (_SMALL_MOVES, _TOLERANCE)
        return not any(self.rises(agreement, model, moves, by) for moves, by in tests)

    def rises(self, agreement: Callable[[Doubles], float], model: SplatModel, steps: Doubles, by: float) -> bool:
        """Say whether any of the moves raises the agreement by this much."""
        least = agreement(model.matrix) + by
        return any(agreement(self.move(step) @ model.matrix) >= least for step in steps)

    def move(self, step: Doubles) -> Doubles:
        """Make a similarity about the model's middle from a rotation vector, a shift in radii and a log scale."""
        move = np.eye(4)
        move[:3, :3] = rotations_from_quaternions(np.array([1, *step[:3] / 2])) * np.exp(step[6])
        move[:3, 3] = self._middle - move[:3, :3] @ self._middle + self._radius * step[3:6]
        return move


def _correlation(a: Array, b: Array, weights: Array) -> float:
    shares = weights / (weights.sum() + 1e-9)
    a, b = (image - (shares * image).sum(axis=(0, 1)) for image in (a, b))
    return float((shares * a * b).sum() / np.sqrt((shares * a * a).sum() * (shares * b * b).sum() + 1e-10))


def _nearness_to_points(centres: Doubles, dataset: Dataset) -> Callable[[Doubles], float] | None:
    """Give a function that measures how near the splats lie to the sparse points, from which most trainers start."""
    points = np.empty((0, 3))
    # The points are not being scored, so a damaged file of them should not stop the scoring.
    with contextlib.suppress(InputError):
        points = dataset.points() if dataset.points else points
    points = points[np.isfinite(points).all(axis=1)][:: max(1, len(points) // _SAMPLED_POINTS)]
    if len(points) < 4:
        return None
    from scipy.spatial import KDTree

    tree, radius = KDTree(points), np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    return lambda matrix: -float(np.log(tree.query(_in_dataset(centres, matrix))[0] + radius / 20 + 1e-30).mean())


def _is_drift_small(model: SplatModel, centres: Doubles, trials: TrialViews) -> bool | None:
    """Refine one camera, and say whether it moved only a little. Give None if that does not line the render up."""
    from splatscore.scene.fitted_frames import drift_in_view

    view, truth = trials.views(1)[0]
    if (drift := drift_in_view(model, view, truth, trials.protocol)) is None:
        return None
    aligned = replace(model, transform=model.matrix @ np.linalg.inv(drift))
    if not truth.camera or trials.edge_correlation(aligned) < _ALIGNED_CORRELATION:
        return None
    before, after = _in_dataset(centres, model.matrix), _in_dataset(centres, aligned.matrix)
    shift, distance = (np.median(np.linalg.norm(before - other, axis=1)) for other in (after, truth.camera.position))
    degrees = rotation_angles(drift[:3, :3] / scale_of(drift))
    return bool(degrees < _MOST_DRIFT_DEGREES and shift < (_MOST_DRIFT_SHARE + np.radians(degrees)) * distance)


def _in_dataset(centres: Doubles, matrix: Doubles) -> Doubles:
    back = np.linalg.inv(matrix)
    return np.asarray(centres @ back[:3, :3].T + back[:3, 3])
