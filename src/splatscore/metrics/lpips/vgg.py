"""VGG16 on the CPU. Bands of rows flow through all its layers, with nothing computed twice and no layer held whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from splatscore.compute.pipeline import Turn, run_pipeline
from splatscore.compute.simd import aligned_zeros
from splatscore.compute.threads import free_threads, spans, spread, thread_count
from splatscore.metrics.lpips import layers, repeats
from splatscore.metrics.lpips.networks import NETWORKS, LpipsForm, Stage, Weights
from splatscore.metrics.lpips.rows import Rows, Workspace
from splatscore.metrics.lpips.transforms import LARGE, SMALL
from splatscore.metrics.lpips.winograd import TILES_PER_PRODUCT, Layer
from splatscore.model.arrays import Floats, Image, as_floats, read_only

_SCHEMES = LARGE, LARGE, LARGE, SMALL, SMALL
"""One for each stage. In the last two, large tiles would add 200 MB of weights and double the rounding error."""
_LEAST_BAND_PIXELS = 38_000, 18_000, 7_200, 4_200, 4_200
"""The fewest pixels in a band of each stage, counted over all images.

Small bands are slow, because each turn holds the interpreter lock and fills its last product only in part. These are
large enough for two threads, so a pass can reuse the last one's memory however many threads it had.
"""
_MOST_THREADS_PER_PASS = 8
"""Bands grow with the threads that share them. More threads than this work on other views."""


class Vgg:
    def __init__(self, weights: Weights, stages: Sequence[Stage] = NETWORKS["vgg"].stages) -> None:
        self.linear, self.stages = weights.linear, stages
        schemes = {
            layer.index: scheme for stage, scheme in zip(stages, _SCHEMES, strict=False) for layer in stage.convolutions
        }
        first, *later = schemes
        made = spread(lambda index: Layer(*weights.convolutions[index], schemes[index]), later)
        self.layers = dict(zip(later, made, strict=True))
        kernel, self.first_bias = weights.convolutions[first]
        self.first_kernel = aligned_zeros(27, 64)
        self.first_kernel[:] = kernel.transpose(2, 3, 1, 0).reshape(27, 64)

    def distance_maps(self, truth: Image, renders: Sequence[Image], form: LpipsForm) -> list[Floats]:
        """Give each stage's (renders, h, w) distances. The ground truth's features are computed only once."""
        flow = _Pass(self, [truth, *renders], form)
        with Workspace() as workspace:
            run_pipeline(flow.steps(workspace), min(thread_count(), _MOST_THREADS_PER_PASS))
        return flow.maps


@dataclass(eq=False)
class _Step:
    """Fills `target` from `source`, `band` source rows at a time, once `margin` more rows are there."""

    work: Callable[[int, int, int], Turn]
    height: int
    band: int
    source: Rows | None
    target: Rows | None
    margin: int = 0
    shrink: int = 1

    def __post_init__(self) -> None:
        self._plan_turn(0)

    def can_start(self) -> bool:
        """This is asked thousands of times in a pass, so its limits are worked out beforehand."""
        source, target = self.source, self.target
        return (
            (source is None or source.filled >= self.rows_needed)
            and (target is None or target.spent >= self.rows_to_free)
            and self.start < self.height
        )

    def turn(self, workers: int) -> Turn:
        stop = self.stop
        yield from self.work(self.start, stop, workers)
        self._plan_turn(stop)
        if self.source:
            self.source.spent = stop - self.margin
        if self.target:
            self.target.filled = stop // self.shrink

    def _plan_turn(self, start: int) -> None:
        self.start, self.stop = start, min(start + self.band, self.height)
        self.rows_needed = min(self.stop + self.margin, self.height)
        self.rows_to_free = self.stop // self.shrink - self.target.capacity if self.target else 0


class _Pass:
    """One pass of a ground truth image and its renders through the network."""

    def __init__(self, network: Vgg, images: Sequence[Image], form: LpipsForm) -> None:
        self.network, self.images, self.form = network, images, form
        self.sharing = min(free_threads(), _MOST_THREADS_PER_PASS)
        height, width = images[0].shape[:2]
        self.sizes: list[tuple[int, int]] = [(height >> level, width >> level) for level in range(len(network.stages))]
        self.maps = [np.empty((len(images) - 1, *size), np.float32) for size in self.sizes]

    def steps(self, workspace: Workspace) -> list[_Step]:
        count, sizes = len(self.images), self.sizes
        bands = [self._band(level) for level in range(len(sizes))]
        source = Rows(count, *sizes[0], 3, 6 * bands[0] + 1, workspace)
        steps = [_Step(partial(self._enter, source), source.height, 4 * bands[0], None, source)]
        for level, (stage, band) in enumerate(zip(self.network.stages, bands, strict=True)):
            for layer in stage.convolutions:
                # A convolution that waits for one row of margin leaves a whole band unread.
                capacity = band if layer is stage.convolutions[-1] else 2 * band + 1
                target = Rows(count, *sizes[level], layer.outputs, capacity, workspace)
                work = partial(self._convolve, self.network.layers[layer.index]) if layer.index else self._first_layer
                steps.append(_Step(partial(work, source, target), source.height, band, source, target, margin=1))
                source = target
            pooled = None
            if level + 1 < len(sizes):
                pooled = Rows(count, *sizes[level + 1], layer.outputs, bands[level + 1] + band // 2 + 1, workspace)
            finish = partial(self._compare_and_pool, level, source, pooled)
            steps.append(_Step(finish, source.height, band, source, pooled, shrink=2))
            source = pooled or source
        return steps

    def _band(self, level: int) -> int:
        """Choose how many rows a stage takes at a time, so that each thread gets enough tiles for one product."""
        width, tile = self.sizes[level][1], _SCHEMES[level].tile
        tiles_in_row = len(self.images) * -(-width // tile)
        for_products = -(-self.sharing * TILES_PER_PRODUCT // tiles_in_row)
        return tile * max(for_products, -(-_LEAST_BAND_PIXELS[level] // (len(self.images) * width * tile)))

    def _enter(self, target: Rows, start: int, stop: int, workers: int) -> Turn:
        def enter(index: int) -> None:
            pixels = np.ascontiguousarray(as_floats(self.images[index][start:stop, :, :3]))
            rings = target.values[index], target.contents[index]
            layers.enter_pixels(
                read_only(pixels), read_only(pixels.view(np.uint32)), self.form.gain, self.form.offset, start, *rings
            )

        yield [partial(enter, index) for index in range(len(self.images))]

    def _first_layer(self, source: Rows, target: Rows, start: int, stop: int, workers: int) -> Turn:
        def convolve(top: int, bottom: int) -> None:
            place = source.height, source.width, start + top, start + bottom
            repeats.hash_convolution(source.contents, target.contents, *place)
            parameters = self.network.first_kernel, self.network.first_bias
            layers.convolve_pixels(source.values, target.values, target.contents, *place, *parameters)

        yield [partial(convolve, *span) for span in _light_pieces(stop - start, workers)]

    def _convolve(self, layer: Layer, source: Rows, target: Rows, start: int, stop: int, workers: int) -> Turn:
        place, tile = (source.height, source.width, start, stop), layer.tile
        repeats.hash_convolution(source.contents, target.contents, *place)
        most = len(self.images) * -(-(stop - start) // tile) * -(-source.width // tile)
        fresh, repeated = np.empty((most, 3), np.int64), np.empty((most, 5), np.int64)
        fresh_count, repeat_count = repeats.sort_tiles(target.contents, *place, tile, fresh, repeated)
        yield layer.tasks(source, target, fresh[:fresh_count], workers)
        if repeat_count:
            copy = partial(repeats.copy_tiles, target.values, target.height, tile, repeated[:repeat_count])
            yield [partial(copy, *groups) for groups in _light_pieces(target.values.shape[2], workers)]

    def _compare_and_pool(
        self, level: int, source: Rows, pooled: Rows | None, start: int, stop: int, workers: int
    ) -> Turn:
        def finish(first_pair: int, last_pair: int) -> None:
            top, bottom = start + 2 * first_pair, min(start + 2 * last_pair, stop)
            measure = self.network.linear[level], *self.form.epsilons, self.maps[level]
            layers.compare_rows(source.values, source.contents, top, bottom, *measure)
            if pooled:
                rings = source.values, source.contents, pooled.values, pooled.contents
                layers.pool_rows(*rings, pooled.width, top // 2, bottom // 2)

        yield [partial(finish, *pairs) for pairs in _light_pieces(-(-(stop - start) // 2), workers)]


def _light_pieces(count: int, workers: int) -> list[tuple[int, int]]:
    """Cut light work into pieces only if there are many threads. A few threads find other steps to do."""
    return [(0, count)] if workers < 4 else spans(count, -(-count // (workers // 2)))
