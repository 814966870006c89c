"""Colour correction: fit a render's colours to the ground truth, so that exposure and white balance do not count.

Each function takes two (H, W, 3) images, and (H, W) weights that say how much each pixel counts in the fit.
"""

from functools import partial
from typing import Any

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles, Floats

_UNCLIPPED = 0.5 / 255, 1 - 0.5 / 255
_PIXELS_AT_ONCE = 1 << 15
_FEATURES = 10


def correct_affine(render: Floats, truth: Floats, weights: Floats) -> Floats:
    """Apply to each channel the gain and offset that give the least squared error."""
    gains, offsets = np.transpose([_fit_line(render[..., k], truth[..., k], weights) for k in range(3)])
    return np.asarray(np.clip(gains * render + offsets, 0, 1), np.float32)


def correct_inverse_affine(render: Floats, truth: Floats, weights: Floats) -> Floats:
    """Fit a line from the ground truth to the render, and invert it, as gsplat does. This can lower PSNR."""
    gains, offsets = np.transpose([_fit_line(truth[..., k], render[..., k], weights) for k in range(3)])
    return np.asarray(np.clip((render - offsets) / np.where(abs(gains) >= 1e-8, gains, 1), 0, 1), np.float32)


def _fit_line(source: Floats, target: Floats, weights: Floats) -> tuple[float, float]:
    """Find the gain and offset that take `source` to `target`, by weighted least squares."""
    x, y, total = source.astype(np.float64), target.astype(np.float64), weights.sum(dtype=np.float64)
    mean_x, mean_y = (x * weights).sum() / total, (y * weights).sum() / total
    weighted = (x - mean_x) * weights
    gain = (weighted * (y - mean_y)).sum() / total / max((weighted * (x - mean_x)).sum() / total, 1e-8)
    return gain, mean_y - gain * mean_x


def correct_quadratic(render: Floats, truth: Floats, weights: Floats) -> Floats:
    """Run MultiNeRF's five rounds of least squares on quadratic features, over the pixels that are not clipped."""
    current = np.array(render.reshape(-1, 3), np.float64, order="C")
    target = np.array(truth.reshape(-1, 3), np.float32, order="C")
    usable = _unclipped(current) & _unclipped(target) & (weights.reshape(-1, 1) > 0)
    pieces = [slice(*span) for span in spans(len(current), _PIXELS_AT_ONCE)]
    counted_in = np.arange(8)[:, None] >> np.arange(3) & 1

    def sums_of(piece: slice) -> Doubles:
        sums = np.zeros((8, _FEATURES, _FEATURES + 3))
        _add_products(current[piece], target[piece], usable[piece], sums)
        return sums

    for _ in range(5):
        by_channel = np.tensordot(counted_in.T, np.sum(spread(sums_of, pieces), axis=0), 1)
        fits = [
            np.linalg.lstsq(sums[:, :_FEATURES], sums[:, _FEATURES + k], rcond=None)[0]
            for k, sums in enumerate(by_channel)
        ]
        spread(partial(_apply, np.array(fits)), [current[piece] for piece in pieces])
    return current.reshape(render.shape).astype(np.float32)


CORRECTIONS = {"affine": correct_affine, "inverse-affine": correct_inverse_affine, "quadratic": correct_quadratic}


@inline
def _unclipped(values: Any) -> Any:
    return (values >= _UNCLIPPED[0]) & (values <= _UNCLIPPED[1])


@inline
def _features(colours: Doubles, pixel: int) -> tuple[float, ...]:
    r, g, b = colours[pixel, 0], colours[pixel, 1], colours[pixel, 2]
    return r * r, r * g, r * b, g * g, g * b, b * b, r, g, b, 1.0


@kernel
def _add_products(colours: Doubles, target: Floats, usable: Array, sums: Doubles) -> None:
    """Add up the normal equations, with a separate sum for each set of channels in which a pixel is usable."""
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
