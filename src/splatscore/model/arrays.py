"""The kinds of array that pass between layers, and the few steps that NumPy and torch spell differently."""

import contextlib
import sys
import threading
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]

Image: TypeAlias = NDArray[Any]
"""(H, W, C) pixels: either uint8, where k means k/255, or float32, nominally in [0, 1].

An image stays in bytes for as long as a protocol allows, because floats take four times the memory.
A tensor stands in for the array only where a caller asks to keep an image on its device.
"""

METAL_TURN = threading.RLock()
"""Torch can abort the process when two threads use Apple's GPU at once, even if one only reads a tensor."""


def is_tensor(values: object) -> bool:
    """This never imports torch, because a caller who has a tensor has imported it already."""
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def namespace(values: Array) -> Any:
    return sys.modules["torch"] if is_tensor(values) else np


def to_numpy(values: Any) -> Array:
    """Give a NumPy array. Every copy from a device to the host goes through here."""
    if hasattr(values, "detach"):
        with METAL_TURN if getattr(values, "is_mps", False) else contextlib.nullcontext():
            values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def to_device(values: Array, device: Any) -> Any:
    """Give a tensor. Every copy from the host to a device goes through here, and a tensor is returned as it is."""
    if is_tensor(values):
        return values
    # Torch takes no negative strides, which a flipped array keeps along a side of length 1.
    return sys.modules["torch"].tensor(np.ravel(values), device=device).view(values.shape)


def beside(values: Array, other: Array) -> Array:
    """Move the values to the device of `other`, if that is a tensor."""
    return to_device(values, other.device) if is_tensor(other) else values


def as_type(values: Any, name: str) -> Array:
    cast: Array = values.to(getattr(namespace(values), name)) if is_tensor(values) else np.asarray(values, name)
    return cast


def contiguous(values: Any) -> Array:
    packed: Array = values.contiguous() if is_tensor(values) else np.ascontiguousarray(values)
    return packed


def holds_bytes(image: Image) -> bool:
    return bool(image.dtype == namespace(image).uint8)


def look_up(table: Array, indices: Array) -> Array:
    """Index a flat NumPy table. The result is on the same device as the indices."""
    return beside(table, indices)[as_type(indices, "int32")] if is_tensor(indices) else table.take(indices)


def as_floats(image: Image) -> Floats:
    """The image in float32, nominally in [0, 1]."""
    if is_tensor(image):
        # Looked up, as a GPU may divide by 255 through the reciprocal, which moves the last bit.
        levels = as_floats(np.arange(256, dtype=np.uint8))
        return look_up(levels, image) if holds_bytes(image) else as_type(image, "float32")
    if image.dtype.kind == "u":
        return np.divide(image, np.float32(np.iinfo(image.dtype).max), dtype=np.float32)
    return np.asarray(image, dtype=np.float32)


def as_bytes(image: Image) -> NDArray[np.uint8]:
    """The image clamped and rounded to 8 bits."""
    if image.dtype == np.uint8:
        return image
    return np.rint(np.clip(as_floats(image), 0, 1) * 255).astype(np.uint8)


def read_only(values: Array) -> Array:
    """A view that cannot be written to. Pillow's arrays are read-only, and Numba would compile for both kinds."""
    view = values.view()
    view.flags.writeable = False
    return view
