"""3×3 convolution by Winograd's method, which takes 100 products for an 8×8 tile where the plain way takes 576."""

import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import maximum
from splatscore.compute.simd import LANES, aligned_zeros, item, load, prefetch, store, vectors_of
from splatscore.metrics.lpips.matmul import (
    CAN_PAIR,
    PANEL,
    ROWS,
    in_panels,
    multiply,
    multiply_paired,
    paired_input_term,
    paired_weight_terms,
    prefetch_stride,
)
from splatscore.metrics.lpips.rows import Rows, ring_slot
from splatscore.metrics.lpips.transforms import LARGE, SMALL, STEP, Scheme
from splatscore.model.arrays import Array, Doubles, Floats

F = np.float32
_LARGE_TILE = LARGE.tile
_large_to_points, _large_from_points = LARGE.to_points, LARGE.from_points
_small_to_points, _small_from_points = SMALL.to_points, SMALL.from_points

_load_panel, _ = vectors_of(PANEL)

TILES_PER_PRODUCT = 56 // ROWS * ROWS
"""Enough tiles to be worth fetching a layer's weights, and few enough that their transforms stay in cache."""

# The scratch holds one patch, whose rows are _PATCH_ROW apart, one finished row, each tile's x₀x₁, and the products.
_PATCH_ROW = (_LARGE_TILE + 2) * LANES
_FINISHED = (_LARGE_TILE + 2) * _PATCH_ROW
_INPUT_TERMS = _FINISHED + _PATCH_ROW
_PRODUCTS = _INPUT_TERMS + TILES_PER_PRODUCT * LANES

_FEWEST_PAIRED_CHANNELS = 256
"""Narrower layers see flat regions as nearly zero. Pairing them measured ten times the rounding error in LPIPS."""
_FEATURE_RMS, _NEIGHBOUR_CORRELATION = 2.0, 0.7
"""Typical of the wide layers' inputs on photographs, in both networks."""

_scratch = threading.local()


