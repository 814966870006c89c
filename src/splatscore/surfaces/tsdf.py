"""A sparse volume of truncated signed distances (TSDF), with the rules of Open3D's scalable volume.

The volume is made of blocks of 16³ voxels, and voxel i has its centre at (i + ½) × the voxel size. A view updates only
the blocks near its own depth. Surface papers fuse by these rules, so the meshes are comparable with theirs.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from splatscore.compute.kernels import inline, kernel
from splatscore.compute.lanewise import floor, minimum, sqrt, where
from splatscore.compute.simd import Lanes, item, lane_bits, load, store
from splatscore.compute.threads import spans, spread
from splatscore.metrics.surface.sampling import back_project
from splatscore.model.arrays import Array, Doubles, Floats
from splatscore.model.camera import Camera

F = np.float32
BLOCK_SIDE = 16
"""One row of a block fills one vector of `compute.simd`."""
BLOCK_VOXELS = BLOCK_SIDE**3
WEIGHT, DISTANCE, COLOUR = 0, 1, 2
"""The channels of a block. Each is a sum over the views that saw the voxel, and colour takes three."""
SAMPLE_STRIDE = 4
"""Every fourth pixel in each direction decides which blocks a view updates."""

_KEY_BITS = 20
_KEY_WEIGHTS = 1 << _KEY_BITS * np.arange(2, -1, -1, dtype=np.int64)
_KEY_OFFSET = 1 << _KEY_BITS - 1
_ROW_STEPS = np.arange(BLOCK_SIDE, dtype=F)


@dataclass(frozen=True, eq=False)
class DepthView:
    """What one view adds to the volume."""

    camera: Camera
    depth: Floats
    """(H, W) z-depth, with 0 where there is none."""
    colour: Array | None = None
    """(H, W, 3) uint8."""

    def sample_points(self) -> Doubles:
        """Back-project the pixels that decide which blocks the view updates."""
        rows, columns = np.nonzero(self.depth[::SAMPLE_STRIDE, ::SAMPLE_STRIDE])
        return back_project(self.depth, self.camera, SAMPLE_STRIDE * rows, SAMPLE_STRIDE * columns)


def block_keys(points: Doubles, block_length: float, truncation: float, origin: Doubles) -> Array:
    """Return the sorted keys of the blocks that meet a cube of ±`truncation` around any of the points.

    A key packs a block's three indices, counted from the block `origin`. `OverflowError` means that they do not fit.
    """
    if not len(points):
        return np.empty(0, np.int64)
    low, high = (np.floor((points.T + reach) / block_length) - origin[:, None] for reach in (-truncation, truncation))
    if max(-low.min(), high.max()) >= _KEY_OFFSET - 1:
        raise OverflowError
    # Neighbouring pixels mostly give the same cube. Each side of it has one of two lengths, which takes one bit.
    lengths, corners = (high - low).astype(np.int64), low.astype(np.int64) + _KEY_OFFSET
    shortest = int(lengths.min())
    cubes = sum((corners[axis] * _KEY_WEIGHTS[axis] << 3) + (lengths[axis] - shortest << axis) for axis in range(3))
    steps = np.arange(shortest + 2)
    for axis in range(3):
        cubes = sorted_unique(cubes)[:, None]
        is_inside = steps <= shortest + (cubes >> axis & 1)
        cubes = ((cubes & ~(1 << axis)) + (steps * _KEY_WEIGHTS[axis] << 3))[is_inside]
    return sorted_unique(cubes) >> 3


def sorted_unique(keys: Array | int) -> Array:
    """Do what `np.unique` does, always by sorting. Newer NumPy hashes instead, which is slower for many keys."""
    ordered = np.sort(keys)
    return np.asarray(ordered[np.append(True, ordered[1:] != ordered[:-1])])


def bytes_per_block(coloured: bool) -> int:
    return 4 * BLOCK_VOXELS * _channels(coloured)


def _channels(coloured: bool) -> int:
    return COLOUR + 3 if coloured else COLOUR


class TsdfVolume:
    """`centre` is any point near the scene. A volume that would pass `max_blocks` raises `MemoryError`."""

    def __init__(
        self, voxel: float, truncation: float, centre: Doubles, *, coloured: bool, max_blocks: float = np.inf
    ) -> None:
        self.voxel, self.truncation, self.coloured, self.max_blocks = voxel, truncation, coloured, max_blocks
        self.origin = np.floor(centre / (voxel * BLOCK_SIDE))
        self.keys = np.empty(0, np.int64)
        """Each block's key, in the order in which the blocks were added."""
        self.blocks = np.zeros((0, _channels(coloured), BLOCK_VOXELS), F)
        self._by_key = np.empty(0, np.intp)

    def integrate(self, view: DepthView) -> None:
        numbers = self._allocate(
            block_keys(view.sample_points(), self.voxel * BLOCK_SIDE, self.truncation, self.origin)
        )
        camera, pose = view.camera, view.camera.world_to_camera
        # Only offsets within a block are in float32, so a scene far from the world's origin loses no precision.
        starts = np.asarray(self.first_centres(numbers) @ pose[:3, :3].T + pose[:3, 3], F)
        steps = np.ascontiguousarray(pose[:3, :3].T * self.voxel, F)
        intrinsics = F(camera.fx), F(camera.fy), F(camera.cx), F(camera.cy)
        pixels = np.empty((*view.depth.shape, 2), F)
        pixels[..., 0], pixels[..., 1] = view.depth, 0
        if view.colour is not None:
            # Three bytes fit exactly in one float32, so a voxel reads depth and colour from one place in memory.
            pixels[..., 1] = view.colour[..., 0] * F(65536) + view.colour[..., 1] * F(256) + view.colour[..., 2]

        def update(span: tuple[int, int]) -> None:
            part = slice(*span)
            _update(self.blocks, numbers[part], starts[part], steps, intrinsics, F(self.truncation), pixels)

        spread(update, spans(len(numbers), 128))

    def first_centres(self, numbers: Array) -> Doubles:
        """Return the world position of the first voxel of each of these blocks."""
        indices = self.keys[numbers, None] // _KEY_WEIGHTS % (1 << _KEY_BITS) - _KEY_OFFSET + self.origin
        return np.asarray((indices * BLOCK_SIDE + 0.5) * self.voxel)

    def neighbours(self) -> Array:
        """Return (blocks, 8): the number of the block at the offset (x, y, z), in column 4x + 2y + z, or else -1."""
        return self._find(self.keys[:, None] + np.array(list(product((0, 1), repeat=3))) @ _KEY_WEIGHTS)

    def _find(self, keys: Array) -> Array:
        if not len(self.keys):
            return np.full(keys.shape, -1, np.intp)
        numbers = self._by_key.take(np.searchsorted(self.keys, keys, sorter=self._by_key), mode="clip")
        return np.where(self.keys[numbers] == keys, numbers, -1)

    def _allocate(self, keys: Array) -> Array:
        """Add the blocks that do not exist yet, and return the numbers of all the given ones."""
        new = keys[self._find(keys) < 0]
        if len(self.keys) + len(new) > self.max_blocks:
            raise MemoryError
        if len(new):
            self.keys = np.concatenate([self.keys, new])
            self._by_key = np.argsort(self.keys)
            # Resizing in place lets the allocator extend the array without holding a second copy.
            self.blocks.resize((len(self.keys), *self.blocks.shape[1:]), refcheck=False)
        return self._find(keys)


