"""The CUDA renderer's kernels. They move data; the arithmetic is that of `rendering.rules`, as on the CPU.

A region is (left, right, top, bottom) in tiles, and so is a splat's box. Right and bottom lie just outside.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda
from numba.extending import overload

from splatscore.compute import lanewise
from splatscore.compute.harmonics import harmonics
from splatscore.compute.kernels import cache_folder, inline
from splatscore.compute.numba_internals import cache_cuda_kernel
from splatscore.compute.simd import LANES
from splatscore.model.arrays import Array, Floats
from splatscore.model.splats import SH_COEFFICIENTS
from splatscore.rendering.binning import FORM, GAUSSIAN_COLUMNS, OPACITY, RED, SURFEL_COLUMNS, U, V
from splatscore.rendering.rules import (
    FAINTEST_ALPHA,
    Setup,
    Triple,
    blend,
    gaussian_exponent,
    on_screen,
    project_gaussian,
    project_surfel,
    surfel_exponent,
    to_camera,
    view_direction,
)

F = np.float32
Region = tuple[int, int, int, int]

TILE = 16
"""The trainers' own, so that their cut through a splat's tail always falls between two tiles."""
THREADS = TILE * TILE
_MOST_TERMS = SH_COEFFICIENTS[-1]


def _kernel(function: Callable[..., None]) -> Any:
    compiled = cuda.jit(function)
    # `cache=True` would watch this file alone, and miss a change to the rules.
    cache_cuda_kernel(compiled, cache_folder(function))
    return compiled


def _on_device(function: Callable[..., Any], body: Callable[..., Any]) -> None:
    overload(function, target="cuda", strict=False)(lambda *_: body)


for _function in lanewise.where, lanewise.minimum, lanewise.maximum, lanewise.absolute, lanewise.sqrt:
    _on_device(_function, _function)
# The plain bodies of these would be compiled in float64, which most GPUs run at a fraction of the speed.
_on_device(lanewise.floor, lambda x: math.floor(x))
_on_device(lanewise.ceil, lambda x: math.ceil(x))
_on_device(lanewise.exp2, lambda x: math.exp2(x))
_on_device(lanewise.log2_or_above, lambda x: math.log2(x))


@inline
def _three(table: Floats, row: int | np.uint32, column: int) -> Triple:
    return table[row, column], table[row, column + 1], table[row, column + 2]


@inline
def _put_three(table: Floats, row: int, column: int, values: Triple) -> None:
    table[row, column], table[row, column + 1], table[row, column + 2] = values


@inline
def _plus(sums: Triple, weight: F, values: Triple) -> Triple:
    return sums[0] + weight * values[0], sums[1] + weight * values[1], sums[2] + weight * values[2]


@inline
def _packed_three(batches: Floats, splat: int, field: int) -> Triple:
    batch, lane = splat // LANES, splat % LANES
    return batches[batch, field, lane], batches[batch, field + 1, lane], batches[batch, field + 2, lane]


@inline
def _colour(setup: Setup, mean: Triple, sh: Floats, splat: int) -> Triple:
    x, y, z = view_direction(setup, mean)
    basis, rgb = harmonics(x, y, z), (F(0.5), F(0.5), F(0.5))
    for term in range(_MOST_TERMS):
        if term < len(sh):
            rgb = _plus(rgb, basis[term], (sh[term, 0, splat], sh[term, 1, splat], sh[term, 2, splat]))
    return max(rgb[0], F(0)), max(rgb[1], F(0)), max(rgb[2], F(0))


@_kernel
def project(setup: Setup, batches: Floats, sh: Floats, records: Floats, boxes: Array, depths: Floats) -> None:
    """A thread to a splat. `sh` is (terms, 3, N). `boxes` comes in as zeros, which an unseen splat keeps."""
    splat = cuda.grid(1)
    if splat >= len(depths):
        return
    mean, opacity = _packed_three(batches, splat, 0), batches[splat // LANES, 9, splat % LANES]
    centre = to_camera(setup, mean)
    depths[splat] = centre[2]
    if not centre[2] > setup.near:
        return
    shape = _packed_three(batches, splat, 3) + _packed_three(batches, splat, 6)
    if setup.surfels:
        drawable, u, v, rows, normal, tight, tiles = project_surfel(setup, centre, shape, opacity)
        form = rows[0]
        _put_three(records, splat, FORM + 3, rows[1])
        _put_three(records, splat, FORM + 6, rows[2])
        _put_three(records, splat, FORM + 9, normal)
    else:
        drawable, u, v, opacity, form, tight, tiles = project_gaussian(setup, centre, shape, opacity)
    left, right, top, bottom = on_screen(setup, tight, tiles)
    if drawable and opacity >= FAINTEST_ALPHA and left < right and top < bottom:
        _put_three(records, splat, RED, _colour(setup, mean, sh, splat))
        _put_three(records, splat, U, (u, v, opacity))
        _put_three(records, splat, FORM, form)
        boxes[splat, 0], boxes[splat, 1] = int(left) // TILE, (int(right) + TILE - 1) // TILE
        boxes[splat, 2], boxes[splat, 3] = int(top) // TILE, (int(bottom) + TILE - 1) // TILE


@inline
def _within(boxes: Array, splat: int, region: Region) -> Region:
    """The part of a splat's box that lies in the region, counted from the region's corner."""
    left, right, top, bottom = region
    return (
        max(int(boxes[splat, 0]), left) - left,
        min(int(boxes[splat, 1]), right) - left,
        max(int(boxes[splat, 2]), top) - top,
        min(int(boxes[splat, 3]), bottom) - top,
    )


@_kernel
def count_tiles(region: Region, order: Array, boxes: Array, counts: Array) -> None:
    """How many of the region's tiles each splat reaches, from near to far."""
    rank = cuda.grid(1)
    if rank < len(order):
        left, right, top, bottom = _within(boxes, order[rank], region)
        counts[rank] = max(right - left, 0) * max(bottom - top, 0)


