"""VGG16 on the CPU. Bands of rows flow through all its layers, with nothing computed twice and no layer held whole."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from splatscore.compute.simd import aligned_zeros
from splatscore.compute.threads import spans, spread, thread_count
from splatscore.metrics.lpips import layers, repeats
from splatscore.metrics.lpips.matmul import ROWS
from splatscore.metrics.lpips.networks import NETWORKS, LpipsForm, Weights
from splatscore.metrics.lpips.rows import Rows
from splatscore.metrics.lpips.transforms import LARGE, SMALL
from splatscore.metrics.lpips.winograd import convolve_tiles, scratch_size, transform_weights
from splatscore.model.arrays import Floats, Image, as_floats

_STAGES = NETWORKS["vgg"].stages
_SCHEMES = LARGE, LARGE, LARGE, SMALL, SMALL
"""For each stage. Large tiles save products, but would swell the wide stages' weights by 200 MB."""
_TILES_PER_PRODUCT = 54
"""Enough to repay fetching a layer's weights, and few enough that their transforms stay in cache."""
_MOST_THREADS_PER_PASS = 8
"""Bands grow with the threads that share them. More threads than this work on other views."""

_scratch = threading.local()


class Vgg:
    def __init__(self, weights: Weights) -> None:
        self.linear = weights.linear
        self.biases = {index: bias for index, (_, bias) in weights.convolutions.items()}
        schemes = {
            layer.index: scheme for stage, scheme in zip(_STAGES, _SCHEMES, strict=True) for layer in stage.convolutions
        }
        first, *later = schemes
        transformed = spread(lambda index: transform_weights(weights.convolutions[index][0], schemes[index]), later)
        self.kernels = {first: aligned_zeros(27, 64), **dict(zip(later, transformed, strict=True))}
        self.kernels[first][:] = weights.convolutions[first][0].transpose(2, 3, 1, 0).reshape(27, 64)

    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """For each stage, (renders, h, w) distances from the truth, whose features are computed once."""
        return _Pass(self, [truth, *renders], form).run()


class _Step:
    """Fills `target` from `source`, `band` source rows at a time, once `margin` more rows are there."""

    def __init__(self, work: Callable[[int, int], None], source: Rows, band: int, margin: int) -> None:
        self.work, self.source, self.band, self.margin = work, source, band, margin
        self.done = 0

    def advance(self) -> bool:
        stop = min(self.done + self.band, self.source.height)
        if self.done == stop or self.source.filled < min(stop + self.margin, self.source.height):
            return False
        self.work(self.done, stop)
        self.done = stop
        return True


