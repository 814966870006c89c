"""Project a model, and list the splats that reach each tile of the screen."""

import numpy as np

from splatscore.compute.harmonics import harmonics
from splatscore.compute.kernels import inline, kernel
from splatscore.compute.simd import LANES, Lanes, item, lane_bits, lowest_bit, store
from splatscore.model.arrays import Array, Floats
from splatscore.model.splats import SH_C0
from splatscore.rendering.packing import load_batch
from splatscore.rendering.rules import (
    FAINTEST_ALPHA,
    Setup,
    on_screen,
    project_gaussian,
    project_surfel,
    to_camera,
    view_direction,
)

F = np.float32
BLOCK = 4
"""The side, in pixels, of the square that one vector holds."""
TILE_BLOCKS = 8
"""A tile is this many blocks wide, so that one 64-bit word has a bit for each of its blocks."""
TILE = BLOCK * TILE_BLOCKS

# The columns of a projected splat's record. A Gaussian's form is its conic; a surfel's is a matrix and normal.
RED, U, V, OPACITY, FORM = 0, 3, 4, 5, 6
GAUSSIAN_COLUMNS, SURFEL_COLUMNS = FORM + 3, FORM + 12
_BOX, _DEPTH, _BASIS = SURFEL_COLUMNS, SURFEL_COLUMNS + 4, SURFEL_COLUMNS + 5


@inline
def _stage(staged: Floats, first: int, vectors: tuple[Lanes, ...]) -> None:
    for index in range(len(vectors)):
        store(staged, (first + index) * LANES, vectors[index])


@kernel
def project(
    setup: Setup,
    surfels: bool | None,
    batches: Floats,
    sh: Floats,
    first: int,
    last: int,
    records: Floats,
    boxes: Array,
    depths: Floats,
    counts: Array,
) -> int:
    """Project a span of batches, and count in `counts` (rows, columns) the splats that reach each tile.

    The visible splats' records, boxes (first and last block, across and down) and depths are written side by
    side from the span's first splat on. Returns the index after the last one written.

    `surfels` is None for Gaussians, so that Numba leaves out the code for surfels and compiles sooner.
    """
    staged = np.empty((_BASIS + 25) * LANES, F)
    columns, terms = records.shape[1], sh.shape[1]
    out = first * LANES
    for batch in range(first, last):
        mean, shape, opacity = load_batch(batches, batch)
        centre = to_camera(setup, mean)
        if surfels is not None:
            drawable, u, v, rows, normal, tight, tiles = project_surfel(setup, centre, shape, opacity)
            _stage(staged, FORM, rows[0] + rows[1] + rows[2] + normal)
        else:
            drawable, u, v, opacity, conic, tight, tiles = project_gaussian(setup, centre, shape, opacity)
            _stage(staged, FORM, conic)
        left, right, top, bottom = on_screen(setup, tight, tiles)
        visible = lane_bits(drawable & (opacity >= FAINTEST_ALPHA) & (left < right) & (top < bottom))
        if not visible:
            continue
        _stage(staged, U, (u, v, opacity))
        _stage(staged, _BOX, (left, right - F(1), top, bottom - F(1), centre[2]))
        if terms > 1:
            x, y, z = view_direction(setup, mean)
            _stage(staged, _BASIS, harmonics(x, y, z))
        while visible:
            lane = lowest_bit(visible)
            visible &= visible - np.uint64(1)
            at = (batch * LANES + lane) * terms * 3
            red, green, blue = F(0.5), F(0.5), F(0.5)
            for term in range(terms):
                basis = item(staged, (_BASIS + term) * LANES + lane) if term else F(SH_C0)
                red += basis * item(sh, at + 3 * term)
                green += basis * item(sh, at + 3 * term + 1)
                blue += basis * item(sh, at + 3 * term + 2)
            row = np.uint64(out)
            records[row, 0], records[row, 1], records[row, 2] = (max(red, F(0)), max(green, F(0)), max(blue, F(0)))
            for column in range(U, GAUSSIAN_COLUMNS):
                records[row, column] = item(staged, column * LANES + lane)
            for column in range(GAUSSIAN_COLUMNS, columns):
                records[row, column] = item(staged, column * LANES + lane)
            for side in range(4):
                boxes[row, side] = np.int32(item(staged, (_BOX + side) * LANES + lane)) >> 2
            depths[row] = item(staged, _DEPTH * LANES + lane)
            for tile_y in range(boxes[row, 2] >> 3, (boxes[row, 3] >> 3) + 1):
                for tile_x in range(boxes[row, 0] >> 3, (boxes[row, 1] >> 3) + 1):
                    counts[np.uint64(tile_y), np.uint64(tile_x)] += 1
            out += 1
    return out


@kernel
def append_to_tiles(
    boxes: Array, depth_bits: Array, start: int, stop: int, top: int, cursors: Array, entries: Array
) -> None:
    """Append (depth bits << 32 | record) to the lists of the tile rows that `cursors` covers, from `top` down."""
    for record in range(start, stop):
        row = np.uint64(record)
        entry = np.uint64(depth_bits[row]) << np.uint64(32) | row
        for tile_y in range(max((boxes[row, 2] >> 3) - top, 0), min((boxes[row, 3] >> 3) + 1 - top, len(cursors))):
            for tile_x in range(boxes[row, 0] >> 3, (boxes[row, 1] >> 3) + 1):
                y, x = np.uint64(tile_y), np.uint64(tile_x)
                entries[np.uint64(cursors[y, x])] = entry
                cursors[y, x] += 1


@inline
def sort_by_depth(entries: Array, spare: Array, buckets: Array) -> Array:
    """Sort the entries from near to far, into one of the two arrays. A radix sort keeps equal depths in file order."""
    count = len(entries)
    nearest, farthest = np.uint64(0xFFFFFFFF), np.uint64(0)
    for index in range(count):
        depth = entries[index] >> np.uint64(32)
        nearest, farthest = min(nearest, depth), max(farthest, depth)
    bits = 0
    while count and (farthest - nearest) >> np.uint64(bits):
        bits += 1
    # Few buckets are faster for a short list, and few passes are faster for a long one.
    widest = 6 if count < 128 else 8 if count < 1024 else 12
    passes = (bits + widest - 1) // widest
    origin = nearest << np.uint64(32)
    for step in range(passes):
        digit_bits = (bits + passes - 1) // passes
        shift, digits = np.uint64(32 + step * digit_bits), np.uint64((1 << digit_bits) - 1)
        for digit in range(1 << digit_bits):
            buckets[digit] = 0
        for index in range(count):
            buckets[(entries[index] - origin) >> shift & digits] += 1
        filled = 0
        for digit in range(1 << digit_bits):
            buckets[digit], filled = filled, filled + buckets[digit]
        for index in range(count):
            bucket = (entries[index] - origin) >> shift & digits
            spare[buckets[bucket]] = entries[index]
            buckets[bucket] += 1
        entries, spare = spare, entries
    return entries
