"""Render a frame with CUDA. Torch owns the memory and does the sorting.

Splats are sorted by depth once. Their entries then need only a stable sort by a 16-bit tile number.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numba import cuda
from torch import Tensor

from splatscore.compute.threads import spans
from splatscore.devices import cuda_kernels as kernels
from splatscore.devices.accelerator import Accelerator, pieces
from splatscore.devices.cuda_kernels import THREADS, TILE, Region
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.frame import Frame
from splatscore.model.splats import Splats
from splatscore.protocol.axes import Protocol
from splatscore.rendering.binning import GAUSSIAN_COLUMNS, SURFEL_COLUMNS
from splatscore.rendering.blending import GEOMETRY_MAPS
from splatscore.rendering.packing import packed
from splatscore.rendering.rasteriser import frame_from
from splatscore.rendering.rules import Setup, make_setup

_ENTRIES_AT_ONCE = 1 << 25
"""Huge splats reach every tile. A region with more (splat, tile) entries than this is halved."""

# Numba warns of every launch of under 128 blocks, and the size of a model or image is the user's choice.
warnings.filterwarnings("ignore", "(?s).*Grid size .* under-utilization", module="numba")


@dataclass(frozen=True, eq=False)
class Patch:
    """A rendered part of a frame, on the device."""

    pixels: tuple[slice, slice]
    colour: Tensor
    planes: Tensor
    """Alpha, and then any geometry maps."""


@dataclass(frozen=True, eq=False)
class _Projection:
    setup: Setup
    records: Tensor
    boxes: Tensor
    depths: Tensor
    order: Tensor
    """From near to far, and in file order among equals."""


class CudaRenderer:
    def __init__(self, accelerator: Accelerator) -> None:
        """Under Numba's simulator, the accelerator is torch's CPU."""
        self.accelerator, self.device = accelerator, accelerator.device
        self._models: WeakKeyDictionary[Splats, tuple[Tensor, Tensor]] = WeakKeyDictionary()

    def rasterise(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Frame:
        size = camera.height, camera.width
        colour, planes = np.zeros((*size, 3), np.float32), np.zeros((_planes(splats, geometry), *size), np.float32)
        self._fill(torch.from_numpy(colour), torch.from_numpy(planes), splats, camera, protocol)
        return frame_from(colour, planes[0], planes[1:])

    def resident_frame(self, splats: Splats, camera: Camera, protocol: Protocol) -> Frame:
        size = camera.height, camera.width
        with self.accelerator.working("allocating a frame"):
            colour, planes = self._empty(*size, 3).zero_(), self._empty(1, *size).zero_()
            self._fill(colour, planes, splats, camera, protocol)
        return Frame(colour=cast(Floats, colour), alpha=cast(Floats, planes[0]))

    def _fill(self, colour: Tensor, planes: Tensor, splats: Splats, camera: Camera, protocol: Protocol) -> None:
        with self.accelerator.working(f"rendering {len(splats):,} splats"):
            for patch in self.draw(splats, camera, protocol, geometry=len(planes) > 1):
                colour[patch.pixels].copy_(patch.colour)
                planes[(slice(None), *patch.pixels)].copy_(patch.planes)

    def draw(self, splats: Splats, camera: Camera, protocol: Protocol, *, geometry: bool = False) -> Iterator[Patch]:
        """The parts of the frame that a splat reaches. The caller must be `working` on the accelerator."""
        if not len(splats):
            return
        projection = self._project(splats, make_setup(camera, protocol, surfels=splats.are_surfels))
        for rows, columns in pieces(camera.height, camera.width):
            whole = columns.start // TILE, -(-columns.stop // TILE), rows.start // TILE, -(-rows.stop // TILE)
            for region, owners, starts in self._tile_lists(projection, whole):
                left, right, top, bottom = (side * TILE for side in region)
                right, bottom = min(right, camera.width), min(bottom, camera.height)
                colour = self._empty(bottom - top, right - left, 3)
                planes = self._empty(_planes(splats, geometry), bottom - top, right - left)
                inputs = projection.setup, region, projection.records, projection.depths, owners, starts
                kernel = kernels.blend_kernel(splats.are_surfels, geometry)
                self._launch(kernel, (len(starts) - 1) * THREADS, *inputs, colour, planes)
                yield Patch((slice(top, bottom), slice(left, right)), colour, planes)

    def _model(self, splats: Splats) -> tuple[Tensor, Tensor]:
        """Packed geometry and colours, which stay on the device for as long as the model lives."""
        if splats not in self._models:
            # With the splats along the last axis, neighbouring threads read neighbouring numbers.
            sh = self._empty(*splats.sh.shape[1:], len(splats))
            for start, stop in spans(len(splats), 1 << 18):
                sh[..., start:stop] = self.accelerator.upload(splats.sh[start:stop]).permute(1, 2, 0)
            self._models[splats] = self.accelerator.upload(packed(splats)), sh
        return self._models[splats]

    def _project(self, splats: Splats, setup: Setup) -> _Projection:
        count = len(splats)
        records = self._empty(count, SURFEL_COLUMNS if setup.surfels else GAUSSIAN_COLUMNS)
        boxes, depths = self._empty(count, 4, dtype=torch.int16).zero_(), self._empty(count)
        self._launch(kernels.project, count, setup, *self._model(splats), records, boxes, depths)
        return _Projection(setup, records, boxes, depths, depths.argsort(stable=True))

    def _tile_lists(self, projection: _Projection, region: Region) -> Iterator[tuple[Region, Tensor, Tensor]]:
        """For each part of the region: its tiles' splats from near to far, and where each tile's begin."""
        order, boxes = projection.order, projection.boxes
        ends = torch.empty_like(order)
        self._launch(kernels.count_tiles, len(order), region, order, boxes, ends)
        total = int(ends.cumsum_(0)[-1])
        tile_count = (region[1] - region[0]) * (region[3] - region[2])
        if total > _ENTRIES_AT_ONCE and tile_count > 1:
            del ends
            for half in _halves(region):
                yield from self._tile_lists(projection, half)
        elif total:
            tiles, owners = self._empty(total, dtype=torch.int16), self._empty(total, dtype=torch.int32)
            self._launch(kernels.enlist, len(order), region, order, boxes, ends, tiles, owners)
            tiles, by_tile = tiles.sort(stable=True)
            numbers = torch.arange(tile_count + 1, dtype=torch.int16, device=self.device)
            yield region, owners[by_tile], torch.searchsorted(tiles, numbers)

    def _empty(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=dtype, device=self.device)

    def _launch(self, kernel: Any, threads: int, *arguments: Any) -> None:
        with cuda.gpus[self.device.index or 0]:
            kernel[-(-threads // THREADS), THREADS](*map(_shared_with_numba, arguments))


def _shared_with_numba(value: Any) -> Any:
    """A tensor's own memory as an array that Numba takes."""
    if not isinstance(value, Tensor):
        return value
    return cuda.as_cuda_array(value, sync=False) if value.is_cuda else value.numpy()


def _planes(splats: Splats, geometry: bool) -> int:
    return 1 + ((GEOMETRY_MAPS if splats.are_surfels else 4) if geometry else 0)


def _halves(region: Region) -> tuple[Region, Region]:
    left, right, top, bottom = region
    if right - left > bottom - top:
        middle = (left + right) // 2
        return (left, middle, top, bottom), (middle, right, top, bottom)
    middle = (top + bottom) // 2
    return (left, right, top, middle), (left, right, middle, bottom)
