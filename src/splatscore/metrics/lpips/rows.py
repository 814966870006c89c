"""The few rows of a layer's features that are needed at a time, so that memory does not grow with height."""

import numpy as np

from splatscore.compute.kernels import inline
from splatscore.compute.simd import LANES, aligned_zeros
from splatscore.metrics.lpips.transforms import LARGE
from splatscore.model.arrays import Floats


class Rows:
    """A ring of rows for each image, framed by zeros: a column on the left, some on the right, and a last slot."""

    def __init__(self, images: int, height: int, width: int, channels: int, capacity: int | None = None) -> None:
        self.height, self.width, self.capacity = height, width, capacity or height
        slots, columns = min(self.capacity, height) + 1, width + LARGE.tile + 1 | 1
        self.values = aligned_zeros(images, slots, max(channels // LANES, 1), columns, min(channels, LANES))
        self.contents = np.zeros((images, slots, columns), np.uint64)
        """A hash of all the pixels that each feature depends on."""
        self.filled = self.spent = 0
        """How many rows have been written, and how many of those are needed no more."""

    @property
    def whole(self) -> Floats:
        """Without the frame, where there is room for every row."""
        return self.values[:, : self.height, :, 1 : self.width + 1]


@inline
def ring_slot(y: int, height: int, slots: int) -> int:
    return y % (slots - 1) if 0 <= y < height else slots - 1