class _Pass:
    """One truth and its renders on their way through the network."""

    def __init__(self, network: Vgg, images: Sequence[Image], form: LpipsForm) -> None:
        self.network, self.images, self.form = network, images, form
        self.threads = min(thread_count(), _MOST_THREADS_PER_PASS)
        height, width = images[0].shape[:2]
        sizes = [(height >> level, width >> level) for level in range(len(_STAGES))]
        bands = [self._band(size[1], scheme.tile) for size, scheme in zip(sizes, _SCHEMES, strict=True)]
        self.maps = [np.empty((len(images) - 1, *size), np.float32) for size in sizes]
        self.pixels = source = Rows(len(images), height, width, 3, bands[0] + 2)
        self.steps: list[_Step] = []
        for level, stage in enumerate(_STAGES):
            band = bands[level]
            for layer in stage.convolutions:
                # A convolution that waits for one row of margin leaves a whole band unread.
                capacity = band if layer is stage.convolutions[-1] else 2 * band + 1
                target = Rows(len(images), *sizes[level], layer.outputs, capacity)
                work = partial(self._convolve_tiles, _SCHEMES[level].tile) if layer.index else self._convolve_pixels
                self.steps.append(_Step(partial(work, layer.index, source, target), source, band, 1))
                source = target
            pooled = None
            if level + 1 < len(_STAGES):
                pooled = Rows(len(images), *sizes[level + 1], layer.outputs, bands[level + 1] + band // 2 + 1)
            self.steps.append(_Step(partial(self._compare_and_pool, level, source, pooled), source, band, 0))
            source = pooled or source

    def _band(self, width: int, tile: int) -> int:
        tiles_in_row = len(self.images) * -(-width // tile)
        return tile * -(-self.threads * _TILES_PER_PRODUCT // tiles_in_row)

    def run(self) -> list[Floats]:
        while self.pixels.filled < self.pixels.height:
            self._enter(self.pixels.filled, min(self.steps[0].done + self.steps[0].band + 1, self.pixels.height))
            # The deepest step that can advance goes first, so that no ring is overrun.
            index = 0
            while index >= 0:
                index += 1 if index < len(self.steps) and self.steps[index].advance() else -1
        # The steps refer back to this pass, and would keep its rings alive until a garbage collection.
        self.steps.clear()
        return self.maps

    def _enter(self, start: int, stop: int) -> None:
        for image, values, contents in zip(self.images, self.pixels.values, self.pixels.contents, strict=True):
            pixels = np.ascontiguousarray(as_floats(image[start:stop, :, :3]))
            layers.enter_pixels(
                pixels, pixels.view(np.uint32), self.form.gain, self.form.offset, start, values, contents
            )
        self.pixels.filled = stop

    def _share(self, count: int) -> list[tuple[int, int]]:
        return spans(count, -(-count // self.threads))

    def _convolve_pixels(self, index: int, source: Rows, target: Rows, start: int, stop: int) -> None:
        size = source.height, source.width

        def convolve(span: tuple[int, int]) -> None:
            rows = start + span[0], start + span[1]
            repeats.hash_convolution(source.contents, target.contents, *size, *rows)
            parameters = self.network.kernels[index], self.network.biases[index]
            layers.convolve_pixels(source.values, target.values, target.contents, *size, *rows, *parameters)

        spread(convolve, self._share(stop - start))
        target.filled = stop

    def _convolve_tiles(self, tile: int, index: int, source: Rows, target: Rows, start: int, stop: int) -> None:
        size = source.height, source.width
        repeats.hash_convolution(source.contents, target.contents, *size, start, stop)
        most = len(self.images) * -(-(stop - start) // tile) * -(-source.width // tile)
        fresh, repeated = np.empty((most, 3), np.int64), np.empty((most, 5), np.int64)
        fresh_count, repeat_count = repeats.sort_tiles(target.contents, *size, start, stop, tile, fresh, repeated)

        def convolve(span: tuple[int, int]) -> None:
            if not hasattr(_scratch, "memory"):
                _scratch.memory = aligned_zeros(scratch_size(2 * _TILES_PER_PRODUCT, 512))
            tiles = fresh[span[0] * ROWS : min(span[1] * ROWS, fresh_count)]
            parameters = self.network.kernels[index], self.network.biases[index]
            convolve_tiles(source.values, target.values, *size, tile, tiles, *parameters, _scratch.memory)

        rounds = max(1, round(fresh_count / (self.threads * _TILES_PER_PRODUCT)))
        calls = -(-fresh_count // ROWS)
        spread(convolve, spans(calls, -(-calls // (rounds * self.threads))))
        if repeat_count:
            copy = partial(repeats.copy_tiles, target.values, target.height, tile, repeated[:repeat_count])
            spread(lambda groups: copy(*groups), self._share(target.values.shape[2]))
        target.filled = stop

    def _compare_and_pool(self, level: int, source: Rows, pooled: Rows | None, start: int, stop: int) -> None:
        epsilons = np.float32(self.form.inner_epsilon), np.float32(self.form.outer_epsilon)

        def finish(pairs: tuple[int, int]) -> None:
            top, bottom = start + 2 * pairs[0], min(start + 2 * pairs[1], stop)
            layers.compare_rows(
                source.values, source.contents, top, bottom, self.network.linear[level], *epsilons, self.maps[level]
            )
            if pooled:
                layers.pool_rows(
                    source.values, source.contents, pooled.values, pooled.contents, pooled.width, top // 2, bottom // 2
                )

        spread(finish, self._share(-(-(stop - start) // 2)))
        if pooled:
            pooled.filled = stop // 2
