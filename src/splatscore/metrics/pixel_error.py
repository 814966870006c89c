"""Squared and absolute error, from which MSE, MAE and PSNR follow."""

from dataclasses import dataclass

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats, read_only

# Up to 258 squared byte differences add up exactly in float32.
_STRIP_ROWS = 256


@dataclass(frozen=True)
class PixelError:
    """Mean errors of each channel, where white is 1."""

    squared: Doubles
    absolute: Doubles


def pixel_error(render: Image, truth: Image, weights: Floats | None = None) -> PixelError:
    """Compute the errors of two (H, W, C) images. `weights` is (H, W), with a positive sum."""
    height, width, channels = truth.shape
    in_bytes = render.dtype == truth.dtype == np.uint8
    images = [image if image.dtype == np.uint8 else as_floats(image) for image in (render, truth)]
    # Where only one image holds bytes, it goes first: that spares a compilation, and the errors are symmetric.
    images.sort(key=lambda image: image.itemsize)

    def strip(span: tuple[int, int]) -> Doubles:
        rows = [np.ascontiguousarray(image[span[0] : span[1]]).reshape(-1, width * channels) for image in images]
        sums = np.zeros((2, width * channels), np.float32)
        shares = (
            np.empty((0, 0), np.float32)
            if weights is None
            else np.array(weights[span[0] : span[1]], np.float32, order="C")
        )
        _add_rows(read_only(rows[0]), read_only(rows[1]), shares, sums[0], sums[1])
        return np.array([sums[:, channel::channels].sum(axis=1, dtype=np.float64) for channel in range(channels)]).T

    count = height * width if weights is None else weights.sum(dtype=np.float64)
    squared, absolute = np.sum(spread(strip, spans(height, _STRIP_ROWS)), axis=0) / count
    return PixelError(squared / 255**2, absolute / 255) if in_bytes else PixelError(squared, absolute)


@kernel
def _add_rows(first: Array, second: Array, weights: Floats, squared: Floats, absolute: Floats) -> None:
    """Add each column's errors to the last two arrays. An empty `weights` stands for ones."""
    line = np.empty(first.shape[1], np.float32)
    for x in range(len(line)):
        line[x] = 1
    for y in range(first.shape[0]):
        if len(weights):
            channels = len(line) // weights.shape[1]
            for channel in range(channels):
                for x in range(weights.shape[1]):
                    line[np.uint64(x * channels + channel)] = weights[y, x]
        for x in range(len(line)):
            value = np.float32(first[y, x])
            difference = (value / np.float32(255) if first.itemsize < second.itemsize else value) - second[y, x]
            squared[x] += line[x] * difference * difference
            absolute[x] += line[x] * abs(difference)