@_kernel
def enlist(region: Region, order: Array, boxes: Array, ends: Array, tiles: Array, owners: Array) -> None:
    """Write an entry for each of those tiles. `ends` is the running sum of the counts."""
    rank = cuda.grid(1)
    if rank < len(order):
        splat, entry = order[rank], ends[rank]
        left, right, top, bottom = _within(boxes, splat, region)
        for y in range(top, bottom):
            for x in range(left, right):
                entry -= 1
                tiles[entry], owners[entry] = y * (region[1] - region[0]) + x, splat


@functools.cache
def blend_kernel(surfels: bool, geometry: bool) -> Any:
    """A block to a tile and a thread to a pixel. Each kind is compiled apart, to carry only the sums that it needs."""
    columns = SURFEL_COLUMNS if surfels else GAUSSIAN_COLUMNS
    staged_columns = columns + 1

    def blend_tiles(
        setup: Setup,
        region: Region,
        records: Floats,
        depths: Floats,
        owners: Array,
        starts: Array,
        colour: Floats,
        planes: Floats,
    ) -> None:
        """`colour` and `planes` cover the region. The planes are alpha, and then the geometry maps."""
        staged = cuda.shared.array((THREADS, staged_columns), np.float32)
        tile, thread = cuda.blockIdx.x, cuda.threadIdx.x
        across = region[1] - region[0]
        # The 32 threads that run in step cover 8×4 pixels, which a small splat misses more often than 16×2.
        x = tile % across * TILE + thread // 128 * 8 + thread % 8
        y = tile // across * TILE + thread % 128 // 8
        inside = y < colour.shape[0] and x < colour.shape[1]
        screen_x, screen_y = F(region[0] * TILE + x), F(region[2] * TILE + y)

        transmittance = F(1) if inside else F(-1)
        rgb = normal = F(0), F(0), F(0)
        depth_sum = inverse_depth = median_depth = overdraw = F(0)
        stop = starts[tile + 1]
        for first in range(starts[tile], stop, THREADS):
            # This also holds back the next splats until every thread is done with the last.
            if not cuda.syncthreads_or(np.int32(transmittance > F(0))):
                break
            if first + thread < stop:
                splat = owners[first + thread]
                for column in range(columns):
                    staged[thread, column] = records[splat, column]
                if geometry:
                    staged[thread, columns] = depths[splat]
            cuda.syncthreads()
            # Unsigned, or every look-up would first test for a negative index.
            count, at = np.uint32(min(THREADS, stop - first)), np.uint32(0)
            while at < count and transmittance > F(0):
                dx, dy, form = screen_x - staged[at, U], screen_y - staged[at, V], _three(staged, at, FORM)
                if surfels:
                    rows = form, _three(staged, at, FORM + 3), _three(staged, at, FORM + 6)
                    exponent, depth = surfel_exponent(rows, dx, dy, setup.near)
                else:
                    exponent, depth = gaussian_exponent(form, dx, dy), staged[at, columns]
                weight, after = blend(setup, staged[at, OPACITY], exponent, transmittance)
                if weight > F(0):
                    rgb = _plus(rgb, weight, _three(staged, at, RED))
                    if geometry:
                        depth_sum += weight * depth
                        inverse_depth += weight / depth
                        median_depth = depth if transmittance > F(0.5) else median_depth
                        overdraw += F(1)
                        if surfels:
                            normal = _plus(normal, weight, _three(staged, at, FORM + 9))
                transmittance, at = after, np.uint32(at + 1)

        if inside:
            colour[y, x, 0], colour[y, x, 1], colour[y, x, 2] = rgb
            planes[0, y, x] = F(1) - abs(transmittance)
            if geometry:
                planes[1, y, x], planes[2, y, x] = depth_sum, inverse_depth
                planes[3, y, x], planes[4, y, x] = median_depth, overdraw
                if surfels:
                    planes[5, y, x], planes[6, y, x], planes[7, y, x] = normal

    # Numba names cache files after this. Processes that compile different kinds at once must not share any.
    blend_tiles.__qualname__ += f"_{surfels:d}{geometry:d}"
    return _kernel(blend_tiles)
