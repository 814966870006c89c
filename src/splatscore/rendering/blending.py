"""Blend each tile's splats from front to back, one block of 4×4 pixels at a time."""

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import ceil, exp2, floor, log2_or_above, maximum, sqrt, where
from splatscore.compute.simd import (
    LANES,
    Lanes,
    bit_count,
    fill,
    item,
    lane_bits,
    lane_bytes,
    load,
    lowest_bit,
    prefetch,
    store,
    vectors_of,
)
from splatscore.model.arrays import Array, Floats
from splatscore.rendering.binning import BLOCK, FORM, OPACITY, RED, TILE, TILE_BLOCKS, U, V, sort_by_depth
from splatscore.rendering.rules import Setup, Triple, blend, clamp, gaussian_exponent, surfel_exponent

F = np.float32
GEOMETRY_MAPS = 7
"""Depth sum, inverse depth, median depth, overdraw, and the three axes of the normal sum."""

# The vectors of one block's running state.
_X, _Y, _TRANSMITTANCE, _COLOUR, _GEOMETRY = 0, 1, 2, 3, 6
_STATE = _GEOMETRY + GEOMETRY_MAPS
_LOOKAHEAD = 12
_FEW_BLOCKS = 6
"""Up to this many blocks are quicker to blend than to test against the ellipse."""
_BLOCK_TOPS = np.arange(0, TILE, BLOCK, dtype=F)
_LANE_OFFSETS = np.array([np.arange(LANES) % BLOCK, np.arange(LANES) // BLOCK], F)
"""The x and the y of each lane's pixel within its block."""
_load_rows, _fill_rows = vectors_of(TILE_BLOCKS)


@inline
def _blocks_between(left: int, right: int, top: int, bottom: int) -> np.uint64:
    """Return a bit for each of a tile's blocks in the rectangle. Its sides are inclusive and may lie outside."""
    ones = np.uint64(0xFFFFFFFFFFFFFFFF)
    row = np.uint64((0xFF >> (7 - min(right, 7))) & (0xFF << max(left, 0)))
    rows = (ones >> np.uint64(56 - 8 * min(bottom, 7))) & (ones << np.uint64(8 * max(top, 0)))
    return row * np.uint64(0x0101010101010101) & rows


@inline
def _blocks_in_ellipse(u: F, v: F, opacity: F, conic: Triple) -> np.uint64:
    """Return a bit for each block that a Gaussian's visible ellipse may touch. Lanes are rows of blocks."""
    # The outline is dx = slant·dy ± √(room − taper·dy²).
    scale = F(-1) / conic[0]
    slant, steepness = F(0.5) * conic[1] * scale, -conic[2] * scale
    taper = max(steepness * F(0.9999) - slant * slant, F(1e-12))
    room = (log2_or_above(_fill_rows(opacity * F(255))) + F(0.01)) * scale
    rightmost_at = slant * sqrt(room / (taper * steepness))
    top = _load_rows(_BLOCK_TOPS, 0) - v
    left_dy, right_dy = clamp(-rightmost_at, top, top + F(BLOCK - 1)), clamp(rightmost_at, top, top + F(BLOCK - 1))
    left = u + slant * left_dy - sqrt(maximum(room - taper * left_dy * left_dy, F(0)))
    right = u + slant * right_dy + sqrt(maximum(room - taper * right_dy * right_dy, F(0)))
    first = clamp(ceil((left - F(BLOCK - 1)) * F(1 / BLOCK)), F(0), F(TILE_BLOCKS))
    after = clamp(floor(right * F(1 / BLOCK)) + F(1), first, F(TILE_BLOCKS))
    return lane_bytes(exp2(after) - exp2(first))  # type: ignore[no-any-return]


@inline
def _triple(records: Floats, at: int) -> Triple:
    return item(records, at), item(records, at + 1), item(records, at + 2)


@inline
def _add(state: Floats, at: int, amount: Lanes) -> None:
    store(state, at, load(state, at) + amount)


@inline
def _add_three(state: Floats, at: int, weight: Lanes, values: Triple) -> None:
    _add(state, at, weight * values[0])
    _add(state, at + LANES, weight * values[1])
    _add(state, at + 2 * LANES, weight * values[2])


@inline
def _add_depth(state: Floats, at: int, weight: Lanes, depth: Lanes, before: Lanes) -> None:
    blended = weight > F(0)
    _add(state, at, weight * depth)
    _add(state, at + LANES, weight / depth)
    store(state, at + 2 * LANES, where(blended & (before > F(0.5)), depth, load(state, at + 2 * LANES)))
    _add(state, at + 3 * LANES, where(blended, F(1), F(0)))


@kernel
def blend_tiles(
    setup: Setup,
    surfels: bool | None,
    records: Floats,
    boxes: Array,
    depths: Floats,
    entries: Array,
    starts: Array,
    first_tile: int,
    colour: Floats,
    alpha: Floats,
    geometry: Floats | None,
) -> None:
    """Render consecutive tiles, whose lists lie between consecutive `starts`.

    `surfels` and `geometry` are None where they do not apply, so that Numba leaves their code out and compiles sooner.
    """
    height, width = alpha.shape
    columns, maps = (width + TILE - 1) // TILE, 0 if geometry is None else len(geometry)
    longest = 0
    for tile in range(len(starts) - 1):
        longest = max(longest, starts[tile + 1] - starts[tile])
    spare, buckets = np.empty(longest, np.uint64), np.empty(1 << 12, np.uint32)
    state = np.empty(TILE_BLOCKS**2 * _STATE * LANES, F)
    for block in range(TILE_BLOCKS**2):
        store(state, (block * _STATE + _X) * LANES, load(_LANE_OFFSETS, 0) + F(block % TILE_BLOCKS * BLOCK))
        store(state, (block * _STATE + _Y) * LANES, load(_LANE_OFFSETS, LANES) + F(block // TILE_BLOCKS * BLOCK))

    for tile in range(len(starts) - 1):
        count = starts[tile + 1] - starts[tile]
        if not count:
            continue
        ordered = sort_by_depth(entries[starts[tile] : starts[tile + 1]], spare[:count], buckets)
        left, top = (first_tile + tile) % columns * TILE, (first_tile + tile) // columns * TILE
        for block in range(TILE_BLOCKS**2):
            store(state, (block * _STATE + _TRANSMITTANCE) * LANES, fill(1))
            for part in range(_COLOUR, _GEOMETRY + maps):
                store(state, (block * _STATE + part) * LANES, fill(0))
        open_blocks = _blocks_between(0, (width - 1 - left) // BLOCK, 0, (height - 1 - top) // BLOCK)

        for index in range(count):
            upcoming = np.int64(np.uint32(item(ordered, min(index + _LOOKAHEAD, count - 1))))
            prefetch(boxes, 4 * upcoming)
            prefetch(records, upcoming * records.shape[1])
            prefetch(records, (upcoming + 1) * records.shape[1] - 1)
            record = np.int64(np.uint32(item(ordered, index)))
            reached = open_blocks & _blocks_between(
                item(boxes, 4 * record) - left // BLOCK,
                item(boxes, 4 * record + 1) - left // BLOCK,
                item(boxes, 4 * record + 2) - top // BLOCK,
                item(boxes, 4 * record + 3) - top // BLOCK,
            )
            at = record * records.shape[1]
            u, v = item(records, at + U) - F(left), item(records, at + V) - F(top)
            opacity, rgb, form = (item(records, at + OPACITY), _triple(records, at + RED), _triple(records, at + FORM))
            if surfels is None and bit_count(reached) > _FEW_BLOCKS:
                reached &= _blocks_in_ellipse(u, v, opacity, form)
            while reached:
                block = lowest_bit(reached)
                reached &= reached - np.uint64(1)
                here = block * _STATE * LANES
                dx, dy = load(state, here + _X * LANES) - u, load(state, here + _Y * LANES) - v
                if surfels is not None:
                    rows = form, _triple(records, at + FORM + 3), _triple(records, at + FORM + 6)
                    exponent, depth = surfel_exponent(rows, dx, dy, setup.near)
                else:
                    exponent, depth = gaussian_exponent(form, dx, dy), dx
                before = load(state, here + _TRANSMITTANCE * LANES)
                weight, after = blend(setup, opacity, exponent, before)
                store(state, here + _TRANSMITTANCE * LANES, after)
                _add_three(state, here + _COLOUR * LANES, weight, rgb)
                open_blocks &= ~(np.uint64(lane_bits(after > F(0)) == 0) << np.uint64(block))
                if geometry is not None and surfels is not None:
                    _add_depth(state, here + _GEOMETRY * LANES, weight, depth, before)
                    _add_three(state, here + (_GEOMETRY + 4) * LANES, weight, _triple(records, at + FORM + 9))
                elif geometry is not None:
                    _add_depth(state, here + _GEOMETRY * LANES, weight, fill(item(depths, record)), before)
            if not open_blocks:
                break

        for row in range(min(TILE, height - top)):
            y = np.uint64(top + row)
            for column in range(min(TILE, width - left)):
                x = np.uint64(left + column)
                here = ((row >> 2) * TILE_BLOCKS + (column >> 2)) * _STATE * LANES + (row & 3) * BLOCK + (column & 3)
                alpha[y, x] = F(1) - abs(item(state, here + _TRANSMITTANCE * LANES))
                for channel in range(3):
                    colour[y, x, channel] = item(state, here + (_COLOUR + channel) * LANES)
                if geometry is not None:
                    for part in range(maps):
                        geometry[part, y, x] = item(state, here + (_GEOMETRY + part) * LANES)
