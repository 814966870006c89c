"""The images that the optimiser compares, each at full size and at every half of that size."""

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.model.arrays import Floats, Image, as_floats
from splatscore.model.frame import Frame
from splatscore.protocol.axes import Colour

F = np.float32
WEIGHT = 3
"""The channel after red, green and blue. It holds a render's alpha, or the weight of a ground truth pixel."""
INVERSE_DEPTH = 4
"""The last channel of a render: alpha divided by the median depth.

A mean depth would let a faint floater near the camera pull the whole pixel forward.
"""


class Pyramid:
    """Level k is 2^k times smaller than the image. A level is computed when it is first used."""

    def __init__(self, image: Floats) -> None:
        self._levels = [image]

    def __getitem__(self, level: int) -> Floats:
        while len(self._levels) <= level:
            larger = self._levels[-1]
            smaller = np.empty((larger.shape[0] // 2, larger.shape[1] // 2, larger.shape[2]), F)
            _halve(larger, smaller)
            self._levels.append(smaller)
        return self._levels[level]


def truth_pyramid(image: Image, weights: Floats | None = None) -> Pyramid:
    """The colours are premultiplied by the weights, so a pixel of weight 0 has no effect on any level."""
    pixels = np.empty((*image.shape[:2], 4), F)
    weights = np.ones(image.shape[:2], F) if weights is None else weights
    _pack_truth(for_kernel(as_floats(image)), for_kernel(weights), pixels)
    return Pyramid(pixels)


def render_pyramid(frame: Frame, background: Colour) -> Pyramid:
    """Put the frame on its background. It must have been rendered with its geometry."""
    assert frame.alpha is not None and frame.median_depth is not None
    colour, alpha, depth = map(for_kernel, (frame.colour, frame.alpha, frame.median_depth))
    pixels = np.empty((*alpha.shape, 5), F)
    _pack_render(colour, alpha, depth, np.array(background, F), pixels)
    return Pyramid(pixels)


def for_kernel(values: Floats) -> Floats:
    """Numba compiles a kernel again for each other layout, and for read-only arrays."""
    return np.require(values, F, ["C", "W"])


@inline
def flat_colour(colour: Floats, alpha: Floats, background: Floats, y: int, x: int, channel: int) -> F:
    """Return one value of a render on its background, clamped to [0, 1]."""
    return F(min(max(colour[y, x, channel] + (F(1) - alpha[y, x]) * background[channel], F(0)), F(1)))


@kernel
def _pack_truth(colour: Floats, weights: Floats, out: Floats) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            for channel in range(3):
                out[y, x, channel] = colour[y, x, channel] * weights[y, x]
            out[y, x, WEIGHT] = weights[y, x]


@kernel
def _pack_render(colour: Floats, alpha: Floats, depth: Floats, background: Floats, out: Floats) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            for channel in range(3):
                out[y, x, channel] = flat_colour(colour, alpha, background, y, x, channel)
            out[y, x, WEIGHT] = alpha[y, x]
            out[y, x, INVERSE_DEPTH] = alpha[y, x] / depth[y, x] if depth[y, x] > 0 else F(0)


@kernel
def _halve(image: Floats, out: Floats) -> None:
    for y in range(out.shape[0]):
        upper, lower = image[2 * y], image[2 * y + 1]
        for x in range(out.shape[1]):
            for channel in range(out.shape[2]):
                left = upper[2 * x, channel] + lower[2 * x, channel]
                out[y, x, channel] = F(0.25) * (left + upper[2 * x + 1, channel] + lower[2 * x + 1, channel])


@kernel
def shift_correlations(render: Floats, truth: Floats, out: Floats) -> None:
    """Correlate small images at every whole-pixel shift of the render. The middle of `out` is no shift."""
    height, width, reach = truth.shape[0], truth.shape[1], len(out) // 2
    for down in range(-reach, reach + 1):
        for right in range(-reach, reach + 1):
            covariance = render_variance = truth_variance = 0.0
            for channel in range(3):
                total = ours = theirs = 1e-12
                for y in range(max(down, 0), min(height + down, height)):
                    for x in range(max(right, 0), min(width + right, width)):
                        weight, value = truth[y, x, WEIGHT], render[y - down, x - right, channel]
                        total, ours, theirs = total + weight, ours + weight * value, theirs + truth[y, x, channel]
                        covariance += value * truth[y, x, channel]
                        render_variance += weight * value * value
                        truth_variance += truth[y, x, channel] ** 2 / max(weight, F(1e-12))
                covariance -= ours * theirs / total
                render_variance -= ours * ours / total
                truth_variance -= theirs * theirs / total
            out[down + reach, right + reach] = covariance / np.sqrt(max(render_variance * truth_variance, 1e-6))
