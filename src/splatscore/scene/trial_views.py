"""A few views on which ways of rendering a model are tried, and how well each way fits their photos."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from splatscore.model.arrays import Doubles, Floats, Image, as_floats
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import BLACK, Protocol
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth, prepare_truth
from splatscore.scene.predictions import SplatModel

MOST_VIEWS = 3
_EDGE_SIZE = (48, 48)
"""At this size even a blurry model has edges, and they lie where the photo's do."""
_SAMPLED_PIXELS = 100_000
_LEAST_ERROR = 1e-12


class Fit(NamedTuple):
    """How well one render fits its photo."""

    on_black: float
    on_white: float
    """These two are mean squared errors."""
    sample: Floats
    """The pixels of the render that were compared."""


class TrialViews:
    """Up to three views, spread over the capture. Each photo is read when it is first needed."""

    def __init__(
        self, dataset: Dataset, views: Sequence[View], protocol: Protocol, noun: str = "training view"
    ) -> None:
        self._noun = noun
        # A soft filter, dark fringes or a camera that is slightly off would favour antialiasing for any model.
        self.protocol = replace(
            protocol,
            resize_filter="bicubic",
            intrinsics="true-ratio",
            alpha_order="before-resize",
            truth_alpha="float",
            photo_alpha="same",
            truth_background=BLACK,
            render_background=BLACK,
            undistort="crop",
            antialiasing="off" if protocol.antialiasing == "auto" else protocol.antialiasing,
        )
        self._unread = islice(self._readable(dataset, views), MOST_VIEWS)
        self._read: list[tuple[View, Truth]] = []
        self._photos: dict[Truth, tuple[Floats, Floats | float]] = {}
        self._fits: dict[tuple[object, ...], Fit] = {}

    def _readable(self, dataset: Dataset, views: Sequence[View]) -> Iterator[tuple[View, Truth]]:
        present = [view for view in views if view.camera and view.has_image]
        for view in present[:: max(1, len(present) // MOST_VIEWS)]:
            # A photo that is not being scored should not stop the scoring.
            with contextlib.suppress(InputError):
                yield view, prepare_truth(view.picture.read(), view.camera, dataset, self.protocol)

    def views(self, count: int) -> list[tuple[View, Truth]]:
        self._read += islice(self._unread, max(0, count - len(self._read)))
        return self._read[:count]

    def describe(self, count: int) -> str:
        return f"{count} {self._noun}" if count == 1 else f"{count} {self._noun}s"

    def remove_drift(self, model: SplatModel) -> bool:
        """Refine the cameras of all the views, and say whether any of them moved."""
        from splatscore.scene.fitted_frames import without_drift

        refined = [(view, without_drift(model, view, truth, self.protocol)) for view, truth in self.views(MOST_VIEWS)]
        if refined == self._read:
            return False
        self._read, self._fits = refined, {}
        return True

    def gains_db(self, model: SplatModel, count: int, protocol: Protocol | None = None, enlarged: float = 1) -> Doubles:
        """Measure by how many dB the model beats a flat image in each view, on black or white as suits it."""
        gains = []
        for view, truth in self.views(count):
            error = min(self.fit(model, view, truth, protocol, enlarged)[:2])
            flat = float(as_floats(truth.image[::4, ::4]).var(axis=(0, 1)).mean())
            gains.append(10 * math.log10(max(flat, _LEAST_ERROR) / max(error, _LEAST_ERROR)))
        return np.array(gains)

    def edge_correlation(self, model: SplatModel, count: int) -> float:
        """Measure how well the render's edges match the photo's. It is near 0 in a wrong frame, whatever the model."""
        correlations = []
        for view, truth in self.views(count):
            ours, theirs = _edges(self.fit(model, view, truth).sample), _edges(self._photo(truth)[0])
            correlations.append(float(ours @ theirs) / max(math.sqrt((ours @ ours) * (theirs @ theirs)), _LEAST_ERROR))
        return sum(correlations) / len(correlations)

    def edge_strength(self, model: SplatModel) -> float:
        """Measure how strong the render's edges are, as a share of the photo's."""
        images = [(self.fit(model, *trial).sample, self._photo(trial[1])[0]) for trial in self.views(MOST_VIEWS)]
        ours, theirs = (sum(float(np.linalg.norm(_edges(pair[side]))) for pair in images) for side in (0, 1))
        return ours / max(theirs, _LEAST_ERROR)

    def blend_weight(self, model: SplatModel, first: Protocol, second: Protocol, enlarged: float) -> float:
        """Fit one photo with a blend of two ways of rendering. It is 0 if the first fits, and 1 if the second does."""
        view, truth = self.views(1)[0]
        start, end = (self.fit(model, view, truth, protocol, enlarged).sample for protocol in (first, second))
        step = end - start
        return float(np.vdot(self._photo(truth)[0] - start, step)) / max(float(np.vdot(step, step)), _LEAST_ERROR)

    def fit(
        self, model: SplatModel, view: View, truth: Truth, protocol: Protocol | None = None, enlarged: float = 1
    ) -> Fit:
        """Render a view `enlarged` times larger than its photo, shrink the render, and compare the two."""
        assert truth.camera
        protocol, size = protocol or self.protocol, (truth.camera.width, truth.camera.height)
        camera = truth.camera.resized(round(size[0] * enlarged), round(size[1] * enlarged))
        key = model, view, protocol.antialiasing, protocol.dilation, camera.width
        if key not in self._fits:
            frame = model.frame(view, camera, protocol)
            assert frame.alpha is not None
            colour, alpha = (_sampled(resize(part, size, "box")) for part in (frame.colour, frame.alpha[..., None]))
            colour, (image, true_alpha) = np.minimum(colour, 1), self._photo(truth)
            on_black = colour - image
            on_white = on_black + (true_alpha - alpha)
            self._fits[key] = Fit(float(np.square(on_black).mean()), float(np.square(on_white).mean()), colour)
        return self._fits[key]

    def _photo(self, truth: Truth) -> tuple[Floats, Floats | float]:
        """Give the sampled colours and alpha of a photo."""
        if truth not in self._photos:
            alpha = truth.alpha
            self._photos[truth] = as_floats(_sampled(truth.image)), 1.0 if alpha is None else _sampled(alpha)[..., None]
        return self._photos[truth]


def _sampled(image: Image) -> Image:
    """Keep every Nth row. The errors of whole rows estimate the image's to well within the margins that decide."""
    return image[:: max(1, image.shape[0] * image.shape[1] // _SAMPLED_PIXELS)]


def _edges(image: Floats) -> Floats:
    small = resize(np.ascontiguousarray(image), _EDGE_SIZE, "box")
    return np.concatenate([np.diff(small, axis=axis).ravel() for axis in (0, 1)])
