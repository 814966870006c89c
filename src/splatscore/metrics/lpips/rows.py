"""The few rows of a layer's features that are needed at a time, so that memory does not grow with height."""

from collections import deque
from collections.abc import Hashable
from typing import ClassVar

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.simd import LANES, aligned_zeros
from splatscore.metrics.lpips.transforms import LARGE
from splatscore.model.arrays import Floats

_MOST_KEPT_BYTES = 384 << 20


class Workspace:
    """The memory for the features of one pass through a network. The next pass of the same size uses it again.

    The operating system clears new memory page by page, which took up to a tenth of the time of a pass.
    """

    _idle: ClassVar[deque[list[tuple[Hashable, Floats]]]] = deque(maxlen=2)

    def __enter__(self) -> "Workspace":
        try:
            self._spare = deque(self._idle.pop())
        except IndexError:
            self._spare = deque()
        self._taken: list[tuple[Hashable, Floats]] = []
        return self

    def __exit__(self, *_: object) -> None:
        if sum(values.nbytes for _, values in self._taken) <= _MOST_KEPT_BYTES:
            self._idle.append(self._taken)

    def take(self, shape: tuple[int, ...], width: int) -> Floats:
        """Give a ring whose frame is zero. A pass never writes to the frame, so a used ring needs no clearing."""
        if not self._spare or self._spare[0][0] != (shape, width):
            self._spare = deque([((shape, width), aligned_zeros(*shape))])
        self._taken.append(self._spare.popleft())
        return self._taken[-1][1]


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
        shape = images, slots, max(channels // LANES, 1), columns, min(channels, LANES)
        self.values = workspace.take(shape, width) if workspace else aligned_zeros(*shape)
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
