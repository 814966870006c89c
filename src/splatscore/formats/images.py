"""Picture files, at their full depth and in their stored pixel order."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import imagecodecs
import numpy as np

from splatscore.formats.codecs import common, exr, netpbm, tiff
from splatscore.formats.files import PathLike, reading, write_atomically
from splatscore.model.arrays import Array, Image, as_floats
from splatscore.model.errors import InputError
from splatscore.model.limits import check_size as check_size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".exr", ".ppm")

BRIGHTEST = 16
"""An unclamped render overshoots 1, but floats that go past this are on the scale of bytes."""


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
    "PPM, PGM or PFM": _Codec(rb"P[56fF]\s", netpbm.netpbm_size, netpbm.netpbm_samples),
}


def read_image(path: Path) -> Image:
    """(H, W, 3), or (H, W, 4) with straight alpha. Anything deeper than 8 bits becomes float32."""
    with reading(path, "a picture"):
        samples = decode(path.read_bytes(), path)
    colour = as_colour(samples, path)
    # Light of a high dynamic range has no such ceiling as 255.
    if samples.dtype.kind == "f" and BRIGHTEST < colour.max() <= 256 and np.median(colour[colour > 0]) > BRIGHTEST / 2:
        raise InputError(f"{path}: it has floats up to {colour.max():.0f}, where white is 1. Divide them by 255.")
    return colour


def as_colour(samples: Array, source: object) -> Image:
    """Grey or colour samples, with or without alpha, as RGB or RGBA."""
    is_picture = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
    if not (is_picture and samples.size and (samples.dtype.kind == "f" or samples.dtype.name in ("uint8", "uint16"))):
        raise InputError(
            f"{source}: {samples.dtype} samples of shape {samples.shape} are no grey, RGB or RGBA picture. "
            "Give one of uint8, uint16, or floats in [0, 1]."
        )
    with np.errstate(over="ignore"):
        pixels = np.atleast_3d(samples if samples.dtype == np.uint8 else as_floats(samples))
    if samples.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(
            f"{source}: some pixels are NaN or infinite, which no metric can score. Fix what produced them."
        )
    if pixels.shape[2] < 3:
        pixels = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]
    return np.ascontiguousarray(pixels)


def decode(data: bytes, source: object, *, depth: bool = False) -> Array:
    """The samples as stored, finite or not: (H, W) or (H, W, C), with a palette looked up and straight alpha.

    With `depth`, an EXR file that has both colour and a depth channel gives the depth.
    """
    name = _identify(data[:32], source)
    with reading(str(source), name):
        check_size(*_CODECS[name].size(io.BytesIO(data)), source)
        if depth and name == "EXR":
            return exr.exr_samples(data, source, depth=True)
        return _CODECS[name].samples(data, source)


def image_size(path: Path) -> tuple[int, int]:
    """(W, H), from the header alone."""
    with reading(path, "a picture"), path.open("rb") as file:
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
        raise InputError(f"{source}: it is a Git LFS pointer, not the picture itself. Run git lfs pull.")
    cause = f"it is none of {', '.join(_CODECS)}" if start else "the file is empty"
    raise InputError(f"{source}: cannot be read as a picture, as {cause}. Save it again as PNG.")


def write_png(path: PathLike, samples: Array) -> None:
    """8-bit or 16-bit samples. Light compression is several times as fast as the usual, and a tenth larger."""
    write_atomically(
        path, bytes(imagecodecs.png_encode(np.ascontiguousarray(samples), level=1, filter=imagecodecs.PNG.FILTER.SUB))
    )
