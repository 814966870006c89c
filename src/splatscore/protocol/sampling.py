"""Reading a picture at places between its pixels. Pixel centres are at whole numbers, and outside all is zero."""

import math

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Floats, Image

F = np.float32
STRIP_PIXELS = 1 << 16


def sample_bilinear(image: Image, xs: Floats, ys: Floats) -> Image:
    """(h, w, C) pixels at (H, W) places. Bytes are rounded to bytes, and anything else becomes float32."""
    as_bytes = image.dtype == np.uint8
    source = np.ascontiguousarray(image, np.uint8 if as_bytes else F).view()
    # Numba would compile once more for arrays that can be written to.
    source.flags.writeable = False
    out = np.empty((*xs.shape, image.shape[2]), source.dtype)
    # A tuple's length is known when compiling, so the loop over channels unrolls.
    channels, rounding = tuple(range(image.shape[2])), F(0.5 if as_bytes else 0)

    def strip(span: tuple[int, int]) -> None:
        rows = slice(*span)
        _blend(
            source.reshape(-1),
            *image.shape[:2],
            channels,
            xs[rows].ravel(),
            ys[rows].ravel(),
            rounding,
            out[rows].ravel(),
        )

    spread(strip, spans(len(xs), STRIP_PIXELS // xs.shape[1]))
    return out


@kernel
def _blend(
    source: Array, height: int, width: int, channels: tuple[int, ...], xs: Floats, ys: Floats, rounding: F, out: Array
) -> None:
    count = len(channels)
    # Unsigned indices spare Numba's test for negative ones.
    across, down = np.uint64(count), np.uint64(count * width)
    for pixel in range(len(xs)):
        x, y, to = xs[pixel], ys[pixel], np.uint64(pixel * count)
        if 0 <= x < width - 1 and 0 <= y < height - 1:
            left, top = np.floor(x), np.floor(y)
            right, below, first = x - left, y - top, np.uint64((int(y) * width + int(x)) * count)
            for channel in range(count):
                at = first + np.uint64(channel)
                a, b, c, d = F(source[at]), F(source[at + across]), F(source[at + down]), F(source[at + down + across])
                upper, lower = a + right * (b - a), c + right * (d - c)
                out[to + np.uint64(channel)] = upper + below * (lower - upper) + rounding
            continue
        for channel in range(count):
            total = rounding
            if -1 < x < width and -1 < y < height:
                for row in range(max(0, math.floor(y)), min(height, math.floor(y) + 2)):
                    for column in range(max(0, math.floor(x)), min(width, math.floor(x) + 2)):
                        weight = (F(1) - abs(x - F(column))) * (F(1) - abs(y - F(row)))
                        total += weight * F(source[(row * width + column) * count + channel])
            out[to + np.uint64(channel)] = total


def sample_nearest(values: Array, xs: Floats, ys: Floats) -> Array:
    """Labels and depths of any type, which must not be blended."""
    height, width = values.shape[:2]
    inside = (xs >= -0.5) & (xs < width - 0.5) & (ys >= -0.5) & (ys < height - 0.5)
    rows, columns = (np.where(inside, places + F(0.5), 0).astype(np.intp) for places in (ys, xs))
    picked = values.reshape(height * width, -1).take(rows * width + columns, axis=0, mode="clip")
    picked[~inside] = 0
    return picked