@inline
def _add(blocks: Floats, at: int, seen: Lanes, amount: Lanes) -> None:
    store(blocks, at, load(blocks, at) + where(seen, amount, F(0)))


@kernel
def _update(
    blocks: Floats,
    numbers: Array,
    starts: Floats,
    steps: Floats,
    intrinsics: tuple[F, F, F, F],
    truncation: F,
    pixels: Floats,
) -> None:
    """Add one view to some blocks. `starts` and `steps` give the voxels' centres in the camera's axes."""
    fx, fy, cx, cy = intrinsics
    height, width = pixels.shape[0], pixels.shape[1]
    along = load(_ROW_STEPS, 0)
    # Projecting, reading pixels and updating are separate loops, so that the reads can overlap.
    columns, rows, zs = np.empty(BLOCK_VOXELS, F), np.empty(BLOCK_VOXELS, F), np.empty(BLOCK_VOXELS, F)
    depths, colours = np.empty(BLOCK_VOXELS, F), np.empty(BLOCK_VOXELS, F)
    for block in range(len(numbers)):
        for at in range(0, BLOCK_VOXELS, BLOCK_SIDE):
            i, j = F(at >> 8), F(at >> 4 & 15)
            x = starts[block, 0] + i * steps[0, 0] + j * steps[1, 0] + along * steps[2, 0]
            y = starts[block, 1] + i * steps[0, 1] + j * steps[1, 1] + along * steps[2, 1]
            z = starts[block, 2] + i * steps[0, 2] + j * steps[1, 2] + along * steps[2, 2]
            u, v = x * fx / z + cx, y * fy / z + cy
            in_view = (z > F(0)) & (u >= F(0)) & (u < F(width)) & (v >= F(0)) & (v < F(height))
            store(columns, at, where(in_view, floor(u), F(0)))
            store(rows, at, where(in_view, floor(v), F(0)))
            store(zs, at, where(in_view, z, F(np.inf)))
        for voxel in range(BLOCK_VOXELS):
            pixel = 2 * (np.int64(item(rows, voxel)) * width + np.int64(item(columns, voxel)))
            depths[voxel], colours[voxel] = item(pixels, pixel), item(pixels, pixel + 1)
        first = numbers[block] * blocks.shape[1] * BLOCK_VOXELS
        for at in range(0, BLOCK_VOXELS, BLOCK_SIDE):
            ray_x, ray_y = (load(columns, at) + (F(0.5) - cx)) / fx, (load(rows, at) + (F(0.5) - cy)) / fy
            depth = load(depths, at)
            distance = (depth - load(zs, at)) * sqrt(F(1) + ray_x * ray_x + ray_y * ray_y)
            seen = (depth > F(0)) & (distance > -truncation)
            if not lane_bits(seen):
                continue
            _add(blocks, first + WEIGHT * BLOCK_VOXELS + at, seen, F(1))
            _add(blocks, first + DISTANCE * BLOCK_VOXELS + at, seen, minimum(distance / truncation, F(1)))
            if blocks.shape[1] > COLOUR:
                packed = load(colours, at)
                red, red_green = floor(packed * F(1 / 65536)), floor(packed * F(1 / 256))
                _add(blocks, first + COLOUR * BLOCK_VOXELS + at, seen, red)
                _add(blocks, first + (COLOUR + 1) * BLOCK_VOXELS + at, seen, red_green - red * F(256))
                _add(blocks, first + (COLOUR + 2) * BLOCK_VOXELS + at, seen, packed - red_green * F(256))
