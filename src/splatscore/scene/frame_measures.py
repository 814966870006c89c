"""Measure how well a model fits its dataset in one world frame, and in the frames around that one.

Each measure takes the matrix of a frame and gives a number that is higher for a better fit. Its cost does not grow with
the size of the model, because it uses a sample of the splats and tiny images.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product

import numpy as np

from splatscore.devices.base import HOST
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.similarity import rotations_from_quaternions
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.scene.predictions import SplatModel
from splatscore.scene.trial_views import TrialViews, correlation_of_edges

Measure = Callable[[Doubles], float]

MEASURED_VIEWS = 6
_AXES = np.vstack([np.eye(7), -np.eye(7)])
_DIAGONALS = np.pad(np.array(list(product((1, -1), repeat=3))) / np.sqrt(3), ((0, 0), (0, 4)))
"""The directions of the moves: three rotations, three shifts and a scale, and rotations about the diagonals."""
SMALL_MOVES, LARGE_MOVES = 0.25 * _AXES, 0.5 * np.vstack([_AXES, _DIAGONALS])
"""A small move takes a typical splat a quarter of the model's radius away, as a turn of 14° does."""
_ROTATIONS = np.vstack([_AXES[_AXES[:, :3].any(axis=1)], _DIAGONALS])
TURNS = np.vstack([2 * np.tan(np.radians(degrees) / 2) * _ROTATIONS for degrees in (28, 60, 100, 150)])
"""Rotations by four angles. A model that is spread too widely gains from a smaller scale, but not from these."""
_SKETCH_SPLATS, _SKETCH_OPACITY, _SKETCH_SCALE = 5000, 0.15, 0.03
_EDGE_SPLATS, _SAMPLED_CENTRES, _SAMPLED_POINTS = 20_000, 1000, 50_000
_PLAIN = Protocol(antialiasing="off")


class FrameMeasures:
    """The measures of one model against a few images."""

    def __init__(self, splats: Splats, trials: TrialViews) -> None:
        self._splats, self._trials = splats, trials
        sample = _sample(splats, _SKETCH_SPLATS)
        opaque = sample.means[sample.opacities >= np.median(sample.opacities)].astype(np.float64)
        self.centres = opaque[:: max(1, len(opaque) // _SAMPLED_CENTRES)]
        self._middle = np.median(self.centres, axis=0)
        self._radius = float(np.median(np.linalg.norm(self.centres - self._middle, axis=1)))
        width = float(np.median(np.sort(sample.scales)[:, -2]))
        smaller = min(1, _SKETCH_SCALE * self._radius / max(width, 1e-30)) or 1
        fainter = _SKETCH_OPACITY / max(float(np.quantile(sample.opacities, 0.9)), 1e-6)
        self.sketch = replace(sample, scales=sample.scales * smaller, opacities=(sample.opacities * fainter).clip(0, 1))
        """The sample, made small and faint. Swollen splats hide a model's shape, and in the sketch they do not."""

    def agreement(self, matrix: Doubles, count: int = MEASURED_VIEWS) -> float:
        """Correlate the sketch with the images: its colours where it covers them, and its outline with their alpha."""
        colours, outlines = [], []
        for colour, alpha, image in self._renders(self.sketch, matrix, count):
            true_alpha = image[..., 3:]
            weights = np.minimum(alpha / (alpha.mean() + 1e-6), 1) * true_alpha
            ours, theirs = colour / np.maximum(alpha, 1e-3), image[..., :3] / np.maximum(true_alpha, 1e-3)
            colours.append(_correlation(ours.clip(0, 1), theirs, weights))
            if true_alpha.min() < 0.5:
                outlines.append(_correlation(alpha, true_alpha, np.ones_like(alpha)))
        # Colours that are reversed show the frame just as well.
        return float(np.mean([abs(np.mean(colours)), *([np.mean(outlines)] if outlines else [])]))

    def edge_agreement(self, matrix: Doubles) -> float:
        """Correlate the edges of the model with those of the images. What is left of a pruned model still lines up."""
        renders, images = [], []
        for colour, alpha, image in self._renders(self._edge_sample, matrix, MEASURED_VIEWS):
            # Holes get the image's typical colour, so that their outlines do not count as edges.
            renders.append(np.dstack([colour.clip(0, 1), alpha]) + (1 - alpha) * np.median(image, axis=(0, 1)))
            images.append(image)
        return correlation_of_edges(np.dstack(renders), np.dstack(images))

    def nearness_to_points(self, dataset: Dataset) -> Measure | None:
        """Give a measure of how near the splats lie to the sparse points, from which most trainers start."""
        points = np.empty((0, 3))
        # The points are not being scored, so a damaged file of them should not stop the scoring.
        with contextlib.suppress(InputError):
            points = dataset.points() if dataset.points else points
        points = points[np.isfinite(points).all(axis=1)][:: max(1, len(points) // _SAMPLED_POINTS)]
        if len(points) < 4:
            return None
        from scipy.spatial import KDTree

        tree, radius = KDTree(points), np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
        return lambda matrix: (
            -float(np.log(tree.query(self.centres_in_dataset(matrix))[0] + radius / 20 + 1e-30).mean())
        )

    def centres_in_dataset(self, matrix: Doubles) -> Doubles:
        back = np.linalg.inv(matrix)
        return np.asarray(self.centres @ back[:3, :3].T + back[:3, 3])

    def moved(self, matrix: Doubles, moves: Doubles) -> Iterator[Doubles]:
        """Move a frame about the model's middle. Each move is a rotation vector, a shift in radii and a log scale."""
        for move in moves:
            step = np.eye(4)
            step[:3, :3] = rotations_from_quaternions(np.array([1, *move[:3] / 2])) * np.exp(move[6])
            step[:3, 3] = self._middle - step[:3, :3] @ self._middle + self._radius * move[3:6]
            yield step @ matrix

    def rises(self, measure: Measure, matrix: Doubles, moves: Doubles, by: float) -> bool:
        """Say whether any of the moves raises the measure by this much."""
        least = measure(matrix) + by
        return any(measure(each) >= least for each in self.moved(matrix, moves))

    @cached_property
    def _edge_sample(self) -> Splats:
        return _sample(self._splats, _EDGE_SPLATS)

    def _renders(self, splats: Splats, matrix: Doubles, count: int) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Give the rendered colours and alpha of each thumbnail, with its RGBA image."""
        model = SplatModel(splats, HOST, transform=matrix)
        for view, camera, image in self._trials.thumbnails(count):
            frame = model.frame(view, camera, _PLAIN)
            assert frame.alpha is not None
            yield frame.colour, frame.alpha[..., None], image


def _sample(splats: Splats, most: int) -> Splats:
    step = max(1, -(-len(splats) // most))
    return Splats(
        **{name: getattr(splats, name)[::step].copy() for name in ("means", "scales", "quats", "opacities", "sh")}
    )


def _correlation(a: Array, b: Array, weights: Array) -> float:
    shares = weights / (weights.sum() + 1e-9)
    a, b = (image - (shares * image).sum(axis=(0, 1)) for image in (a, b))
    return float((shares * a * b).sum() / np.sqrt((shares * a * a).sum() * (shares * b * b).sum() + 1e-10))
