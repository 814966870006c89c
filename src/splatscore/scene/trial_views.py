"""A few views on which ways of rendering a model are tried, and how well each way fits their photos."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from splatscore.compute.reuse import reused
from splatscore.diagnosis.motion import suggests_motion
from splatscore.model.arrays import Doubles, Floats, Image, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.model.wording import counted
from splatscore.protocol.axes import BLACK, Protocol, axes_of
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth, prepare_truth
from splatscore.scene.predictions import SplatModel

USUAL_VIEWS = 3
"""This many views decide most questions. More are read only where they do not."""
_THUMBNAIL_SIZE = (32, 32)
_EDGE_SIZE = (48, 48)
"""At this size even a blurry model has edges, and they lie where the photo's do."""
_SAMPLED_PIXELS = 100_000
_LEAST_ERROR = 1e-12


class Fit(NamedTuple):
    """One render beside its image. Only some of the rows are kept."""

    sample: Floats
    """The pixels of the render."""
    on_black: float
    on_white: float
    """These two are mean squared errors."""
    absolute: float
    """The mean absolute error, on the background that suits the model."""


class TrialViews:
    """Views that are spread over the capture. Each image is read when it is first needed."""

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
        self._unread = self._readable(dataset, views)
        self._read: list[tuple[View, Truth]] = []
        self._photos: dict[Truth, tuple[Floats, Floats | float]] = {}
        self._thumbnails: list[tuple[View, Camera, Floats]] = []
        self._small_pairs: dict[SplatModel, Floats] = {}
        self._fits: dict[tuple[object, ...], Fit] = {}

    def _readable(self, dataset: Dataset, views: Sequence[View]) -> Iterator[tuple[View, Truth]]:
        present = [view for view in views if view.camera and view.has_image]
        # The first views are far apart, and each later round fills the gaps between them.
        steps = (max(1, len(present) // (USUAL_VIEWS * parts)) for parts in (1, 2, 4))
        for view in dict.fromkeys(view for step in steps for view in present[::step]):
            # A photo that is not being scored should not stop the scoring.
            with contextlib.suppress(InputError):
                yield view, prepare_truth(view.picture.read(), view.camera, dataset, self.protocol)

    def views(self, count: int) -> list[tuple[View, Truth]]:
        self._read += islice(self._unread, max(0, count - len(self._read)))
        return self._read[:count]

    def thumbnails(self, count: int) -> list[tuple[View, Camera, Floats]]:
        """Give each view with a tiny RGBA image, whose colours are on black, and with that image's camera."""
        for view, truth in self.views(count)[len(self._thumbnails) :]:
            assert truth.camera
            colour, alpha = self._photo(truth)
            image = resize(np.dstack([colour, np.ones_like(colour[..., :1]) * alpha]), _THUMBNAIL_SIZE, "box")
            self._thumbnails.append((view, truth.camera.resized(*_THUMBNAIL_SIZE), image))
        return self._thumbnails[:count]

    def describe(self, count: int) -> str:
        return counted(count, self._noun)

    def remove_drift(self, model: SplatModel) -> bool:
        """Refine the cameras of all the views, and say whether any of them moved."""
        from splatscore.scene.fitted_frames import without_drift

        refined = [(view, without_drift(model, view, truth, self.protocol)) for view, truth in self.views(USUAL_VIEWS)]
        if refined == self.views(USUAL_VIEWS):
            return False
        self._read[: len(refined)], self._fits = refined, {}
        return True

    def gains_db(self, model: SplatModel, count: int, protocol: Protocol | None = None, enlarged: float = 1) -> Doubles:
        """Measure by how many dB the model beats a flat image in each view, on black or white as suits it."""
        gains = []
        for view, truth in self.views(count):
            fit = self.fit(model, view, truth, protocol, enlarged)
            flat = float(as_floats(truth.image[::4, ::4]).var(axis=(0, 1)).mean())
            gains.append(10 * math.log10(max(flat, _LEAST_ERROR) / min(fit.on_black, fit.on_white)))
        return np.array(gains)

    def edge_correlation(self, model: SplatModel) -> float:
        """Measure how well the edges of one render match the image's. It is near 0 in a wrong frame."""
        return correlation_of_edges(*self._small_pair(model))

    def shows_motion(self, model: SplatModel) -> bool:
        """Say whether one render seems to be out of line with its image."""
        return suggests_motion(self._small_pair(model)[..., 1])

    def _small_pair(self, model: SplatModel) -> Floats:
        if model not in self._small_pairs:
            view, truth = self.views(1)[0]
            pair = self.fit(model, view, truth).sample, self._photo(truth)[0]
            self._small_pairs[model] = np.array([resize(image, _EDGE_SIZE, "box") for image in pair])
        return self._small_pairs[model]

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
        key = model.splats, model.matrix.tobytes(), view, protocol.antialiasing, protocol.dilation, camera.width
        if key not in self._fits:
            sample = _sampled_render(model, view, camera, protocol, size)
            colour, alpha, (image, true_alpha) = sample.colour, sample.alpha, self._photo(truth)
            assert alpha is not None
            errors = (on_black := colour - image), on_black + (true_alpha - alpha)
            black, white = (max(float(np.square(error).mean()), _LEAST_ERROR) for error in errors)
            absolute = max(float(np.abs(errors[white < black]).mean()), _LEAST_ERROR)
            self._fits[key] = Fit(colour, black, white, absolute)
        return self._fits[key]

    def _photo(self, truth: Truth) -> tuple[Floats, Floats | float]:
        """Give the sampled colours and alpha of a photo."""
        if truth not in self._photos:
            alpha = truth.alpha
            self._photos[truth] = as_floats(_sampled(truth.image)), 1.0 if alpha is None else _sampled(alpha)[..., None]
        return self._photos[truth]


def _sampled_render(model: SplatModel, view: View, camera: Camera, protocol: Protocol, size: tuple[int, int]) -> Frame:
    """Render a view, shrink it to `size` and sample it. An audit needs the same render for many presets."""

    def render() -> Frame:
        frame = model.frame(view, camera, protocol)
        assert frame.alpha is not None
        colour, alpha = (_sampled(resize(part, size, "box")) for part in (frame.colour, frame.alpha[..., None]))
        return Frame(colour=np.minimum(colour, 1), alpha=alpha.copy())

    pose = model.in_model_frame(camera).world_to_camera.tobytes()
    intrinsics = camera.width, camera.height, camera.fx, camera.fy, camera.cx, camera.cy, camera.lens
    rules = tuple(getattr(protocol, axis) for axis in axes_of("rasteriser"))
    return reused((model.splats, view.name, pose, intrinsics, rules, size), render)


def _sampled(image: Image) -> Image:
    """Keep every Nth row. The errors of whole rows estimate the image's to well within the margins that decide."""
    return image[:: max(1, image.shape[0] * image.shape[1] // _SAMPLED_PIXELS)]


def correlation_of_edges(first: Floats, second: Floats) -> float:
    a, b = (np.concatenate([np.diff(image, axis=axis).ravel() for axis in (0, 1)]) for image in (first, second))
    return float(a @ b) / max(math.sqrt((a @ a) * (b @ b)), _LEAST_ERROR)
