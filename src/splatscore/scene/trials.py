"""Finding out how a model is meant to be drawn, by drawing it. Only training views are ever tried."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Literal

import numpy as np

from splatscore.model.arrays import as_floats
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import BLACK, WHITE, Colour, Protocol
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth, prepare_truth
from splatscore.scene.predictions import DrawnModel

MOST_VIEWS = 3
_MODES: tuple[Literal["on", "off"], ...] = ("on", "off")
_PLAIN_DB = 0.15
"""A lead on one view that two more would not overturn."""
_LEAST_GAIN_DB = 0.03
_WIDEST_TRIAL = 1600
_LEAST_ERROR = 1e-12


class Trials:
    """Up to three training views, spread over the capture, which are read when first needed."""

    def __init__(self, dataset: Dataset, training: Sequence[View], protocol: Protocol) -> None:
        self.protocol = replace(
            protocol,
            truth_alpha="float",
            photo_alpha="same",
            truth_background=BLACK,
            render_background=BLACK,
            undistort="crop",
            antialiasing="off" if protocol.antialiasing == "auto" else protocol.antialiasing,
        )
        self._unread = islice(self._readable(dataset, training), MOST_VIEWS)
        self._read: list[tuple[View, Truth]] = []
        self._errors: dict[tuple[object, ...], tuple[float, float]] = {}

    def _readable(self, dataset: Dataset, training: Sequence[View]) -> Iterator[tuple[View, Truth]]:
        there = [view for view in training if view.camera and (not view.picture.path or view.picture.path.is_file())]
        for view in there[:: max(1, len(there) // MOST_VIEWS)]:
            # A photo that is not being scored should not stop the scoring.
            with contextlib.suppress(InputError):
                yield view, prepare_truth(view.picture.read(), view.camera, dataset, self.protocol)

    def views(self, count: int) -> list[tuple[View, Truth]]:
        self._read += islice(self._unread, max(0, count - len(self._read)))
        return self._read[:count]

    def fit(self, model: DrawnModel, count: int, protocol: Protocol | None = None, enlarged: float = 1) -> float:
        """By how many dB the model beats a flat picture, on whichever of black and white suits it."""
        gains = []
        for view, truth in self.views(count):
            error = min(self._squared_errors(model, view, truth, protocol or self.protocol, enlarged))
            flat = float(as_floats(truth.image[::4, ::4]).var(axis=(0, 1)).mean())
            gains.append(10 * math.log10(max(flat, _LEAST_ERROR) / max(error, _LEAST_ERROR)))
        return sum(gains) / len(gains)

    def background(self, model: DrawnModel) -> Colour:
        """Of opaque truth: black, unless the photos are plainly white wherever the model is clear."""
        errors = [self._squared_errors(model, view, truth, self.protocol, 1) for view, truth in self.views(1)]
        return WHITE if any(on_white < on_black / 4 for on_black, on_white in errors) else BLACK

    def _squared_errors(
        self, model: DrawnModel, view: View, truth: Truth, protocol: Protocol, enlarged: float
    ) -> tuple[float, float]:
        """On black and on white."""
        assert truth.camera
        size = truth.camera.width, truth.camera.height
        camera = truth.camera.resized(round(size[0] * enlarged), round(size[1] * enlarged))
        key = model, view, protocol.antialiasing, camera.width
        if key not in self._errors:
            frame = model.frame(view, camera, protocol)
            assert frame.alpha is not None
            colour, alpha = (resize(part, size, "box") for part in (frame.colour, frame.alpha[..., None]))
            on_black = np.minimum(colour, 1) - as_floats(truth.image)
            on_white = on_black + ((1 if (true_alpha := truth.alpha) is None else true_alpha[..., None]) - alpha)
            self._errors[key] = float(np.square(on_black).mean()), float(np.square(on_white).mean())
        return self._errors[key]


def try_antialiasing(
    trials: Trials, model: DrawnModel, dataset: Dataset, shrunk_by: float
) -> tuple[bool, list[Finding]]:
    """Whether the model was trained with antialiasing. `shrunk_by` is a downscale that it may not have trained at."""
    if model.splats.are_surfels or not trials.views(1):
        return False, []
    # Below the size that it trained at, any model looks better with antialiasing. So the trial draws at the largest
    # size that the dataset offers, and shrinks the picture afterwards.
    view, truth = trials.views(1)[0]
    assert view.camera
    longest = max(max(each.camera.width, each.camera.height) for each in dataset.views if each.camera)
    larger = longest / max(view.camera.width, view.camera.height)
    enlarged = max(1, min(larger * shrunk_by, _WIDEST_TRIAL / truth.image.shape[1]))
    for count in 1, MOST_VIEWS:
        on, off = (trials.fit(model, count, replace(trials.protocol, antialiasing=mode), enlarged) for mode in _MODES)
        if abs(on - off) > _PLAIN_DB:
            break
    if on - off < _LEAST_GAIN_DB:
        return False, []
    message = f"Nothing records antialiasing. It is on, as the training views fit {on - off:.2f} dB better with it."
    return True, [Finding("antialiasing", "info", message, {"gain_db": on - off})]
