"""Find regions in a ground truth image. Only integers are used, so every machine finds the same pixels."""

from collections.abc import Iterable

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.model.arrays import Array, Floats, Image, as_bytes, as_floats

TEXTURE_REGIONS = ("weak_texture", "edges", "highlights")

# Reaches are in pixels, and the rest in levels of 8-bit luma.
_TEXTURE_REACH, _WEAK_DEVIATION = 5, 4
_EDGE_STEP = 40
_HIGHLIGHT_REACH, _HIGHLIGHT_LEAST, _HIGHLIGHT_LEAD = 15, 192, 32


def texture_masks(names: Iterable[str], truth: Image, alpha: Floats | None = None) -> dict[str, Array]:
    """Compute (H, W) booleans for some of `TEXTURE_REGIONS`.

    Weak texture and highlights use only opaque pixels, because a plain background would dominate both.
    """
    luma = np.empty(truth.shape[:2], np.int32)
    _luma(np.ascontiguousarray(as_bytes(truth)), luma)
    opaque = np.ones(luma.shape, bool) if alpha is None else alpha >= 0.99
    finders = {"weak_texture": _weak_texture, "edges": lambda luma, _: _edges(luma), "highlights": _highlights}
    return {name: finders[name](luma, opaque) for name in names}


def _weak_texture(luma: Array, opaque: Array) -> Array:
    """Mark pixels where the standard deviation of the window's opaque pixels is small."""
    kept = luma * opaque
    count, total, squares = (_window_sums(values, _TEXTURE_REACH) for values in (opaque, kept, kept * kept))
    return np.asarray(opaque & (count * (squares - _WEAK_DEVIATION**2 * count) < total * total))


def _edges(luma: Array) -> Array:
    """Mark pixels next to a Sobel gradient that is as steep as a step of `_EDGE_STEP`."""
    steep = np.empty(luma.shape, np.int32)
    _mark_steep(np.pad(luma, 1, mode="edge"), steep)
    return np.asarray(_window_sums(steep, 1) > 0)


def _highlights(luma: Array, opaque: Array) -> Array:
    """Mark bright pixels that are also brighter than their window, so that a white wall is not a highlight."""
    count, total = (_window_sums(values, _HIGHLIGHT_REACH) for values in (opaque, luma * opaque))
    return np.asarray(opaque & (luma >= _HIGHLIGHT_LEAST) & ((luma - _HIGHLIGHT_LEAD) * count >= total))


def bounding_box(mask: Array) -> tuple[slice, slice]:
    """Give the rows and columns of the smallest box around a mask that is not empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)


def error_maps(render: Image, truth: Image) -> dict[str, Floats]:
    """Compute each pixel's "mse" and "mae" over its channels. All regions share these maps."""
    gap = np.abs(as_floats(render) - as_floats(truth))
    evenly = np.full(gap.shape[2], 1 / gap.shape[2], np.float32)
    return {"mse": (gap * gap) @ evenly, "mae": gap @ evenly}


def _window_sums(values: Array, reach: int) -> Array:
    """Sum over the square around each pixel, as far as it lies inside the image."""
    sums = np.empty(values.shape, np.int32)
    columns = np.zeros(values.shape[1] + 2 * reach + 1, np.int32)
    _slide(np.ascontiguousarray(values, np.int32), reach, columns, sums)
    return sums


@kernel
def _slide(values: Array, reach: int, columns: Array, sums: Array) -> None:
    height, width = values.shape
    inside, entering = columns[reach + 1 :], columns[2 * reach + 1 :]
    for y in range(-reach, height):
        if y + reach < height:
            for x in range(width):
                inside[x] += values[y + reach, x]
        if y > reach:
            for x in range(width):
                inside[x] -= values[y - reach - 1, x]
        if y >= 0:
            total = 0
            for x in range(reach):
                total += inside[x]
            for x in range(width):
                total += entering[x] - columns[x]
                sums[y, x] = total


@kernel
def _luma(image: Array, luma: Array) -> None:
    """Compute luma with the Rec. 709 weights, in 256ths."""
    for y in range(luma.shape[0]):
        for x in range(luma.shape[1]):
            luma[y, x] = (54 * image[y, x, 0] + 183 * image[y, x, 1] + 19 * image[y, x, 2] + 128) >> 8


@kernel
def _mark_steep(padded: Array, steep: Array) -> None:
    for y in range(steep.shape[0]):
        top, middle, bottom = padded[y], padded[y + 1], padded[y + 2]
        for x in range(steep.shape[1]):
            across = top[x + 2] - top[x] + 2 * (middle[x + 2] - middle[x]) + bottom[x + 2] - bottom[x]
            down = bottom[x] - top[x] + 2 * (bottom[x + 1] - top[x + 1]) + bottom[x + 2] - top[x + 2]
            steep[y, x] = across * across + down * down >= (4 * _EDGE_STEP) ** 2
