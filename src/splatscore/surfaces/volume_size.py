"""Estimate how much memory a fusion will need, from the depth of a few of its views."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.surfaces.tsdf import BLOCK_SIDE, SAMPLE_STRIDE, block_keys, bytes_per_block

_MESHING_BYTES = 64 << 10
"""What extracting and filtering the mesh need for each block, beside the volume."""
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def free_memory() -> int:
    """Return the bytes that this process can still use, within its container's limit."""
    import psutil

    free = int(psutil.virtual_memory().available)
    for limit in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(Path(limit).read_text()) - psutil.Process().memory_info().rss)
    return free


@dataclass(frozen=True, eq=False)
class VolumeSize:
    points: Sequence[Doubles]
    """The back-projected depth of each sampled view."""
    views: int
    """How many views will be fused in all."""
    centre: Doubles
    coloured: bool
    pixel_size: float
    free_bytes: float

    @property
    def max_blocks(self) -> float:
        return self.free_bytes / self.block_bytes

    @property
    def block_bytes(self) -> int:
        return bytes_per_block(self.coloured) + _MESHING_BYTES

    def estimate(self, voxel: float, truncation: float) -> float:
        """Return the bytes that the fusion of all the views will need."""
        # Blocks finer than the sampled pixels leave gaps between them. The estimate is for a volume without gaps.
        if voxel < (finest := self.pixel_size * SAMPLE_STRIDE / BLOCK_SIDE):
            ratio = finest / voxel
            return self.estimate(finest, truncation * ratio) * ratio**2
        # A truncation of very many voxels is counted in larger blocks, so that the estimate itself stays cheap.
        length = max(voxel * BLOCK_SIDE, truncation)
        try:
            keys = [block_keys(points, length, truncation, np.floor(self.centre / length)) for points in self.points]
        except OverflowError:
            return math.inf
        _, sightings = np.unique(np.concatenate(keys), return_counts=True)
        once, twice, unsampled = (sightings == 1).sum(), (sightings == 2).sum(), self.views / len(self.points) - 1
        # Chao's estimator: the blocks that only one or two sampled views see show how many no sampled view sees.
        unseen = once**2 / (2 * twice + once / unsampled) if once and unsampled else 0
        return float((len(sightings) + unseen) * (length / (voxel * BLOCK_SIDE)) ** 3 * self.block_bytes)

    def voxel_that_fits(self, voxel: float, truncation_voxels: float, memory: float) -> float:
        """Return a size with two digits, from `voxel` up, whose volume needs at most that much memory."""
        # A few blocks are needed at any voxel size.
        memory = max(memory, 64 * self.block_bytes * max(1, truncation_voxels / BLOCK_SIDE) ** 3)
        while (needed := self.estimate(voxel, truncation_voxels * voxel)) > memory:
            # The number of blocks on a surface goes with the inverse square of their size.
            voxel = float(f"{voxel * min(max(math.sqrt(needed / memory), 1.2), 10):.2g}")
        return voxel
