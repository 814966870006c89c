"""Fitting a render's colours to the truth, which forgives exposure and white balance."""

from functools import partial
from typing import Any

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles, Floats

_UNCLIPPED = 0.5 / 255, 1 - 0.5 / 255
_PIXELS_AT_ONCE = 1 << 15
_FEATURES = 10


def correct_affine(render: Floats, truth: Floats) -> Floats:
    """gsplat's: regress each channel of the render on the truth, and undo that line."""
    corrected = np.empty_like(render)
    for channel in range(3):
        p, g = render[..., channel].astype(np.float64), truth[..., channel].astype(np.float64)
        slope = ((p - p.mean()) * (g - g.mean())).mean() / max(g.var(), 1e-8)
        corrected[..., channel] = (p - (p.mean() - slope * g.mean())) / (slope if abs(slope) >= 1e-8 else 1)
    return np.clip(corrected, 0, 1)


def correct_quadratic(render: Floats, truth: Floats) -> Floats:
    """MultiNeRF's: five rounds of least squares on quadratic features, over the pixels that are not clipped."""
    current = np.array(render.reshape(-1, 3), np.float64, order="C")
    target = np.array(truth.reshape(-1, 3), np.float32, order="C")
    usable = _unclipped(current) & _unclipped(target)
    pieces = [slice(*span) for span in spans(len(current), _PIXELS_AT_ONCE)]
    counted_in = np.arange(8)[:, None] >> np.arange(3) & 1

    def sums_of(piece: slice) -> Doubles:
        sums = np.zeros((8, _FEATURES, _FEATURES + 3))
        _add_products(current[piece], target[piece], usable[piece], sums)
        return sums

    for _ in range(5):
        by_channel = np.tensordot(counted_in.T, np.sum(spread(sums_of, pieces), axis=0), 1)
        fits = [np.linalg.lstsq(sums[:, :_FEATURES], sums[:, _FEATURES + k])[0] for k, sums in enumerate(by_channel)]
        spread(partial(_apply, np.array(fits)), [current[piece] for piece in pieces])
    return current.reshape(render.shape).astype(np.float32)


@inline
def _unclipped(values: Any) -> Any:
    return (values >= _UNCLIPPED[0]) & (values <= _UNCLIPPED[1])


@inline
def _features(colours: Doubles, pixel: int) -> tuple[float, ...]:
    r, g, b = colours[pixel, 0], colours[pixel, 1], colours[pixel, 2]
    return r * r, r * g, r * b, g * g, g * b, b * b, r, g, b, 1.0


@kernel
def _add_products(colours: Doubles, target: Floats, usable: Array, sums: Doubles) -> None:
    """Features times features and target, summed apart for each set of channels that a pixel counts in."""
    for pixel in range(len(colours)):
        channels = np.uint64(0)
        for channel in range(3):
            if usable[pixel, channel] and _unclipped(colours[pixel, channel]):
                channels |= np.uint64(1 << channel)
        features = _features(colours, pixel)
        for row in range(_FEATURES):
            for column in range(_FEATURES):
                sums[channels, row, column] += features[row] * features[column]
            for channel in range(3):
                sums[channels, row, _FEATURES + channel] += features[row] * target[pixel, channel]


@kernel
def _apply(fits: Doubles, colours: Doubles) -> None:
    for pixel in range(len(colours)):
        features = _features(colours, pixel)
        for channel in range(3):
            value = 0.0
            for index in range(_FEATURES):
                value += fits[channel, index] * features[index]
            colours[pixel, channel] = min(max(value, 0.0), 1.0)
