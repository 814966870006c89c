"""Decode OpenEXR, from a plain RGB file to Blender's layers."""

import io
from typing import Any, BinaryIO

import numpy as np

from splatscore.formats.codecs.common import unpremultiplied
from splatscore.model.arrays import Array
from splatscore.model.limits import check_held, check_size, check_unpacked

_DENSEST = 1 << 18
"""More than DWAB, the strongest EXR compression, reaches on a blank image."""


def _open(file: BinaryIO, *, header_only: bool) -> Any:
    import OpenEXR

    return OpenEXR.File(file, separate_channels=True, header_only=header_only)


def _extent(window: tuple[Array, Array]) -> tuple[int, int]:
    width, height = window[1].astype(int) - window[0] + 1
    return int(width), int(height)


def exr_size(file: BinaryIO) -> tuple[int, int]:
    return _extent(_open(file, header_only=True).header()["displayWindow"])


def exr_samples(data: bytes, source: object, *, depth: bool = False) -> Array:
    """Return colour with straight alpha, or else one channel. With `depth`, a depth channel is preferred to colour."""
    headers = [part.header for part in _open(io.BytesIO(data), header_only=True).parts]
    unpacked = 0
    for header in headers:
        width, height = _extent(header["dataWindow"])
        check_size(width, height, source)
        unpacked += 4 * width * height * len(header["channels"])
    check_unpacked(unpacked, source)
    check_held(unpacked, len(data) * _DENSEST, f"{unpacked:,} bytes of pixels", source)
    parts = _open(io.BytesIO(data), header_only=False).parts
    # The library leaves out a part that it cannot decode.
    if len(parts) < len(headers):
        raise ValueError("its pixels are damaged or cut short")
    owners = {name: part for part in parts for name in part.channels}
    names = _choose([*owners], depth=depth)
    samples = np.dstack([_displayed(owners[name].channels[name].pixels, owners[name].header) for name in names])
    if len(names) == 1:
        return samples[..., 0]
    return unpremultiplied(samples) if len(names) in (2, 4) else samples


def _choose(names: list[str], *, depth: bool) -> list[str]:
    depths = [name for name in names if name == "Z" or name.lower().endswith(("depth.z", "depth.v"))]
    if depth and len(depths) == 1:
        return depths
    layers = [name[:-1] for name in names if name.split(".")[-1] == "R" and {name[:-1] + c for c in "GB"} <= {*names}]
    finished = [layer for layer in layers if layer.endswith("Combined.")]
    layers = [layer for layer in layers if layer in ("", "Composite.Combined.")][:1] or finished or layers
    if len(layers) == 1:
        return [name for channel in "RGBA" if (name := layers[0] + channel) in names]
    if "Y" in names and {*names} <= {*"YAZ"}:
        return [name for name in "YA" if name in names]
    if not layers and len(single := depths or names) == 1:
        return single
    raise ValueError(f"it is not clear which of its channels to use: {', '.join(names[:12])}")


def _displayed(pixels: Array, header: Any) -> Array:
    """Crop or pad the stored pixels to the frame. A renderer may store less than the frame, or more."""
    (width, height), stored = _extent(header["displayWindow"]), _extent(header["dataWindow"])
    if pixels.shape != stored[::-1] or pixels.dtype.kind not in "fu":
        raise ValueError("it is deep or subsampled")
    x, y = header["dataWindow"][0].astype(int) - header["displayWindow"][0]
    inside = pixels[max(-y, 0) : max(height - y, 0), max(-x, 0) : max(width - x, 0)]
    frame = np.zeros((height, width), np.float32)
    frame[max(y, 0) :, max(x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return frame
