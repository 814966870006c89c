"""Decode the first page of a TIFF file. libtiff gives the samples as stored, and the tags say what they mean."""

import io
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import TiffTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from splatscore.formats.codecs.common import unpremultiplied
from splatscore.model.arrays import Array, as_floats
from splatscore.model.limits import ZSTD_RATIO, check_held, check_size

_WHITE_IS_ZERO, _PALETTE = 0, 3
_UNCOMPRESSED, _JPEG = 1, 7
_SEPARATE_PLANES, _PREMULTIPLIED = 2, 1


def _tags(file: BinaryIO) -> dict[str, Any]:
    """Read the tags by name. Pillow can do that for any TIFF, although it cannot read deep colour samples."""
    header = file.read(8)
    directory = ImageFileDirectory_v2(header + file.read(8) if header[2] == ord("+") else header)
    if directory.next >= file.seek(0, io.SEEK_END):
        raise ValueError("the file is cut short")
    file.seek(directory.next)
    directory.load(file)
    return {TiffTags.lookup(tag).name: value for tag, value in directory.items()}


def tiff_size(file: BinaryIO) -> tuple[int, int]:
    tags = _tags(file)
    return int(tags["ImageWidth"]), int(tags["ImageLength"])


def tiff_samples(data: bytes, source: object) -> Array:
    tags = _tags(io.BytesIO(data))
    _check_layout(tags, len(data), source)
    samples = np.asarray(imagecodecs.tiff_decode(data))
    if tags.get("PlanarConfiguration") == _SEPARATE_PLANES and samples.ndim == 3:
        samples = np.moveaxis(samples, 0, -1)
    meaning, bits = tags.get("PhotometricInterpretation"), tags.get("BitsPerSample", (1,))[0]
    if meaning == _PALETTE:
        return np.asarray((np.array(tags["ColorMap"]).reshape(3, -1).T >> 8).astype(np.uint8)[samples])
    if samples.dtype.kind in "bu" and bits not in (8, 16, 32, 64):
        samples = samples / np.float32(2**bits - 1)
    if meaning == _WHITE_IS_ZERO and bits < 32:
        samples = 1 - as_floats(samples)
    return unpremultiplied(samples) if tags.get("ExtraSamples") == (_PREMULTIPLIED,) else samples


def _check_layout(tags: dict[str, Any], size: int, source: object) -> None:
    width, height, channels = tags["ImageWidth"], tags["ImageLength"], tags.get("SamplesPerPixel", 1)
    bits = max(tags.get("BitsPerSample", (1,)))
    if channels > 4 or bits > 64 or tags.get("ImageDepth", 1) != 1:
        raise ValueError(f"it has {channels} channels of {bits} bits, or is a volume")
    # JPEG compression converts YCbCr itself.
    if tags.get("PhotometricInterpretation", 1) > _PALETTE and (channels, tags.get("Compression")) != (3, _JPEG):
        raise ValueError("it is not grey, RGB or palette colour")
    check_size(tags.get("TileWidth", 1), tags.get("TileLength", 1), source)
    piece = "Tile" if "TileOffsets" in tags else "Strip"
    ends = [sum(pair) for pair in zip(tags[f"{piece}Offsets"], tags[f"{piece}ByteCounts"], strict=True)]
    ratio = 1 if tags.get("Compression", _UNCOMPRESSED) == _UNCOMPRESSED else ZSTD_RATIO
    check_held(max(width * height * channels * bits // 8 // ratio, *ends), size, f"{width}×{height} pixels", source)
