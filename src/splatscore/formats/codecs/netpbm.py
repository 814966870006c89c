"""Decode PGM and PPM, and PFM. Pillow cuts 16-bit colour to 8 bits, and has no colour PFM."""

import math
import re
from typing import BinaryIO

import numpy as np

from splatscore.model.arrays import Array
from splatscore.model.limits import check_held

_LONGEST_HEADER = 1 << 16
_GAP = rb"(?:\s|#[^\r\n]*[\r\n])+"
_HEADER = re.compile(rb"P([2356fF])" + _GAP + rb"(\d+)" + _GAP + rb"(\d+)" + _GAP + rb"([^\s#]+)\s")


def _header(data: bytes) -> re.Match[bytes]:
    if not (header := _HEADER.match(data, 0, _LONGEST_HEADER)):
        raise ValueError("the header is damaged")
    return header


def netpbm_size(file: BinaryIO) -> tuple[int, int]:
    header = _header(file.read(_LONGEST_HEADER))
    return int(header[2]), int(header[3])


def netpbm_samples(data: bytes, source: object) -> Array:
    header = _header(data)
    kind, width, height, peak = header[1], int(header[2]), int(header[3]), float(header[4])
    shape = (height, width, 3) if kind in b"36F" else (height, width)
    is_float = kind in b"fF"
    if not is_float and not 1 <= peak <= 65535:
        raise ValueError(f"its white level is {peak}")
    dtype = np.dtype(("<f4" if peak < 0 else ">f4") if is_float else "u1" if peak < 256 else ">u2")
    count, what = math.prod(shape), f"{width}×{height} pixels"
    if kind in b"23":
        words = data[header.end() :].split()
        check_held(count, len(words), what, source)
        levels = np.array(words[:count]).astype(np.int64).reshape(shape)
        if not 0 <= levels.min() <= levels.max() <= peak:
            raise ValueError(f"it has values outside 0 to {peak:g}")
        samples = levels.astype(dtype.newbyteorder("="))
    else:
        end = header.end() + count * dtype.itemsize
        check_held(end, len(data), what, source)
        # A header written on Windows ends in two bytes.
        start = header.end() + (data[header.end() - 1 : header.end() + 1] == b"\r\n" and len(data) > end)
        samples = np.ndarray(shape, dtype, data, start).astype(dtype.newbyteorder("="))
    if is_float:
        return samples[::-1]
    return samples if peak in (255, 65535) else samples / np.float32(peak)
