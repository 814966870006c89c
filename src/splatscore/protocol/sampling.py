"""Sample an image between its pixels. Pixel centres are at whole numbers, and everything outside is zero."""

import math
from typing import Any

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Floats, Image, read_only

F = np.float32
U = np.uint64
STRIP_PIXELS = 1 << 16
_BATCH = 512


def sample_bilinear(image: Image, xs: Floats, ys: Floats) -> Image:
    """Sample an (h, w, C) image at (H, W) positions. Bytes are rounded to bytes, and anything else becomes float32."""
    is_bytes = image.dtype == np.uint8
    source = read_only(np.ascontiguousarray(image, np.uint8 if is_bytes else F))
    out = np.empty((*xs.shape, image.shape[2]), source.dtype)

    def strip(span: tuple[int, int]) -> None:
        rows = slice(*span)
        x, y, part = xs[rows].ravel(), ys[rows].ravel(), out[rows].reshape(-1, image.shape[2])
        if is_bytes and image.shape[2] == 3 and min(image.shape[:2]) > 2:
            # The eight bytes from each byte on, so that one load fetches a pixel and its right-hand neighbour.
            pairs = np.ndarray(source.size - 7, "<u8", source, strides=(1,))
            _blend_photo(source, pairs, x, y, part)
        else:
            _blend_any(source, x, y, F(0.5 if is_bytes else 0), part)

    spread(strip, spans(len(xs), STRIP_PIXELS // xs.shape[1]))
    return out


@inline
def _blend_value(source: Array, x: F, y: F, channel: int) -> F:
    height, width, total = source.shape[0], source.shape[1], F(0)
    if -1 < x < width and -1 < y < height:
        for row in range(max(0, math.floor(y)), min(height, math.floor(y) + 2)):
            for column in range(max(0, math.floor(x)), min(width, math.floor(x) + 2)):
                total += (F(1) - abs(x - F(column))) * (F(1) - abs(y - F(row))) * F(source[row, column, channel])
    return total


@kernel
def _blend_any(source: Array, xs: Floats, ys: Floats, rounding: F, out: Array) -> None:
    for pixel in range(len(xs)):
        for channel in range(source.shape[2]):
            out[pixel, channel] = _blend_value(source, xs[pixel], ys[pixel], channel) + rounding


@inline
def _along(pair: Any, channel: int, share: F) -> F:
    left, right = F(np.int32((pair >> U(8 * channel)) & U(255))), F(np.int32((pair >> U(8 * channel + 24)) & U(255)))
    return left + share * (right - left)


@kernel
def _blend_photo(source: Array, pairs: Array, xs: Floats, ys: Floats, out: Array) -> None:
    """Sample RGB bytes. Fetching is kept apart from the arithmetic, whose loops are then vectorised."""
    height, width, flat = source.shape[0], source.shape[1], out.reshape(-1)
    offsets, upper, lower = np.empty(_BATCH, np.int32), np.empty(_BATCH, U), np.empty(_BATCH, U)
    levels = np.empty((3, _BATCH), np.uint8)
    for start in range(0, len(xs), _BATCH):
        x, y, part = xs[start : start + _BATCH], ys[start : start + _BATCH], flat[3 * start :]
        for k in range(len(x)):
            inside = (x[k] >= 0) & (x[k] < F(width - 2)) & (y[k] >= 0) & (y[k] < F(height - 1))
            offsets[k] = 3 * (np.int32(y[k]) * width + np.int32(x[k])) if inside else -1
        for k in range(len(x)):
            at = U(max(offsets[k], 0))
            upper[k], lower[k] = pairs[at], pairs[at + U(3 * width)]
        for channel in range(3):
            for k in range(len(x)):
                across, down = x[k] - np.floor(x[k]), y[k] - np.floor(y[k])
                top, bottom = _along(upper[k], channel, across), _along(lower[k], channel, across)
                levels[channel, k] = np.int32(top + down * (bottom - top) + F(0.5))
        for k in range(len(x)):
            part[3 * k], part[3 * k + 1], part[3 * k + 2] = levels[0, k], levels[1, k], levels[2, k]
        for k in range(len(x)):
            if offsets[k] < 0:
                for channel in range(3):
                    part[3 * k + channel] = _blend_value(source, x[k], y[k], channel) + F(0.5)


def sample_nearest(values: Array, xs: Floats, ys: Floats) -> Array:
    """Take the nearest pixel. Labels and depths of any type need this, since they must not be blended."""
    height, width = values.shape[:2]
    inside = (xs >= -0.5) & (xs < width - 0.5) & (ys >= -0.5) & (ys < height - 0.5)
    rows, columns = (np.where(inside, places + F(0.5), 0).astype(np.intp) for places in (ys, xs))
    picked: Array = values.reshape(height * width, -1).take(rows * width + columns, axis=0, mode="clip")
    picked[~inside] = 0
    return picked
