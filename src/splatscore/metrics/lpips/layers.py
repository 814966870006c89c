"""The kernels around the Winograd convolutions: VGG's input, first layer and pooling, and the distance."""

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import maximum
from splatscore.compute.simd import LANES, fill, item, load, prefetch, store, store_apart, total, vectors_of
from splatscore.metrics.lpips.repeats import hash_across, hash_down
from splatscore.metrics.lpips.rows import ring_slot
from splatscore.model.arrays import Array, Floats

F = np.float32
_FIRST_OUTPUTS = 64
_PIXELS_AHEAD = 8
"""A feature's channels lie in too many places for the processor to fetch them ahead by itself."""
_load_outputs, _ = vectors_of(_FIRST_OUTPUTS)


@kernel
def enter_pixels(
    pixels: Floats, bits: Array, gain: Floats, offset: Floats, start: int, values: Floats, contents: Array
) -> None:
    """Put one image's rows from `start` on into its ring. `bits` views `pixels` as integers."""
    for row in range(len(pixels)):
        slot = (start + row) % (len(values) - 1)
        for x in range(pixels.shape[1]):
            for channel in range(3):
                values[slot, 0, x + 1, channel] = pixels[row, x, channel] * gain[channel] + offset[channel]
            red, green, blue = (np.uint64(bits[row, x, 0]), np.uint64(bits[row, x, 1]), np.uint64(bits[row, x, 2]))
            contents[slot, x + 1] = hash_across(red, green, blue)


@kernel
def convolve_pixels(
    source: Floats,
    target: Floats,
    contents: Array,
    height: int,
    width: int,
    start: int,
    stop: int,
    weights: Floats,
    bias: Floats,
) -> None:
    """The first layer, computed directly: three channels are too few for a transform. `weights` is (27, 64)."""
    slots, columns = source.shape[1], source.shape[3]
    for y in range(start, stop):
        for image in range(len(source)):
            above = (image * slots + ring_slot(y - 1, height, slots)) * columns * 3
            level = (image * slots + ring_slot(y, height, slots)) * columns * 3
            below = (image * slots + ring_slot(y + 1, height, slots)) * columns * 3
            slot = ring_slot(y, height, target.shape[1])
            to = (image * target.shape[1] + slot) * target.shape[2] * columns * LANES
            hashes = contents[image, slot]
            features = _load_outputs(bias, 0)
            for x in range(width):
                if not x or hashes[x + 1] != hashes[x]:
                    features = _load_outputs(bias, 0)
                    for row, at in enumerate((above, level, below)):
                        for tap in range(9):
                            features += item(source, at + 3 * x + tap) * _load_outputs(
                                weights, (row * 9 + tap) * _FIRST_OUTPUTS
                            )
                    features = maximum(features, F(0))
                store_apart(target, to + (x + 1) * LANES, columns * LANES, features)


@kernel
def pool_rows(
    source: Floats, source_contents: Array, target: Floats, target_contents: Array, width: int, start: int, stop: int
) -> None:
    """2×2 max-pooling into the target's rows from `start` to `stop`, which are `width` wide."""
    slots, groups, columns = source.shape[1], source.shape[2], source.shape[3]
    for image in range(len(source)):
        for y in range(start, stop):
            upper, lower, slot = 2 * y % (slots - 1), (2 * y + 1) % (slots - 1), y % (target.shape[1] - 1)
            for group in range(groups):
                a = (((image * slots + upper) * groups + group) * columns + 1) * LANES
                b = (((image * slots + lower) * groups + group) * columns + 1) * LANES
                to = (((image * target.shape[1] + slot) * groups + group) * target.shape[3] + 1) * LANES
                for x in range(0, width * LANES, LANES):
                    left = maximum(load(source, a + 2 * x), load(source, b + 2 * x))
                    right = maximum(load(source, a + 2 * x + LANES), load(source, b + 2 * x + LANES))
                    store(target, to + x, maximum(left, right))
            top, bottom, nothing = source_contents[image, upper], source_contents[image, lower], np.uint64(0)
            for x in range(width):
                left_hash = hash_down(top[2 * x + 1], bottom[2 * x + 1], nothing)
                right_hash = hash_down(top[2 * x + 2], bottom[2 * x + 2], nothing)
                target_contents[image, slot, x + 1] = hash_across(left_hash, right_hash, nothing)


@inline
def _feature_distance(values: Floats, a: int, b: int, apart: int, linear: Floats, inner: F, outer: F) -> F:
    """The weighted squared distance between the directions of two features, whose groups lie `apart`."""
    a_squares = b_squares = distance = fill(0)
    for group in range(len(linear) // LANES):
        prefetch(values, a + group * apart + _PIXELS_AHEAD * LANES)
        prefetch(values, b + group * apart + _PIXELS_AHEAD * LANES)
        first, second = load(values, a + group * apart), load(values, b + group * apart)
        a_squares += first * first
        b_squares += second * second
    a_scale = F(1) / (np.sqrt(total(a_squares) + inner) + outer)
    b_scale = F(1) / (np.sqrt(total(b_squares) + inner) + outer)
    for group in range(len(linear) // LANES):
        first, second = load(values, a + group * apart), load(values, b + group * apart)
        # Arranged so that equal features give exactly zero, even through a fused multiply-add.
        gap = (first - second) * a_scale + second * (a_scale - b_scale)
        distance += gap * gap * load(linear, group * LANES)
    return total(distance)  # type: ignore[no-any-return]


@kernel
def compare_rows(
    values: Floats, contents: Array, start: int, stop: int, linear: Floats, inner: F, outer: F, maps: Floats
) -> None:
    """Write each later image's distance from image 0 into `maps` (images − 1, H, W)."""
    slots, groups, columns = values.shape[1], values.shape[2], values.shape[3]
    for y in range(start, stop):
        slot = y % (slots - 1)
        for image in range(1, len(values)):
            truth_at, at = slot * groups * columns * LANES, (image * slots + slot) * groups * columns * LANES
            truth, render, out = contents[0, slot], contents[image, slot], maps[image - 1, y]
            for x in range(len(out)):
                if truth[x + 1] == render[x + 1]:
                    out[x] = 0
                else:
                    pixel = (x + 1) * LANES
                    out[x] = _feature_distance(
                        values, truth_at + pixel, at + pixel, columns * LANES, linear, inner, outer
                    )
