"""The interface of a metric. Scoring, regions, tables, the report and imports all read it."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from splatscore.model.arrays import Floats, Image, as_floats, to_numpy
from splatscore.model.errors import InputError
from splatscore.model.metric import MetricDescription
from splatscore.protocol.axes import Protocol

if TYPE_CHECKING:
    from splatscore.metrics.operations import Operations, WeightsFile
    from splatscore.metrics.pixel_error import PixelError

_USER_FUNCTION_TURN = threading.RLock()
"""Views are scored from several threads, and a user's function may not be safe for that."""


@dataclass(frozen=True)
class Score:
    """One metric's outcome for one pair of images."""

    value: float
    maps: list[Floats] = field(default_factory=list)
    """Maps whose means add up to the value, where the metric has them."""
    error: float | None = None
    """The quantity to average over views, where that is not the value itself. For PSNR it is the MSE."""


@dataclass(eq=False)
class MetricInput:
    """One render and its ground truth as the metrics receive them, with the work that metrics share."""

    render: Image
    truth: Image
    weights: Floats | None
    """How much each pixel counts, where the protocol has a mask."""
    protocol: Protocol
    operations: "Operations"
    prepared: dict[str, Any]
    """What each metric's `prepare` returned."""
    keep_maps: bool = False
    scores: dict[str, Score] = field(default_factory=dict)
    """The metrics that have been scored so far."""
    _pixel_error: "PixelError | None" = field(default=None, init=False)
    _error_maps: dict[str, Floats] | None = field(default=None, init=False)

    # Before Python 3.12, functools.cached_property holds one lock for all instances, which would stall the threads.
    @property
    def pixel_error(self) -> "PixelError":
        self._pixel_error = self._pixel_error or self.operations.pixel_error(self.render, self.truth, self.weights)
        return self._pixel_error

    @property
    def error_maps(self) -> dict[str, Floats]:
        from splatscore.metrics.regions import error_maps

        self._error_maps = self._error_maps or error_maps(to_numpy(self.render), to_numpy(self.truth))
        return self._error_maps

    def float_images(self) -> tuple[Floats, Floats]:
        """Copies of the render and the ground truth, as (H, W, 3) float32 arrays."""
        render, truth = (np.array(as_floats(to_numpy(image[..., :3]))) for image in (self.render, self.truth))
        return render, truth


@dataclass(frozen=True)
class Metric(MetricDescription):
    """A metric. Give a function to add your own: `Metric("l1", function, higher_is_better=False)`.

    The built-in metrics override `score`, because they follow the protocol and can run on a GPU.
    """

    function: Callable[[Floats, Floats], Any] | None = None
    """Takes a render and its ground truth, as (H, W, 3) float32 arrays in [0, 1], and returns a number."""
    _: KW_ONLY
    map: Callable[[Floats, Floats], Any] | None = None
    """Takes the same images, and returns an (H, W) map whose mean is the score. Masks then weight the map."""

    needs: ClassVar[tuple[str, ...]] = ()
    """The metrics that this one is computed from. They are in `MetricInput.scores` when it is scored."""
    runs_on_device: ClassVar[bool] = False
    scores_regions: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z][\w-]*", self.name):
            raise InputError(f"A metric cannot be named {self.name!r}. Use letters, digits and underscores.")
        super().__post_init__()

    @property
    def description(self) -> MetricDescription:
        return MetricDescription(**{item.name: getattr(self, item.name) for item in fields(MetricDescription)})

    @property
    def scores_images(self) -> bool:
        """False for a metric that is only described, such as a surface's or one read from a saved result."""
        return bool(self.function or self.map) or type(self).score is not Metric.score

    def prepare(self, protocol: Protocol, operations: "Operations", weights: "WeightsFile") -> Any:
        """Load what the metric needs, so that a missing file or package shows before any work."""

    def score_together(self, pairs: Sequence[MetricInput]) -> list[Score]:
        """Score pairs that share one ground truth."""
        return [self.score(pair) for pair in pairs]

    def score(self, pair: MetricInput) -> Score:
        wants_map = pair.keep_maps or pair.weights is not None or not self.function
        maps = [self._user_map(pair)] if self.map and wants_map else []
        if maps and (pair.weights is not None or not self.function):
            return Score(self.weighted_mean(maps, pair.weights), maps)
        if pair.weights is not None:
            raise InputError(f"{self.label} has no map for a mask to weight. Use mask=zeroed, or leave it out.")
        return Score(self._user_value(*pair.float_images()), maps)

    def score_region(self, pair: MetricInput, weights: Floats) -> Score | None:
        """The score within a region of a pair that has been scored whole. None if the region cannot be scored.

        A function with no map is given the region's bounding box, in which all other pixels are black.
        """
        if maps := pair.scores[self.name].maps:
            is_covered = all(self.weights_on_map(part.shape, weights).any() for part in maps)
            return Score(self.weighted_mean(maps, weights)) if is_covered else None
        if not self.function:
            return None
        from splatscore.metrics.regions import bounding_box

        box = bounding_box(weights)
        return Score(self._user_value(*(image[box] * weights[box][..., None] for image in pair.float_images())))

    def from_pooled(self, error: float, protocol: Protocol | None = None) -> float:
        """The score that a mean error over several views stands for."""
        return float(error)

    def weighted_mean(self, maps: Sequence[Floats], weights: Floats | None) -> float:
        """The score from its maps. Each position counts as much as the (H, W) weights under it."""
        if weights is None:
            return sum(float(part.mean(dtype=np.float64)) for part in maps)
        score = 0.0
        for part in maps:
            shares = self.weights_on_map(part.shape, weights)
            if not shares.any():
                raise InputError(f"The mask lies wholly in the border that {self.name} leaves out. Use a larger mask.")
            score += float((part * shares).sum(dtype=np.float64) / shares.sum(dtype=np.float64))
        return score

    def weights_on_map(self, size: tuple[int, ...], weights: Floats) -> Floats:
        """Pixel weights on the grid of one of this metric's maps, which may lack a border."""
        margin = (len(weights) - size[0]) // 2
        return weights[margin : margin + size[0], margin : margin + size[1]]

    def _user_value(self, render: Floats, truth: Floats) -> float:
        assert self.function
        with _USER_FUNCTION_TURN:
            value = to_numpy(self.function(render, truth))
        if value.size != 1 or value.dtype.kind not in "fiub" or np.isnan(value).any():
            found = value.item() if value.size == 1 else f"an array of shape {value.shape}"
            raise InputError(f"The function of the metric {self.name} returned {found}. It must return one number.")
        return float(value.item())

    def _user_map(self, pair: MetricInput) -> Floats:
        assert self.map
        with _USER_FUNCTION_TURN:
            values = np.asarray(to_numpy(self.map(*pair.float_images())), np.float32)
        if values.shape != tuple(pair.truth.shape[:2]):
            raise InputError(
                f"The map of the metric {self.name} has the shape {values.shape}. It must have one value for each "
                f"pixel: {tuple(pair.truth.shape[:2])}."
            )
        return values
