"""AlexNet on the CPU. Its features are small, so each layer is held whole and convolved directly."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.lanewise import maximum
from splatscore.compute.simd import LANES, aligned_zeros, load, store
from splatscore.compute.threads import spans, spread, thread_count
from splatscore.metrics.lpips.layers import feature_distance
from splatscore.metrics.lpips.matmul import PANEL, ROWS, in_panels, multiply
from splatscore.metrics.lpips.networks import NETWORKS, Convolution, LpipsForm, Weights
from splatscore.model.arrays import Array, Floats, Image, as_floats

F = np.float32
_STAGES = NETWORKS["alex"].stages
_FIRST = _STAGES[0].convolutions[0]
_FOLDED_SIZE = -(-_FIRST.size // _FIRST.stride)
"""Folding each 4×4 block of pixels into 48 channels turns the first layer into a plain 3×3 convolution."""
_SPARE_ROWS = 2
"""Below each padded layer, since the last product of ROWS outputs may read past the end."""


class AlexNet:
    """Features are (channel groups, H, W, LANES)."""

    def __init__(self, weights: Weights) -> None:
        self.linear = weights.linear
        self.biases = {index: bias for index, (_, bias) in weights.convolutions.items()}
        self.kernels = {}
        for index, (values, _) in weights.convolutions.items():
            taps = values.transpose(2, 3, 1, 0)
            if index == _FIRST.index:
                spare = _FOLDED_SIZE * _FIRST.stride - _FIRST.size
                taps = _fold(np.pad(taps, [(0, spare), (0, spare), (0, 0), (0, 0)]))
            self.kernels[index] = in_panels(taps.reshape(-1, len(values)))

    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """For each stage, (renders, h, w) distances from the truth, whose features are computed once."""
        features = self._first_layer([truth, *renders], form)
        maps = [self._distances(features, 0, form)]
        for level, stage in enumerate(_STAGES[1:], 1):
            (layer,) = stage.convolutions
            features = np.stack(spread(partial(self._layer, pool=stage.pool, layer=layer), list(features)))
            maps.append(self._distances(features, level, form))
        return maps

    def _first_layer(self, images: Sequence[Image], form: LpipsForm) -> Floats:
        stride, padding = _FIRST.stride, _FIRST.padding
        height, width = ((side + 2 * padding - _FIRST.size) // stride + 1 for side in images[0].shape[:2])

        def convolve(image: Image) -> Floats:
            blocks = height + _FOLDED_SIZE - 1, width + _FOLDED_SIZE - 1
            folded = aligned_zeros(3 * stride**2 // LANES, blocks[0] + _SPARE_ROWS, blocks[1], LANES)
            for top in range(0, blocks[0], 32):
                rows = min(32, blocks[0] - top)
                first = top * stride - padding
                strip = np.zeros((rows * stride, blocks[1] * stride, 3), F)
                pixels = as_floats(image[max(first, 0) : first + len(strip), : strip.shape[1] - padding, :3])
                inside = strip[max(-first, 0) :, padding:][: len(pixels), : pixels.shape[1]]
                inside[:] = (
                    pixels.reshape(len(pixels), -1) * np.tile(form.gain, pixels.shape[1])
                    + np.tile(form.offset, pixels.shape[1])
                ).reshape(pixels.shape)
                folded[:, top : top + rows] = np.moveaxis(_fold(strip).reshape(rows, blocks[1], -1, LANES), 2, 0)
            return self._convolve(folded, _FIRST.index, _FOLDED_SIZE)

        return np.stack(spread(convolve, images))

    def _layer(self, features: Floats, pool: int, layer: Convolution) -> Floats:
        if pool:
            for axis in 1, 2:
                along = np.moveaxis(features, axis, 0)
                count = (len(along) - pool) // 2 + 1
                features = np.moveaxis(
                    np.maximum(np.maximum(along[::2][:count], along[1::2][:count]), along[2::2]), 0, axis
                )
        pad = layer.padding
        padded = np.ascontiguousarray(np.pad(features, [(0, 0), (pad, pad + _SPARE_ROWS), (pad, pad), (0, 0)]))
        return self._convolve(padded, layer.index, layer.size)

    def _convolve(self, padded: Floats, index: int, size: int) -> Floats:
        groups, rows, columns, _ = padded.shape
        height, bias = rows - _SPARE_ROWS - size + 1, self.biases[index]
        y, x, group = np.ogrid[:size, :size, :groups]
        offsets = (((group * rows + y) * columns + x) * LANES).ravel()
        # Rows are convolved as one long line, and the outputs that straddle two of them are dropped.
        calls = -(-(height * columns - size + 1) // ROWS)
        out = np.empty((len(bias) // LANES, max(calls * ROWS, height * columns), LANES), F)
        spread(lambda span: _convolve_line(padded, offsets, self.kernels[index], bias, *span, out), spans(calls, 24))
        return out[:, : height * columns].reshape(len(out), height, columns, LANES)[:, :, : columns - size + 1]

    def _distances(self, features: Floats, level: int, form: LpipsForm) -> Floats:
        maps = np.empty((len(features) - 1, *features.shape[2:4]), F)
        flat, epsilons = maps.reshape(len(maps), -1), (F(form.inner_epsilon), F(form.outer_epsilon))
        pieces = spans(flat.shape[1], max(4096, -(-flat.shape[1] // thread_count())))
        spread(lambda span: _compare(features, self.linear[level], *epsilons, *span, flat), pieces)
        return maps


def _fold(values: Floats) -> Floats:
    """(4·h, 4·w, 3, ...) as (h, w, 48, ...)."""
    height, width, stride = len(values) // _FIRST.stride, values.shape[1] // _FIRST.stride, _FIRST.stride
    blocks = values.reshape(height, stride, width, stride, *values.shape[2:]).swapaxes(1, 2)
    return blocks.reshape(height, width, -1, *values.shape[3:])


@kernel
def _convolve_line(
    source: Floats, offsets: Array, weights: Floats, bias: Floats, first: int, last: int, out: Floats
) -> None:
    apart, panel_size = out.shape[1] * LANES, weights.shape[1] * PANEL
    for panel in range(len(weights)):
        for at in range(first * ROWS * LANES, last * ROWS * LANES, ROWS * LANES):
            to = panel * (PANEL // LANES) * apart + at
            multiply(source, at, offsets, weights, panel * panel_size, panel * panel_size, out, to, apart)
    for group in range(len(out)):
        for at in range(group * apart + first * ROWS * LANES, group * apart + last * ROWS * LANES, LANES):
            store(out, at, maximum(load(out, at) + load(bias, group * LANES), F(0)))


@kernel
def _compare(features: Floats, linear: Floats, inner: F, outer: F, start: int, stop: int, maps: Floats) -> None:
    apart = maps.shape[1] * LANES
    for image in range(1, len(features)):
        for pixel in range(start, stop):
            other = image * features.shape[1] * apart + pixel * LANES
            maps[image - 1, pixel] = feature_distance(features, pixel * LANES, other, apart, linear, inner, outer)
