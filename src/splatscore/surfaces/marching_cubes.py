"""Extract the zero surface of a TSDF volume by marching cubes.

A cube with a corner that no view has seen gives no triangles. Libraries mesh dense grids, and calling one for each
block and then welding the pieces takes longer than the whole of the fusion.
"""

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.compute.progress import track
from splatscore.compute.threads import spans, spread, stream, thread_count
from splatscore.model.arrays import Array, Floats
from splatscore.model.surface import Surface
from splatscore.surfaces.cube_cases import CUBE_CASES, MAX_TRIANGLES
from splatscore.surfaces.tsdf import BLOCK_SIDE, BLOCK_VOXELS, COLOUR, DISTANCE, WEIGHT, TsdfVolume

_BLOCKS_PER_TASK = 32


def extract_mesh(volume: TsdfVolume) -> Surface:
    """Return the mesh, with its faces wound anticlockwise as seen from the cameras' side."""
    neighbours = volume.neighbours()

    def triangles_in(span: tuple[int, int]) -> Array:
        edges = np.empty(3 * MAX_TRIANGLES * BLOCK_VOXELS * (span[1] - span[0]), np.int64)
        return edges[: _march(volume.blocks, neighbours[slice(*span)], CUBE_CASES, edges)].copy()

    tasks = spans(len(neighbours), _BLOCKS_PER_TASK)
    parts = list(track(stream(triangles_in, tasks, at_once=thread_count()), len(tasks), "Extracting the mesh"))
    is_used = np.zeros(3 * BLOCK_VOXELS * len(neighbours), np.bool_)
    for part in parts:
        is_used[part] = True
    # Each grid edge that the surface crosses holds one vertex.
    edges = np.flatnonzero(is_used)
    del is_used
    if not len(edges):
        return Surface(np.empty((0, 3)), np.empty((0, 3), np.int32))
    faces = np.concatenate(spread(lambda part: np.searchsorted(edges, part).astype(np.int32), parts))
    del parts
    placed = spread(lambda span: _vertices_on(edges[slice(*span)], volume, neighbours), spans(len(edges), 1 << 15))
    points, colours = (np.concatenate(values) for values in zip(*placed, strict=True))
    return Surface(points, faces.reshape(-1, 3), colours=colours if volume.coloured else None)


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


@kernel
def _march(blocks: Floats, neighbours: Array, table: Array, edges: Array) -> int:
    """Write the grid edges of each triangle's three vertices, and return how many were written."""
    side = BLOCK_SIDE + 1
    # The state of each voxel, with one more layer from the next blocks: 1 is inside, 0 outside, and 256 unseen.
    states = np.empty((side, side, side), np.uint16)
    count = 0
    for block in range(len(neighbours)):
        for x in range(side):
            for y in range(side):
                for z in range(side):
                    owner = neighbours[block, (x >> 4) * 4 + (y >> 4) * 2 + (z >> 4)]
                    voxel = (x & 15) << 8 | (y & 15) << 4 | z & 15
                    is_seen = owner >= 0 and blocks[owner, WEIGHT, voxel] > 0
                    states[x, y, z] = (1 if blocks[owner, DISTANCE, voxel] < 0 else 0) if is_seen else 256
        for cube in range(BLOCK_VOXELS):
            x, y, z = cube >> 8, cube >> 4 & 15, cube & 15
            case = 0
            for corner in range(8):
                case |= int(states[x + (corner >> 2), y + (corner >> 1 & 1), z + (corner & 1)]) << corner
            if not 0 < case < 255:
                continue
            for entry in range(table.shape[1]):
                if table[case, entry] < 0:
                    break
                corner, axis = table[case, entry] // 3, table[case, entry] % 3
                i, j, k = x + (corner >> 2), y + (corner >> 1 & 1), z + (corner & 1)
                owner = neighbours[block, (i >> 4) * 4 + (j >> 4) * 2 + (k >> 4)]
                edges[count] = (owner * BLOCK_VOXELS + ((i & 15) << 8 | (j & 15) << 4 | k & 15)) * 3 + axis
                count += 1
    return count
