"""AlexNet on the CPU. Its features are small, so each layer is held whole.

Folding blocks of pixels into channels turns its 11×11 and 5×5 convolutions into 3×3 ones, like the rest.
"""

from collections.abc import Sequence

import numpy as np

from splatscore.compute.simd import LANES
from splatscore.compute.threads import free_threads, spans, spread
from splatscore.metrics.lpips.layers import compare_rows
from splatscore.metrics.lpips.networks import NETWORKS, LpipsForm, Weights
from splatscore.metrics.lpips.rows import Rows
from splatscore.metrics.lpips.transforms import LARGE, SMALL
from splatscore.metrics.lpips.winograd import Layer
from splatscore.model.arrays import Floats, Image, as_floats

_FIRST, _SECOND, *_LATER = (stage.convolutions[0] for stage in NETWORKS["alex"].stages)
_BLOCK_ROWS_AT_ONCE = 16


class AlexNet:
    """Features are (images, H, channel groups, W, LANES)."""

    def __init__(self, weights: Weights) -> None:
        self.linear = weights.linear
        kernel, bias = weights.convolutions[_FIRST.index]
        self.first = Layer(_folded(kernel, _FIRST.stride, 0, 0), bias, LARGE)
        kernel, bias = weights.convolutions[_SECOND.index]
        phases = [_folded(kernel, 2, down, across) for down in (0, 1) for across in (0, 1)]
        self.second = Layer(np.concatenate(phases), np.tile(bias, 4), SMALL)
        self.later = [Layer(*weights.convolutions[layer.index], SMALL) for layer in _LATER]

    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """Give each stage's (renders, h, w) distances. The ground truth's features are computed only once."""
        # The first layer has no padding once it is folded, so its outermost outputs do not count.
        rows = _convolved(self.first, _folded_pixels([truth, *renders], form))
        maps = [self._distances(rows, 0, form)[:, 1:-1, 1:-1]]
        pooled = _pooled(rows.whole[:, 1:-1, :, 1:-1])
        del rows  # Half a gigabyte at 16 megapixels.
        rows = self._second_layer(pooled)
        maps.append(self._distances(rows, 1, form))
        rows = _rows_of(_pooled(rows.whole))
        for level, layer in enumerate(self.later, 2):
            rows = _convolved(layer, rows)
            maps.append(self._distances(rows, level, form))
        return maps

    def _second_layer(self, features: Floats) -> Rows:
        images, height, groups, width, _ = features.shape
        folded = Rows(images, -(-height // 2), -(-width // 2), 4 * groups * LANES)
        phases = [(slice(down, None, 2), slice(across, None, 2)) for down in (0, 1) for across in (0, 1)]
        for block, (down, across) in zip(np.split(folded.whole, 4, axis=2), phases, strict=True):
            part = features[:, down, :, across]
            block[:, : part.shape[1], :, : part.shape[3]] = part
        out = Rows(images, height, width, _SECOND.outputs)
        for block, (down, across) in zip(
            np.split(_convolved(self.second, folded).whole, 4, axis=2), phases, strict=True
        ):
            part = out.whole[:, down, :, across]
            part[:] = block[:, : part.shape[1], :, : part.shape[3]]
        return out

    def _distances(self, rows: Rows, level: int, form: LpipsForm) -> Floats:
        maps = np.empty((len(rows.values) - 1, rows.height, rows.width), np.float32)
        # Different hashes, because no feature is known to equal the ground truth's.
        rows.contents[1:] = 1

        def compare(span: tuple[int, int]) -> None:
            compare_rows(rows.values, rows.contents, *span, self.linear[level], *form.epsilons, maps)

        spread(compare, spans(rows.height, 32))
        return maps


def _folded(kernel: Floats, block: int, down: int, across: int) -> Floats:
    """A kernel as a 3×3 one over blocks of pixels, for the output at one place within its block."""
    spare = 3 * block - kernel.shape[2]
    padded = np.pad(kernel, [(0, 0), (0, 0), (down, spare - down), (across, spare - across)])
    return (
        padded.reshape(*kernel.shape[:2], 3, block, 3, block).transpose(0, 3, 5, 1, 2, 4).reshape(len(kernel), -1, 3, 3)
    )


def _folded_pixels(images: Sequence[Image], form: LpipsForm) -> Rows:
    block, padding = _FIRST.stride, _FIRST.padding
    height, width = ((side + 2 * padding - _FIRST.size) // block + 3 for side in images[0].shape[:2])
    rows = Rows(len(images), height, width, 3 * block**2)

    def fold(piece: tuple[int, int, int]) -> None:
        image, top, bottom = piece
        first = top * block - padding
        strip = np.zeros(((bottom - top) * block, width * block * 3), np.float32)
        pixels = as_floats(images[image][max(first, 0) : first + len(strip), : width * block - padding, :3])
        gain, offset = (np.tile(values, pixels.shape[1]) for values in (form.gain, form.offset))
        strip[max(-first, 0) :, 3 * padding :][: len(pixels), : len(gain)] = (
            pixels.reshape(len(pixels), len(gain)) * gain + offset
        )
        channels = strip.reshape(-1, block, width, block * 3).swapaxes(1, 2).reshape(bottom - top, width, -1, LANES)
        rows.whole[image, top:bottom] = channels.swapaxes(1, 2)

    spread(fold, [(image, *span) for image in range(len(images)) for span in spans(height, _BLOCK_ROWS_AT_ONCE)])
    return rows


def _pooled(features: Floats) -> Floats:
    """3×3 maxima, with a stride of 2."""

    def pool(values: Floats) -> Floats:
        values = np.maximum(np.maximum(values[:-2:2], values[1:-1:2]), values[2::2])
        return np.maximum(np.maximum(values[:, :, :-2:2], values[:, :, 1:-1:2]), values[:, :, 2::2])

    return np.array(spread(pool, list(features)))


def _rows_of(features: Floats) -> Rows:
    images, height, groups, width, _ = features.shape
    rows = Rows(images, height, width, groups * LANES)
    rows.whole[:] = features
    return rows


def _convolved(layer: Layer, source: Rows) -> Rows:
    target = Rows(len(source.values), source.height, source.width, len(layer.bias))
    corners = np.mgrid[: len(source.values), : source.height : layer.tile, : source.width : layer.tile]
    tiles = np.ascontiguousarray(corners.reshape(3, -1).T, np.int64)
    spread(lambda task: task(), layer.tasks(source, target, tiles, free_threads()))
    return target
