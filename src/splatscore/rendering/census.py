"""Count the work that rendering a view involves. The counts are the same on any hardware.

They come from a separate pass with the renderer's rules, so that counting does not slow ordinary rendering.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import where
from splatscore.compute.simd import LANES, Lanes, item, lane_bits, lowest_bit, store
from splatscore.compute.threads import spans, spread
from splatscore.model.arrays import Array, Floats
from splatscore.model.camera import Camera
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.packing import load_batch, packed
from splatscore.rendering.rules import (
    FAINTEST_ALPHA,
    Setup,
    clamp,
    make_setup,
    on_screen,
    project_gaussian,
    project_surfel,
    to_camera,
)

F = np.float32
OCTAVES = 33
"""Enough for a box that covers the largest screen."""
_INRIA_NEAR = 0.2
_INRIA_TILE = 16


@dataclass(frozen=True, eq=False)
class Sizes:
    """The sizes of some splats' rectangles."""

    total: int
    by_octave: Array
    """How many are from 2**k up to, but not including, 2**(k + 1)."""

    @property
    def count(self) -> int:
        return int(self.by_octave.sum())


def footprints(splats: Splats, camera: Camera, protocol: Protocol) -> Sizes:
    """Measure, in pixels, the box on screen within which each visible splat's alpha can reach 1/255."""
    return _sizes(splats, make_setup(camera, protocol, surfels=splats.are_surfels), in_tiles=False)


def inria_tiles(splats: Splats, camera: Camera, protocol: Protocol) -> Sizes:
    """Count the tiles that Inria's rasteriser gives each splat, however faint. It sorts their total."""
    rules = replace(protocol, near=_INRIA_NEAR, footprint="inria")
    return _sizes(splats, make_setup(camera, rules, surfels=splats.are_surfels), in_tiles=True)


def _sizes(splats: Splats, setup: Setup, *, in_tiles: bool) -> Sizes:
    batches = packed(splats)
    pieces = spans(len(batches), 1 << 13)
    by_octave = np.zeros((len(pieces), OCTAVES), np.int64)
    totals = spread(lambda k: _count(setup, batches, *pieces[k], in_tiles, by_octave[k]), range(len(pieces)))
    return Sizes(sum(totals), by_octave.sum(axis=0))


@inline
def _tiles_between(start: Lanes, stop: Lanes, side: F) -> Lanes:
    last = F(math.ceil(side / F(_INRIA_TILE)))
    return clamp(stop / F(_INRIA_TILE), F(0), last) - clamp(start / F(_INRIA_TILE), F(0), last)


@kernel
def _count(setup: Setup, batches: Floats, first: int, last: int, in_tiles: bool, by_octave: Array) -> int:
    sides = np.empty(2 * LANES, F)
    total = 0
    for batch in range(first, last):
        mean, shape, opacity = load_batch(batches, batch)
        centre = to_camera(setup, mean)
        if setup.surfels:
            drawable, _u, _v, _rows, _normal, tight, tiles = project_surfel(setup, centre, shape, opacity)
        else:
            drawable, _u, _v, opacity, _conic, tight, tiles = project_gaussian(setup, centre, shape, opacity)
        if in_tiles:
            across, down = (
                _tiles_between(tiles[0], tiles[1], setup.width),
                _tiles_between(tiles[2], tiles[3], setup.height),
            )
        else:
            left, right, top, bottom = on_screen(setup, tight, tiles)
            across, down = where(opacity >= FAINTEST_ALPHA, right - left, F(0)), bottom - top
        store(sides, 0, across)
        store(sides, LANES, down)
        counted = lane_bits(drawable & (across > F(0)) & (down > F(0)))
        while counted:
            lane = lowest_bit(counted)
            counted &= counted - np.uint64(1)
            size = int(item(sides, lane)) * int(item(sides, LANES + lane))
            total += size
            by_octave[math.frexp(float(size))[1] - 1] += 1
    return total
