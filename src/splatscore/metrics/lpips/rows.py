"""The few rows of a layer's features that are needed at a time, so that memory does not grow with height."""

import math
from collections import deque
from typing import ClassVar

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.simd import LANES, aligned_zeros
from splatscore.metrics.lpips.transforms import LARGE
from splatscore.model.arrays import Floats

_MOST_KEPT_BYTES = 384 << 20


class Workspace:
    """The memory for the features of one pass through a network. Later passes use it again.

    The operating system clears new memory page by page, which took a tenth of the time of a pass.
    """

    _idle: ClassVar[deque[list[Floats]]] = deque(maxlen=2)

    def __enter__(self) -> "Workspace":
        try:
            self._spare = self._idle.pop()[::-1]
        except IndexError:
            self._spare = []
        self._taken: list[Floats] = []
        return self

    def __exit__(self, *_: object) -> None:
        if sum(block.nbytes for block in self._taken) <= _MOST_KEPT_BYTES:
            self._idle.append(self._taken)

    def take(self, *shape: int) -> Floats:
        """An array with arbitrary values. Every pass asks for its layers in the same order, so the sizes match."""
        size, block = math.prod(shape), self._spare.pop() if self._spare else None
        self._taken.append(block if block is not None and len(block) >= size else aligned_zeros(size))
        return self._taken[-1][:size].reshape(shape)


class Rows:
    """A ring of rows for each image. Zeros frame it: a column on the left, some on the right, and a last slot."""

    def __init__(
        self,
        images: int,
        height: int,
        width: int,
        channels: int,
        capacity: int | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.height, self.width, self.capacity = height, width, capacity or height
        slots, columns = min(self.capacity, height) + 1, width + LARGE.tile + 1 | 1
        allocate = workspace.take if workspace else aligned_zeros
        self.values = allocate(images, slots, max(channels // LANES, 1), columns, min(channels, LANES))
        self.values[:, -1] = self.values[..., 0, :] = self.values[..., width + 1 :, :] = 0
        self.contents = np.zeros((images, slots, columns), np.uint64)
        """A hash of all the pixels that each feature depends on."""
        self.filled = self.spent = 0
        """How many rows have been written, and how many of those are no longer needed."""

    @property
    def whole(self) -> Floats:
        """The features without the frame of zeros. Use it only if the ring has room for every row."""
        return self.values[:, : self.height, :, 1 : self.width + 1]


@inline
def ring_slot(y: int, height: int, slots: int) -> int:
    return y % (slots - 1) if 0 <= y < height else slots - 1
