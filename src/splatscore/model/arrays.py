"""Names for the kinds of array that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]

Image: TypeAlias = NDArray[Any]
"""(H, W, C) pixels: either uint8, where k means k/255, or float32, nominally in [0, 1].

Bytes stay bytes for as long as a protocol allows, since they are a quarter of the memory traffic.
"""


def as_floats(image: Image) -> Floats:
    """The image in float32, nominally in [0, 1]."""
    if image.dtype.kind == "u":
        return np.divide(image, np.float32(np.iinfo(image.dtype).max), dtype=np.float32)
    return np.asarray(image, dtype=np.float32)


def as_bytes(image: Image) -> NDArray[np.uint8]:
    """The image clamped and rounded to 8 bits."""
    if image.dtype == np.uint8:
        return image
    return np.rint(np.clip(as_floats(image), 0, 1) * 255).astype(np.uint8)


def read_only(values: Array) -> Array:
    """A view that cannot be written to. Numba compiles a kernel anew for those, and Pillow's arrays are such."""
    view = values.view()
    view.flags.writeable = False
    return view
