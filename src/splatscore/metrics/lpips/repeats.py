"""Finding features that need no computing, because they depend on the same pixels as some already computed.

Most of a synthetic view is flat background, which repeats along a row and between render and truth. Each
feature carries a 64-bit hash of its receptive field, and equal hashes stand for equal features.
"""

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.simd import LANES, load, store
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
def _same_tile(
    contents: Array, height: int, tile: int, y: int, image: int, x: int, other_image: int, other_x: int
) -> bool:
    for row in range(y, y + tile):
        slot = ring_slot(row, height, contents.shape[1])
        for column in range(1, tile + 1):
            if contents[image, slot, x + column] != contents[other_image, slot, other_x + column]:
                return False
    return True


@kernel
def sort_tiles(
    contents: Array, height: int, width: int, start: int, stop: int, tile: int, fresh: Array, repeats: Array
) -> tuple[int, int]:
    """List the tiles to compute as (image, y, x), and the repeats as that plus the image and x to copy.

    A tile may repeat its left neighbour or image 0, the truth. So an image's features depend neither on which
    other images pass with it, nor on how the rows are split among threads. Returns the two lists' lengths.
    """
    fresh_count = repeat_count = 0
    for y in range(start, stop, tile):
        for image in range(len(contents)):
            for x in range(0, width, tile):
                if image and _same_tile(contents, height, tile, y, image, x, image - image, x):
                    original = 0, x
                elif x and _same_tile(contents, height, tile, y, image, x, image, x - tile):
                    original = image, x - tile
                else:
                    fresh[fresh_count, 0], fresh[fresh_count, 1], fresh[fresh_count, 2] = image, y, x
                    fresh_count += 1
                    continue
                for column, value in enumerate((image, y, x, original[0], original[1])):
                    repeats[repeat_count, column] = value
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
