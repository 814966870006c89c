"""Picture files, at their full depth and in their stored pixel order."""

import io
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from splatscore.formats.files import PathLike, reading, write_atomically
from splatscore.model.arrays import Array, Image, as_floats
from splatscore.model.errors import InputError
from splatscore.model.limits import MAX_PIXELS, MAX_SIDE

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".exr", ".ppm")


def read_image(path: Path) -> Image:
    """(H, W, 3), or (H, W, 4) with straight alpha. Anything deeper than 8 bits becomes float32."""
    with reading(path, "a picture"):
        return as_colour(decode(path.read_bytes(), path), path)


def as_colour(samples: Array, source: object) -> Image:
    """Grey or colour samples, with or without alpha, as RGB or RGBA."""
    samples = np.atleast_3d(samples)
    if samples.ndim != 3 or samples.shape[2] > 4 or samples.dtype.kind not in "uf":
        raise InputError(
            f"{source}: {samples.dtype} samples of shape {samples.shape} are no grey, RGB or RGBA picture. "
            "Save it as one."
        )
    if samples.shape[2] < 3:
        samples = samples[..., [0, 0, 0, 1][: samples.shape[2] + 2]]
    if samples.dtype.kind == "f" and not np.isfinite(samples).all():
        raise InputError(
            f"{source}: some pixels are NaN or infinite, which no metric can score. Fix what produced them."
        )
    return np.ascontiguousarray(samples if samples.dtype == np.uint8 else as_floats(samples))


def decode(data: bytes, source: object) -> Array:
    """The samples as stored: (H, W) or (H, W, C), with a palette looked up."""
    if data.startswith(b"\x89PNG"):
        width, height = struct.unpack_from(">II", data, 16)
        check_size(width, height, source)
        return np.asarray(imagecodecs.png_decode(data))
    with PIL.Image.open(io.BytesIO(data)) as image:
        check_size(*image.size, source)
        return np.asarray(
            image
            if image.mode in {"RGB", "RGBA", "L", "F", "I;16"}
            else image.convert("RGBA" if image.has_transparency_data else "RGB")
        )


def image_size(path: Path) -> tuple[int, int]:
    """(W, H), from the header alone."""
    with reading(path, "a picture"), PIL.Image.open(path) as image:
        return image.size


def check_size(width: int, height: int, source: object) -> None:
    if not (0 < width <= MAX_SIDE and 0 < height <= MAX_SIDE and width * height <= MAX_PIXELS):
        raise InputError(
            f"{source}: {width}×{height} is outside the limits of 1 to {MAX_SIDE} pixels a side and {MAX_PIXELS:,} in "
            "all. "
            "The header may be damaged."
        )


def write_png(path: PathLike, samples: Array) -> None:
    """8-bit or 16-bit samples. Light compression is several times as fast as the usual, and a tenth larger."""
    write_atomically(
        path, bytes(imagecodecs.png_encode(np.ascontiguousarray(samples), level=1, filter=imagecodecs.PNG.FILTER.SUB))
    )
