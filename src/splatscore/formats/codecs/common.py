"""Decode PNG, JPEG, WebP and BMP.

Pillow's classes are used without `PIL.Image.open`, whose limit on pixels is lower than ours and belongs to the host
program, and which would hand an EPS file to Ghostscript. Pillow 13.1 applies that limit to JPEG in any case.
"""

import io
import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
import PIL.Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile

from splatscore.model.arrays import Array, as_floats
from splatscore.model.limits import DEFLATE_RATIO, check_held

_PNG_CHANNELS = {2: 3, 4: 2, 6: 4}
_JPEG_PIXELS_PER_BYTE = 2048
"""Each 8×8 block takes at least a bit, even in a subsampled channel."""


def pillow_samples(image: PIL.Image.Image) -> Array:
    if image.mode in {"RGB", "L"} and image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    if image.mode in {"RGB", "RGBA", "L", "LA", "F", "I"} or image.mode.startswith("I;16"):
        return np.asarray(image)
    return np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))


def unpremultiplied(samples: Array) -> Array:
    """Convert premultiplied colour or grey to straight alpha. Alpha is the last channel."""
    straight = as_floats(samples).copy()
    with np.errstate(all="ignore"):
        np.divide(straight[..., :-1], straight[..., -1:], out=straight[..., :-1], where=straight[..., -1:] > 0)
    return straight


def png_size(file: BinaryIO) -> tuple[int, int]:
    return struct.unpack(">16xII", file.read(24))


def png_samples(data: bytes, source: object) -> Array:
    width, height, depth, kind = struct.unpack_from(">IIBB", data, 16)
    promised = width * height * depth * _PNG_CHANNELS.get(kind, 1) // 8
    check_held(promised, len(data) * DEFLATE_RATIO, f"{width}×{height} pixels", source)
    if data.rfind(b"IEND") < 0:
        raise ValueError("the file is cut short")
    return np.asarray(imagecodecs.png_decode(data))


def jpeg_size(file: BinaryIO) -> tuple[int, int]:
    try:
        return JpegImageFile(file).size
    except PIL.Image.DecompressionBombError as error:
        raise ValueError("it has more pixels than this program's PIL.Image.MAX_IMAGE_PIXELS allows") from error


def jpeg_samples(data: bytes, source: object) -> Array:
    """Decode with Pillow, as the trainers do. Other decoders differ from it by one level in some pixels."""
    file = io.BytesIO(data)
    image = JpegImageFile(file)
    check_held(
        image.width * image.height, len(data) * _JPEG_PIXELS_PER_BYTE, f"{image.width}×{image.height} pixels", source
    )
    # Training code often sets LOAD_TRUNCATED_IMAGES, under which Pillow would fill the rest with grey.
    if data.find(b"\xff\xd9", file.tell()) < 0:
        raise ValueError("the file is cut short")
    return pillow_samples(image)


def webp_size(file: BinaryIO) -> tuple[int, int]:
    header = file.read(30)
    if header[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", header, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if header[12:16] == b"VP8X":
        return int.from_bytes(header[24:27], "little") + 1, int.from_bytes(header[27:30], "little") + 1
    width, height = struct.unpack_from("<HH", header, 26)
    return width & 0x3FFF, height & 0x3FFF


def webp_samples(data: bytes, source: object) -> Array:
    length = 8 + int.from_bytes(data[4:8], "little")
    check_held(length, len(data), f"{length:,} bytes", source)
    return np.asarray(imagecodecs.webp_decode(data))


def bmp_size(file: BinaryIO) -> tuple[int, int]:
    return BmpImageFile(file).size


def bmp_samples(data: bytes, source: object) -> Array:
    image = BmpImageFile(io.BytesIO(data))
    codec, _, offset, layout = image.tile[0]
    # A run-length pair covers at most 255 pixels.
    promised = layout[1] * image.height if codec == "raw" and layout else image.width * image.height // 128
    check_held(offset + int(promised), len(data), f"{image.width}×{image.height} pixels", source)
    return pillow_samples(image)
