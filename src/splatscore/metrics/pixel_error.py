"""Squared and absolute error, from which MSE, MAE and PSNR follow."""

from dataclasses import dataclass

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Doubles, Floats, Image, as_floats

# Up to 258 squared byte differences add up exactly in float32.
_STRIP_ROWS = 256


@dataclass(frozen=True)
class PixelError:
    """Mean errors of each channel, where white is 1."""

    squared: Doubles
    absolute: Doubles


def pixel_error(render: Image, truth: Image, weights: Floats | None = None) -> PixelError:
    """Both images are (H, W, C). `weights` is (H, W), with a positive sum."""
    height, width, channels = truth.shape
    if weights is not None:
        difference = np.abs(as_floats(render) - as_floats(truth))
        shares = weights / weights.sum(dtype=np.float64)
        return PixelError(
            np.einsum("yx,yxc->c", shares, difference * difference), np.einsum("yx,yxc->c", shares, difference)
        )
    white = 255 if render.dtype == truth.dtype == np.uint8 else 1

    def strip(span: tuple[int, int]) -> Doubles:
        parts = [image[span[0] : span[1]] for image in (render, truth)]
        rows = [
            np.ascontiguousarray(part if white == 255 else as_floats(part)).reshape(len(part), -1) for part in parts
        ]
        sums = np.zeros((2, width * channels), np.float32)
        _add_rows(rows[0], rows[1], sums[0], sums[1])
        return np.asarray(sums.reshape(2, width, channels).sum(axis=1, dtype=np.float64))

    squared, absolute = np.sum(spread(strip, spans(height, _STRIP_ROWS)), axis=0) / (height * width)
    return PixelError(squared / white**2, absolute / white)


@kernel
def _add_rows(render: Array, truth: Array, squared: Floats, absolute: Floats) -> None:
    for y in range(render.shape[0]):
        for x in range(render.shape[1]):
            difference = np.float32(render[y, x]) - np.float32(truth[y, x])
            squared[x] += difference * difference
            absolute[x] += abs(difference)
