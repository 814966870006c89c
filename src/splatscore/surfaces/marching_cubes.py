"""Extract the zero surface of a sparse TSDF volume, with scikit-image's marching cubes.

scikit-image finds the triangles of each block. This module joins the blocks, and gives the vertices their positions and
colours. A cube with a corner that no view has seen gives no triangles.
"""

from itertools import product

import numpy as np
from skimage.measure import marching_cubes

from splatscore.compute.progress import track
from splatscore.compute.threads import spans, spread, stream, thread_count
from splatscore.model.arrays import Array
from splatscore.model.surface import Surface
from splatscore.surfaces.tsdf import BLOCK_SIDE, BLOCK_VOXELS, COLOUR, DISTANCE, WEIGHT, TsdfVolume, sorted_unique

_BLOCKS_PER_TASK = 64
_PADDED_SIDE = BLOCK_SIDE + 1
"""The last cubes of a block need the first voxels of the next blocks."""


def extract_mesh(volume: TsdfVolume) -> Surface:
    """Return the mesh, with its faces wound anticlockwise as seen from the cameras' side."""
    neighbours, signs = volume.neighbours(), _voxel_signs(volume)
    tasks = spans(len(neighbours), _BLOCKS_PER_TASK)
    found = stream(lambda span: _triangles(signs, neighbours[slice(*span)]), tasks, at_once=thread_count())
    parts = [part for part in track(found, len(tasks), "Extracting the mesh") if part]
    if not parts:
        return Surface(np.empty((0, 3)), np.empty((0, 3), np.int32))
    # Each grid edge that the surface crosses holds one vertex, which neighbouring blocks share.
    edges = sorted_unique(np.concatenate([part_edges for part_edges, _ in parts]))
    faces = np.concatenate(spread(lambda part: np.searchsorted(edges, part[0]).astype(np.int32)[part[1]], parts))
    del parts
    placed = spread(lambda span: _vertices_on(edges[slice(*span)], volume, neighbours), spans(len(edges), 1 << 15))
    points, colours = (np.concatenate(values) for values in zip(*placed, strict=True))
    return Surface(points, faces, colours=colours if volume.coloured else None)


def _voxel_signs(volume: TsdfVolume) -> Array:
    """Return (blocks + 1, z, y, x): 1 inside the surface, -1 outside, and 0 where no view has seen the voxel.

    With these signs and this order of axes, scikit-image cuts each cube into the same triangles as Open3D. The extra
    block is unseen, and stands for every missing neighbour.
    """
    signs = np.zeros((len(volume.blocks) + 1, BLOCK_SIDE, BLOCK_SIDE, BLOCK_SIDE), np.int8)

    def fill(span: tuple[int, int]) -> None:
        blocks = volume.blocks[slice(*span)]
        values = 2 * (blocks[:, DISTANCE] < 0).view(np.int8) - (blocks[:, WEIGHT] > 0).view(np.int8)
        signs[slice(*span)] = values.reshape(-1, *signs.shape[1:]).transpose(0, 3, 2, 1)

    spread(fill, spans(len(volume.blocks), _BLOCKS_PER_TASK))
    return signs


def _triangles(signs: Array, neighbours: Array) -> tuple[Array, Array] | None:
    """Mesh some blocks. Return the grid edge of each vertex and the faces, or None if they hold no surface."""
    padded = np.empty((len(neighbours), _PADDED_SIDE, _PADDED_SIDE, _PADDED_SIDE), np.int8)
    own_and_next = (slice(BLOCK_SIDE), slice(BLOCK_SIDE)), (slice(BLOCK_SIDE, None), slice(1))
    for column, ((to_x, x), (to_y, y), (to_z, z)) in enumerate(product(own_and_next, repeat=3)):
        padded[:, to_z, to_y, to_x] = signs[neighbours[:, column], z, y, x]
    # scikit-image reads a cube's mask at its last corner. The blocks are stacked, and no cube spans two of them.
    is_crossed = np.zeros(padded.shape, np.bool_)
    is_crossed[:, 1:, 1:, 1:] = (_cube_sums(np.abs(padded)) == 8) & (np.abs(_cube_sums(padded)) < 8)
    if not is_crossed.any():
        return None
    stack, mask = (values.reshape(-1, _PADDED_SIDE, _PADDED_SIDE) for values in (padded, is_crossed))
    midpoints, faces, *_ = marching_cubes(stack, 0, mask=mask, method="lorensen")

    # Because it was given only signs, each vertex is the midpoint of an edge, and so names that edge exactly.
    k, j, i = np.rint(2 * midpoints.T).astype(np.int64)
    axis = (j & 1) + 2 * (k & 1)
    (block, k), j, i = np.divmod(k >> 1, _PADDED_SIDE), j >> 1, i >> 1
    owner = neighbours[block, 4 * (i == BLOCK_SIDE) + 2 * (j == BLOCK_SIDE) + (k == BLOCK_SIDE)]
    voxel = np.ravel_multi_index((i, j, k), (BLOCK_SIDE,) * 3, mode="wrap")
    # Each face starts at the same vertex as in Open3D. DTU samples a face from there, which can move its score by 1%.
    return 3 * (owner * BLOCK_VOXELS + voxel) + axis, np.roll(faces, 1, axis=1)


def _cube_sums(blocks: Array) -> Array:
    """Add up the values at the eight corners of each cube."""
    blocks = blocks[:, 1:] + blocks[:, :-1]
    blocks = blocks[:, :, 1:] + blocks[:, :, :-1]
    return np.asarray(blocks[..., 1:] + blocks[..., :-1])


def _vertices_on(edges: Array, volume: TsdfVolume, neighbours: Array) -> tuple[Array, Array]:
    """Interpolate position and colour where the distance is zero on each edge."""
    block, voxel, axis = np.unravel_index(edges, (len(neighbours), BLOCK_VOXELS, 3))
    stride = BLOCK_SIDE ** (2 - axis)
    leaves_block = voxel // stride % BLOCK_SIDE == BLOCK_SIDE - 1
    end_block = neighbours[block, np.where(leaves_block, 4 >> axis, 0)]
    end_voxel = voxel + stride * np.where(leaves_block, 1 - BLOCK_SIDE, 1)
    sums = volume.blocks[block, :, voxel], volume.blocks[end_block, :, end_voxel]
    start, end = (values / values[:, WEIGHT, None].astype(np.float64) for values in sums)
    fraction = start[:, DISTANCE] / (start[:, DISTANCE] - end[:, DISTANCE])
    offsets = np.column_stack(np.unravel_index(voxel, (BLOCK_SIDE,) * 3)).astype(np.float64)
    offsets[np.arange(len(edges)), axis] += fraction
    colours = start[:, COLOUR:] + fraction[:, None] * (end[:, COLOUR:] - start[:, COLOUR:])
    return volume.first_centres(block) + offsets * volume.voxel, np.rint(colours).astype(np.uint8)
