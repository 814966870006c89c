"""Measure what a model's frames cost, first by timing them and then by counting their work."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from splatscore.compute.progress import track
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Camera
from splatscore.protocol.axes import Protocol
from splatscore.protocol.resolution import resize
from splatscore.rendering.census import Sizes, footprints, inria_tiles
from splatscore.results.profile import Distribution, Histogram
from splatscore.scene.predictions import SplatModel

TIMED_SPAN = (
    "projection, spherical harmonics, sorting and blending, one frame at a time, until its colour and alpha are in "
    "the device's memory; not loading, the background, metrics or any file"
)
_ENOUGH_FRAMES = 100
_ENOUGH_MS = 10_000
_MAP_SIDE = 64
_PERCENTILES = {"min": 0, "p5": 5, "median": 50, "p95": 95, "p99": 99, "max": 100}


def time_frames(
    model: SplatModel, cameras: Sequence[Camera], protocol: Protocol, *, warm_up: int, repeats: int | None
) -> Doubles:
    """Time whole passes over cameras in the model's frame, and give (passes, views) milliseconds."""

    def milliseconds(camera: Camera) -> float:
        start = time.perf_counter()
        model.device.resident_frame(model.splats, camera, protocol)
        return 1000 * (time.perf_counter() - start)

    for camera in itertools.islice(itertools.cycle(cameras), warm_up):
        milliseconds(camera)
    passes: list[list[float]] = []
    most = repeats or -(-_ENOUGH_FRAMES // len(cameras))
    while len(passes) < most and (repeats or sum(map(sum, passes)) < _ENOUGH_MS):
        passes.append(
            [milliseconds(camera) for camera in track(cameras, len(cameras), f"Timing, pass {len(passes) + 1}")]
        )
    return np.array(passes)


@dataclass(frozen=True, kw_only=True, eq=False)
class Counts:
    footprints: list[Sizes]
    tiles: list[Sizes]
    mean_overdraw: list[float]
    """These three have an entry for each view."""
    overdraw: Distribution
    busiest_view: int
    busiest: Floats
    """That view's (H, W) overdraw."""


def count_views(model: SplatModel, cameras: Sequence[Camera], protocol: Protocol) -> Counts:
    means: list[float] = []
    pixels_with = np.zeros(0, np.int64)
    busiest, most = None, -1.0
    for camera in track(cameras, len(cameras), "Counting"):
        overdraw = model.device.rasterise(model.splats, camera, protocol, geometry=True).overdraw
        assert overdraw is not None
        added = np.bincount(overdraw.astype(np.int64).ravel(), minlength=len(pixels_with))
        added[: len(pixels_with)] += pixels_with
        pixels_with = added
        means.append(float(overdraw.mean(dtype=np.float64)))
        if means[-1] > most:
            busiest, most = overdraw, means[-1]
    assert busiest is not None
    return Counts(
        footprints=[footprints(model.splats, camera, protocol) for camera in cameras],
        tiles=[inria_tiles(model.splats, camera, protocol) for camera in cameras],
        mean_overdraw=means,
        overdraw=distribution(np.arange(len(pixels_with)), pixels_with),
        busiest_view=means.index(most),
        busiest=busiest,
    )


def distribution(values: ArrayLike, counts: Array | None = None) -> Distribution:
    """Summarise values. If `counts` says how often each occurs, the values must be in rising order."""
    values, shares = np.asarray(values, np.float64).ravel(), list(_PERCENTILES.values())
    if counts is None:
        points = np.percentile(values, shares)
    else:
        values, counts = values[counts > 0], counts[counts > 0]
        totals = np.cumsum(counts)
        points = values[np.searchsorted(totals, np.multiply(shares, totals[-1]) / 100)]
    named = dict(zip(_PERCENTILES, points.tolist(), strict=True))
    return Distribution(mean=float(np.average(values, weights=counts)), **named)


def mean_size(views: Sequence[Sizes]) -> float:
    return sum(sizes.total for sizes in views) / max(1, sum(sizes.count for sizes in views))


def octave_histogram(views: Sequence[Sizes]) -> Histogram:
    counts = np.trim_zeros(np.sum([sizes.by_octave for sizes in views], axis=0), "b").tolist() or [0]
    return Histogram([2.0**octave for octave in range(len(counts) + 1)], counts)


def small_map(overdraw: Floats) -> list[list[float]]:
    height, width = overdraw.shape
    scale = min(1, _MAP_SIDE / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    means = resize(np.ascontiguousarray(overdraw)[..., None], size, "box")[..., 0]
    return [[round(value, 2) for value in row] for row in means.tolist()]
