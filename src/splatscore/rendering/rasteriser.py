"""Render a frame on the CPU: project the splats, bin them by tile, then sort and blend each tile."""

import numpy as np

from splatscore.compute.simd import LANES
from splatscore.compute.threads import spans, spread, thread_count
from splatscore.model.arrays import Array, Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.binning import GAUSSIAN_COLUMNS, SURFEL_COLUMNS, TILE, append_to_tiles, project
from splatscore.rendering.blending import GEOMETRY_MAPS, blend_tiles
from splatscore.rendering.packing import packed
from splatscore.rendering.rules import Setup, make_setup

_ENTRIES_AT_ONCE = 1 << 24
"""Huge splats reach every tile. Past this many (splat, tile) entries, the screen is rendered in bands."""


def rasterise(splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
    """Render premultiplied colour and alpha through a pinhole camera, under the protocol's rasteriser axes.

    With `geometry`, the frame also holds depths, overdraw and, for surfels, normals.
    """
    size = camera.height, camera.width
    colour, alpha = np.zeros((*size, 3), np.float32), np.zeros(size, np.float32)
    maps = np.zeros((((GEOMETRY_MAPS if splats.are_surfels else 4) if geometry else 0), *size), np.float32)
    if len(splats):
        _Projection(splats, make_setup(camera, protocol, surfels=splats.are_surfels)).render(colour, alpha, maps)
    return frame_from(colour, alpha, maps)


def frame_from(colour: Floats, alpha: Floats, maps: Floats) -> Frame:
    """Name the geometry maps, which a rasteriser fills in the order of `GEOMETRY_MAPS`."""
    if not len(maps):
        return Frame(colour=colour, alpha=alpha)
    return Frame(
        colour=colour,
        alpha=alpha,
        depth_sum=maps[0],
        inverse_depth=maps[1],
        median_depth=maps[2],
        overdraw=maps[3],
        normal_sum=np.moveaxis(maps[4:], 0, -1) if len(maps) > 4 else None,
    )


class _Projection:
    """A model's visible splats on one camera's screen."""

    def __init__(self, splats: Splats, setup: Setup) -> None:
        batches, sh = packed(splats), np.ascontiguousarray(splats.sh, np.float32)
        self.setup, self.surfels = setup, True if setup.surfels else None
        self.records = np.empty((len(splats), SURFEL_COLUMNS if setup.surfels else GAUSSIAN_COLUMNS), np.float32)
        self.boxes = np.empty((len(splats), 4), np.uint16)
        self.depths = np.empty(len(splats), np.float32)
        pieces = spans(len(batches), max(1024, -(-len(batches) // (2 * thread_count()))))
        self.counts = np.zeros((len(pieces), -(-int(setup.height) // TILE), -(-int(setup.width) // TILE)), np.int64)

        def project_piece(piece: int) -> tuple[int, int]:
            first, last = pieces[piece]
            outputs = self.records, self.boxes, self.depths, self.counts[piece]
            return first * LANES, project(setup, self.surfels, batches, sh, first, last, *outputs)

        self.visible = spread(project_piece, range(len(pieces)))

    def render(self, colour: Floats, alpha: Floats, maps: Floats) -> None:
        before_row = np.concatenate([[0], np.cumsum(self.counts.sum(axis=(0, 2)))])
        top = 0
        while top < self.counts.shape[1]:
            bottom = max(top + 1, int(np.searchsorted(before_row, before_row[top] + _ENTRIES_AT_ONCE, "right")) - 1)
            self._render_band(top, bottom, colour, alpha, maps)
            top = bottom

    def _render_band(self, top: int, bottom: int, colour: Floats, alpha: Floats, maps: Floats) -> None:
        entries, starts = self._tile_lists(top, bottom)
        # Each task is a run of tiles with about the same number of entries. A thread gets several, as costs vary.
        shares = np.linspace(0, len(entries), 1 + min(16 * thread_count(), 1 + len(entries) // 512))
        cuts = sorted({*np.searchsorted(starts, shares).tolist()})
        first_tile = top * self.counts.shape[2]
        outputs = colour, alpha, maps if len(maps) else None

        def blend_run(run: int) -> None:
            lists = entries, starts[cuts[run] : cuts[run + 1] + 1], first_tile + cuts[run]
            blend_tiles(self.setup, self.surfels, self.records, self.boxes, self.depths, *lists, *outputs)

        spread(blend_run, range(len(cuts) - 1))

    def _tile_lists(self, top: int, bottom: int) -> tuple[Array, Array]:
        """Return the entries of some rows of tiles, in file order within each tile, and where each tile starts."""
        counts = self.counts[:, top:bottom]
        starts = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
        cursors = np.cumsum(counts, axis=0) - counts + starts[:-1].reshape(counts.shape[1:])
        entries = np.empty(starts[-1], np.uint64)
        depth_bits = self.depths.view(np.uint32)
        spread(
            lambda piece: append_to_tiles(self.boxes, depth_bits, *self.visible[piece], top, cursors[piece], entries),
            range(len(cursors)),
        )
        return entries, starts
