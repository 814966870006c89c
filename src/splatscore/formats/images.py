"""Read image files at their full bit depth and in their stored pixel order."""

import io
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from splatscore.compute.reuse import reused
from splatscore.formats.alpha import check_alpha_range
from splatscore.formats.codecs import common, exr, netpbm, tiff
from splatscore.formats.files import PathLike, reading, write_atomically
from splatscore.model.arrays import Array, Image, as_floats
from splatscore.model.errors import InputError
from splatscore.model.limits import check_size as check_size

OFTEN_MAP_SUFFIXES = (".pfm", ".pgm")
"""Formats that usually hold depth or masks when they lie beside images in another format."""
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".exr", ".ppm", *OFTEN_MAP_SUFFIXES)

_BYTE_SCALE = 16
"""An unclamped render overshoots 1, but many values above this mean that white is 255."""


class _Codec(NamedTuple):
    signature: bytes
    """A pattern for the first bytes. Suffixes are often wrong."""
    size: Callable[[BinaryIO], tuple[int, int]]
    samples: Callable[[bytes, object], Array]


_CODECS = {
    "PNG": _Codec(rb"\x89PNG", common.png_size, common.png_samples),
    "JPEG": _Codec(rb"\xff\xd8\xff", common.jpeg_size, common.jpeg_samples),
    "WebP": _Codec(rb"RIFF....WEBP", common.webp_size, common.webp_samples),
    "BMP": _Codec(rb"BM", common.bmp_size, common.bmp_samples),
    "TIFF": _Codec(rb"II[*+]\0|MM\0\*", tiff.tiff_size, tiff.tiff_samples),
    "EXR": _Codec(rb"v/1\x01", exr.exr_size, exr.exr_samples),
    "PPM, PGM or PFM": _Codec(rb"P[2356fF]\s", netpbm.netpbm_size, netpbm.netpbm_samples),
}


def read_image(path: Path) -> Image:
    """Read (H, W, 3), or (H, W, 4) with straight alpha. Anything deeper than 8 bits becomes float32."""
    return reused(path, lambda: _read_image(path))


def _read_image(path: Path) -> Image:
    with reading(path, "an image"):
        samples = decode(path.read_bytes(), path)
    colour = as_colour(samples, path)
    if samples.dtype.kind == "f" and (peak := value_range(colour, path)[1]) > 1:
        # An HDR image may be as bright as this, but it does not stop at 255.
        if _BYTE_SCALE < peak <= 256 and np.median(colour[colour > 0]) > _BYTE_SCALE / 2 and is_byte_scaled(colour):
            raise InputError(f"{path}: it has floats up to {peak:.0f}, where white is 1. Divide them by 255.")
        check_alpha_range(colour, path)
    return colour


def as_colour(samples: Array, source: object) -> Image:
    """Convert grey or colour samples, with or without alpha, to contiguous RGB or RGBA."""
    is_image = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
    if not (is_image and samples.size and (samples.dtype.kind == "f" or samples.dtype.name in ("uint8", "uint16"))):
        raise InputError(
            f"{source}: {samples.dtype} samples of shape {samples.shape} are not a grey, RGB or RGBA image. "
            "Give one of uint8, uint16, or floats in [0, 1]. A batch of grey images has the shape (N, 1, H, W)."
        )
    if samples.dtype not in (np.uint8, np.float32):
        with np.errstate(over="ignore"):
            samples = as_floats(samples)
    pixels = samples if samples.ndim == 3 else samples[..., None]
    if pixels.shape[2] >= 3 and pixels.flags.c_contiguous:
        return pixels
    channels = [0, 0, 0, 1][: pixels.shape[2] + 2] if pixels.shape[2] < 3 else range(pixels.shape[2])
    # NumPy copies one channel at a time several times faster than it transposes.
    colour = np.empty((*pixels.shape[:2], len(channels)), pixels.dtype)
    for target, channel in enumerate(channels):
        colour[..., target] = pixels[..., channel]
    return colour


def value_range(colour: Image, source: object) -> tuple[float, float]:
    """Return the least and greatest value of a float image, and refuse it if they are not finite."""
    low, high = float(colour.min()), float(colour.max())
    if not math.isfinite(high - low):
        raise InputError(
            f"{source}: some pixels are NaN or infinite, which no metric can score. Fix what produced them."
        )
    return low, high


def is_byte_scaled(colour: Image) -> bool:
    """Return whether a float image as a whole has white at 255. A few very bright pixels do not count."""
    rgb = colour[..., :3]
    too_bright = int((rgb > 1.5).sum())
    if too_bright <= 12:
        return False
    not_black, far_too_bright = int((rgb > 0.05).sum()), int((rgb > _BYTE_SCALE).sum())
    return too_bright > not_black / 2 or far_too_bright > max(12, math.prod(rgb.shape) / 50)


def decode(data: bytes, source: object, *, depth: bool = False) -> Array:
    """Return the samples as stored, finite or not: (H, W) or (H, W, C), with a palette looked up and straight alpha.

    With `depth`, an EXR file that has both colour and a depth channel gives the depth.
    """
    name = _identify(data[:32], source)
    with reading(str(source), name):
        check_size(*_CODECS[name].size(io.BytesIO(data)), source)
        if depth and name == "EXR":
            return exr.exr_samples(data, source, depth=True)
        return _CODECS[name].samples(data, source)


def image_size(path: Path) -> tuple[int, int]:
    """Read (W, H) from the header alone."""
    with reading(path, "an image"), path.open("rb") as file:
        codec = _CODECS[_identify(file.read(32), path)]
        file.seek(0)
        width, height = codec.size(file)
    check_size(width, height, path)
    return width, height


def _identify(start: bytes, source: object) -> str:
    for name, codec in _CODECS.items():
        if re.match(codec.signature, start, re.DOTALL):
            return name
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{source}: it is a Git LFS pointer, not the image itself. Run git lfs pull.")
    cause = f"it is none of {', '.join(_CODECS)}" if start else "the file is empty"
    raise InputError(f"{source}: cannot be read as an image, because {cause}. Save it again as PNG.")


def write_png(path: PathLike, samples: Array) -> None:
    """Write 8-bit or 16-bit samples. Light compression is several times faster, and the file is a tenth larger."""
    write_atomically(
        path, bytes(imagecodecs.png_encode(np.ascontiguousarray(samples), level=1, filter=imagecodecs.PNG.FILTER.SUB))
    )
