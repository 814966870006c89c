"""Finds features that can be copied, because they depend on the same pixels as features that are already computed.

Most of a synthetic view is flat background, which repeats along a row and between render and ground truth.
Each feature carries a 64-bit hash of its receptive field, and equal hashes stand for equal features.
"""

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.simd import LANES, item, load, store
from splatscore.metrics.lpips.rows import ring_slot
from splatscore.model.arrays import Array, Floats

U = np.uint64


@inline
def hash_across(left: U, middle: U, right: U) -> U:
    mixed = left * U(0x9E3779B97F4A7C15) + middle * U(0xC2B2AE3D27D4EB4F) + right + U(1)
    mixed = (mixed ^ mixed >> U(32)) * U(0xD6E8FEB86659FD93)
    return mixed ^ mixed >> U(29)


@inline
def hash_down(top: U, middle: U, bottom: U) -> U:
    return top * U(0xA0761D6478BD642F) + middle * U(0xE7037ED1A0B428DB) + bottom


@kernel
def hash_convolution(source: Array, target: Array, height: int, width: int, start: int, stop: int) -> None:
    """Hash rows of a 3×3 convolution's output from the hashes of its input."""
    for image in range(len(source)):
        for y in range(start, stop):
            above = source[image, ring_slot(y - 1, height, source.shape[1])]
            level = source[image, ring_slot(y, height, source.shape[1])]
            below = source[image, ring_slot(y + 1, height, source.shape[1])]
            out = target[image, ring_slot(y, height, target.shape[1])]
            left, middle = U(0), hash_down(above[1], level[1], below[1])
            for x in range(width):
                right = hash_down(above[x + 2], level[x + 2], below[x + 2])
                out[x + 1] = hash_across(left, middle, right)
                left, middle = middle, right


@inline
def _same_tile(contents: Array, height: int, tile: int, y: int, offset: int, other_offset: int) -> bool:
    """Whether two tiles from row `y` down have equal hashes. The offsets are those of their columns in slot 0."""
    for row in range(y, y + tile):
        line = ring_slot(row, height, contents.shape[1]) * contents.shape[2]
        for at in range(line, line + tile):
            if item(contents, at + offset) != item(contents, at + other_offset):
                return False
    return True


@kernel
def sort_tiles(
    contents: Array, height: int, width: int, start: int, stop: int, tile: int, fresh: Array, repeats: Array
) -> tuple[int, int]:
    """List the tiles to compute as (image, y, x), and the repeats as that plus the image and x to copy.

    A tile may repeat its left neighbour or image 0, the ground truth. So an image's features do not depend on the
    other renders in the pass, or on how the rows are split among threads. Returns the lengths of the two lists.
    """
    fresh_count = repeat_count = 0
    for y in range(start, stop, tile):
        for image in range(len(contents)):
            for x in range(0, width, tile):
                offset = image * contents.shape[1] * contents.shape[2] + x + 1
                if image and _same_tile(contents, height, tile, y, offset, x + 1):
                    original_image, original_x = 0, x
                elif x and _same_tile(contents, height, tile, y, offset, offset - tile):
                    original_image, original_x = image, x - tile
                else:
                    at = np.uint64(fresh_count)
                    fresh[at, 0], fresh[at, 1], fresh[at, 2] = image, y, x
                    fresh_count += 1
                    continue
                at = np.uint64(repeat_count)
                repeats[at, 0], repeats[at, 1], repeats[at, 2] = image, y, x
                repeats[at, 3], repeats[at, 4] = original_image, original_x
                repeat_count += 1
    return fresh_count, repeat_count


@kernel
def copy_tiles(values: Floats, height: int, tile: int, repeats: Array, first_group: int, last_group: int) -> None:
    slots, groups, columns = values.shape[1], values.shape[2], values.shape[3]
    for index in range(len(repeats)):
        image, y, x = repeats[index, 0], repeats[index, 1], repeats[index, 2]
        shift = ((repeats[index, 3] - image) * slots * groups * columns + repeats[index, 4] - x) * LANES
        for row in range(y, min(y + tile, height)):
            line = (image * slots + ring_slot(row, height, slots)) * groups
            for group in range(first_group, last_group):
                to = ((line + group) * columns + x + 1) * LANES
                for column in range(tile):
                    store(values, to + column * LANES, load(values, to + column * LANES + shift))