class Layer:
    """A 3×3 convolution and its ReLU, with the weights as (points, outputs / PANEL, inputs, PANEL)."""

    def __init__(self, taps: Floats, bias: Floats, scheme: Scheme) -> None:
        self.tile, self.bias = scheme.tile, bias
        panels = in_panels(taps.reshape(*taps.shape[:2], 9).T)
        of_filter = np.kron(scheme.of_filter, scheme.of_filter)
        is_paired = CAN_PAIR and taps.shape[1] >= _FEWEST_PAIRED_CHANNELS
        # A pair adds a weight to an input, which rounds least if the two are of like size.
        scales = np.ones(len(of_filter))
        if is_paired:
            sizes = np.linalg.norm(of_filter, axis=1) * taps[:PANEL].std()
            scales = np.exp2(np.rint(np.log2(_typical_inputs(scheme) / sizes)))
        self.weights = aligned_zeros(len(of_filter), *panels.shape[1:])
        scaled_filter = (of_filter * scales[:, None]).astype(F)
        np.matmul(scaled_filter, panels.reshape(9, -1), out=self.weights.reshape(len(of_filter), -1))
        self.factors = (1 / scales).astype(F)
        self.weight_terms = paired_weight_terms(self.weights).ravel() if is_paired else np.empty(0, F)

    def tasks(self, source: Rows, target: Rows, tiles: Array, threads: int) -> list[Callable[[], None]]:
        """Cut the work on the tiles at each (image, y, x) into pieces that `threads` can share evenly."""
        share = ROWS * max(1, -(-len(tiles) // (ROWS * threads)))
        starts = range(0, len(tiles), share)
        return [partial(self._apply, source, target, tiles[first : first + share]) for first in starts]

    def _apply(self, source: Rows, target: Rows, tiles: Array) -> None:
        batch = ROWS * -(-len(tiles) // (ROWS * max(1, round(len(tiles) / TILES_PER_PRODUCT))))
        size = _PRODUCTS + (len(self.weights) + 1) * (batch * max(self.weights.shape[2], len(self.bias)) + LANES)
        if len(getattr(_scratch, "memory", ())) < size:
            _scratch.memory = aligned_zeros(size)
        place = source.height, source.width, self.tile, tiles, batch
        parameters = self.weights, self.weight_terms, self.factors, self.bias
        _convolve_tiles(source.values, target.values, *place, *parameters, _scratch.memory)


def _typical_inputs(scheme: Scheme) -> Doubles:
    """The expected size of the transformed input at each of a tile's points."""
    places = np.arange(scheme.tile + 2)
    covariance = _NEIGHBOUR_CORRELATION ** abs(places - places[:, None])
    gains = np.sqrt(np.diag(scheme.of_inputs @ covariance @ scheme.of_inputs.T))
    return np.asarray(_FEATURE_RMS * np.kron(gains, gains), np.float64)


@inline
def _to_points(tile: int, source: Floats, at: int, step: int, target: Floats, to: int, target_step: int) -> None:
    for part in range(0, LANES, STEP):
        if tile == _LARGE_TILE:
            _large_to_points(source, at + part, step, target, to + part, target_step)
        else:
            _small_to_points(source, at + part, step, target, to + part, target_step)


@inline
def _from_points(tile: int, scratch: Floats, at: int, step: int, to: int, target_step: int) -> None:
    for part in range(0, LANES, STEP):
        if tile == _LARGE_TILE:
            _large_from_points(scratch, at + part, step, scratch, to + part, target_step)
        else:
            _small_from_points(scratch, at + part, step, scratch, to + part, target_step)


@inline
def _find_rows(rows: Floats, height: int, tiles: Array, margin: int, starts: Array) -> None:
    """Find where each tile's rows start in a ring, from `margin` pixels above and left of the tile."""
    slots, groups, columns = rows.shape[1], rows.shape[2], rows.shape[3]
    for index in range(len(tiles)):
        image, y, x = tiles[index, 0], tiles[index, 1] - margin, tiles[index, 2] - margin
        for row in range(starts.shape[1]):
            slot = ring_slot(y + row, height, slots)
            starts[index, row] = ((image * slots + slot) * groups * columns + x + 1) * LANES


@inline
def _multiply_points(
    scratch: Floats, weights: Floats, weight_terms: Floats, factors: Floats, group_size: int, point_size: int
) -> None:
    """Each point's products overwrite the inputs of the point before, which are used up and still in cache."""
    points, panels, inputs, _ = weights.shape
    groups, rows, is_paired = inputs // LANES, group_size // LANES, len(weight_terms) > 0
    stride, lines_per_call = prefetch_stride(rows // ROWS), (ROWS * groups + panels - 1) // panels
    for point in range(points):
        products = _PRODUCTS + point * point_size
        spectra, upcoming = products + point_size, products + 2 * point_size
        for row in range(rows if is_paired else 0):
            term = paired_input_term(scratch, spectra + row * LANES, groups, group_size)
            scratch[np.uint64(_INPUT_TERMS + row)] = term
        for panel in range(panels):
            number = point * panels + panel
            first, ahead = number * inputs * PANEL, (number + 1) * inputs * PANEL
            for row in range(0, rows, ROWS):
                for _ in range(lines_per_call):
                    prefetch(scratch, upcoming)
                    upcoming += LANES
                at, to = spectra + row * LANES, products + panel * (PANEL // LANES) * group_size + row * LANES
                if CAN_PAIR and is_paired:
                    terms = _INPUT_TERMS + row, _load_panel(weight_terms, number * PANEL), item(factors, point)
                    ahead = multiply_paired(scratch, at, to, group_size, groups, weights, first, ahead, stride, terms)
                else:
                    ahead = multiply(scratch, at, to, group_size, groups, weights, first, ahead, stride)


@kernel
def _convolve_tiles(
    source: Floats,
    target: Floats,
    height: int,
    width: int,
    tile: int,
    all_tiles: Array,
    batch: int,
    weights: Floats,
    weight_terms: Floats,
    factors: Floats,
    bias: Floats,
    scratch: Floats,
) -> None:
    """Apply the convolution, bias and ReLU from one ring of rows to another, on the tiles at each (image, y, x).

    It takes `batch` tiles at a time, which is a multiple of ROWS.
    """
    inputs, outputs, patch = source.shape[2], target.shape[2], tile + 2
    starts = np.empty((batch, patch), np.int64)
    for first in range(0, len(all_tiles), batch):
        tiles = all_tiles[first : first + batch]
        count = len(tiles)
        group_size = (count + ROWS - 1) // ROWS * ROWS * LANES
        # An odd number of cache lines between points keeps their streams from evicting each other.
        point_size = max(inputs, outputs) * group_size + LANES
        spectra = _PRODUCTS + point_size

        _find_rows(source, height, tiles, 1, starts)
        for group in range(inputs):
            for index in range(count):
                for row in range(patch):
                    at = item(starts, index * patch + row) + group * source.shape[3] * LANES
                    for column in range(2, _LARGE_TILE + 2):
                        prefetch(source, at + (tile + column) * LANES)
                    _to_points(tile, source, at, LANES, scratch, row * _PATCH_ROW, LANES)
                for column in range(patch):
                    to = spectra + column * point_size + group * group_size + index * LANES
                    for row in range(_LARGE_TILE + 2):
                        prefetch(scratch, to + min(row, patch - 1) * patch * point_size + LANES)
                    _to_points(tile, scratch, column * LANES, _PATCH_ROW, scratch, to, patch * point_size)

        _multiply_points(scratch, weights, weight_terms, factors, group_size, point_size)

        _find_rows(target, height, tiles, 0, starts)
        for group in range(outputs):
            shift = load(bias, group * LANES)
            for index in range(count):
                for column in range(patch):
                    at = _PRODUCTS + column * point_size + group * group_size + index * LANES
                    for row in range(_LARGE_TILE + 2):
                        prefetch(scratch, at + min(row, patch - 1) * patch * point_size + LANES)
                    _from_points(tile, scratch, at, patch * point_size, column * LANES, _PATCH_ROW)
                for row in range(min(tile, height - tiles[index, 1])):
                    to = item(starts, index * patch + row) + group * target.shape[3] * LANES
                    _from_points(tile, scratch, row * _PATCH_ROW, LANES, _FINISHED, LANES)
                    for column in range(0, min(tile, width - tiles[index, 2]) * LANES, LANES):
                        prefetch(target, to + tile * LANES + column)
                        store(target, to + column, maximum(load(scratch, _FINISHED + column) + shift, F(0)))
