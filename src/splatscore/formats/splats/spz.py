"""Read Niantic's SPZ: one gzip stream up to version 3, and a Zstandard frame for each array in version 4."""

import gzip
import io
import struct
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import imagecodecs
import numpy as np

from splatscore.formats.splats.assembly import Chunk, assemble, bit_fields, in_mode, rebuild_quats
from splatscore.formats.splats.motion import moved
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.limits import DEFLATE_RATIO, ZSTD_RATIO, check_held, check_splat_count
from splatscore.model.splats import SH_COEFFICIENTS, Splats

_ANTIALIASED, _HAS_EXTENSIONS = 1, 2
_LONGEST_EXTENSIONS = 1 << 24
_FRAME_EXTENSION = 0xADBE0003
_FRAMES = ["", *(x + y + z for z in "BF" for y in "DU" for x in "LR")]
_FRAMES += [x + y + z for y in "FB" for z in "DU" for x in "LR"]
"""Where x, y and z point, by the extension's code."""


class _Header(NamedTuple):
    magic: bytes
    version: int
    splats: int
    degree: int
    fractional_bits: int
    flags: int
    streams: int

    @property
    def widths(self) -> list[int]:
        """The bytes per splat for position, opacity, colour, scale, rotation and higher harmonics."""
        return [9, 1, 3, 3, 3 if self.version == 2 else 4, 3 * (SH_COEFFICIENTS[self.degree] - 1)]


def read_spz(path: Path) -> Splats:
    data = path.read_bytes()
    is_gzip = data.startswith(b"\x1f\x8b")
    stream = gzip.GzipFile(fileobj=io.BytesIO(data)) if is_gzip else io.BytesIO(data)
    header = _Header(*struct.unpack("<4sII4B", stream.read(16).ljust(16, b"\xff")))
    if header.magic != b"NGSP" or header.degree >= len(SH_COEFFICIENTS):
        raise InputError(f"{path}: it does not start with an SPZ header. Check that it is whole, or export it again.")
    if header.version not in (2, 3, 4):
        raise InputError(f"{path}: it is SPZ version {header.version}, and 2 to 4 can be read. Convert it to PLY.")
    check_splat_count(header.splats, SH_COEFFICIENTS[header.degree], path)
    sizes, what = [header.splats * width for width in header.widths], f"{header.splats:,} splats"
    if header.version == 4:
        arrays, extensions = _zstd_arrays(data, [size for size in sizes if size], what, path)
    else:
        check_held(sum(sizes), len(data) * (DEFLATE_RATIO if is_gzip else 1), what, path)
        arrays = [stream.read(size) for size in sizes if size]
        check_held(sum(sizes), sum(map(len, arrays)), what, path)
        # Reading to the end is also what makes gzip test its checksum.
        extensions = stream.read(_LONGEST_EXTENSIONS)
    tables = [np.frombuffer(array, np.uint8).reshape(header.splats, -1) for array in arrays]
    splats = assemble(header.splats, lambda rows: _decode(header, *(table[rows] for table in tables)), path)
    frame = _stated_frame(extensions) if header.flags & _HAS_EXTENSIONS else ""
    # The specification has y up, but the common converters store a PLY's coordinates as they are.
    splats = moved(splats, _to_ply_frame(frame)) if frame else replace(splats, may_be_upside_down=True)
    # Converters leave the flag clear when they do not know, so only a set flag is evidence.
    return in_mode(splats, "antialiased" if header.flags & _ANTIALIASED else None)


def _zstd_arrays(data: bytes, sizes: list[int], what: str, path: Path) -> tuple[list[bytes], bytes]:
    (contents,) = struct.unpack_from("<I", data, 16)
    at = contents + 16 * len(sizes)
    check_held(at, len(data), what, path)
    arrays = []
    for size, (packed, raw) in zip(sizes, struct.iter_unpack("<QQ", data[contents:at]), strict=True):
        check_held(at + packed, len(data), what, path)
        check_held(size, min(raw, packed * ZSTD_RATIO), what, path)
        arrays.append(bytes(imagecodecs.zstd_decode(data[at : at + packed], out=size)))
        check_held(size, len(arrays[-1]), what, path)
        at += packed
    return arrays, data[32:contents]


def _decode(
    header: _Header, positions: Array, alphas: Array, colours: Array, scales: Array, rotations: Array, *higher: Array
) -> Chunk:
    digits = positions.reshape(-1, 3, 3)
    fixed_point = digits[..., 0] + 256.0 * digits[..., 1] + 65536.0 * digits[..., 2].view(np.int8)
    if header.version == 2:
        xyzw = rebuild_quats(rotations / 127.5 - 1, np.full(len(rotations), 3))
    else:
        fields = bit_fields(rotations.view("<u4")[:, 0], (2, 1, 9, 1, 9, 1, 9))
        xyzw = rebuild_quats((1 - 2 * fields[:, 1::2]) * fields[:, 2::2] / (511 * np.sqrt(2)), fields[:, 0])
    sh = np.hstack([(colours / 255 - 0.5) / 0.15, *(rest / np.float32(128) - 1 for rest in higher)], dtype=np.float32)
    return Chunk(
        means=fixed_point / 2.0**header.fractional_bits,
        scales=np.exp(scales / 16 - 10),
        quats=np.roll(xyzw, 1, axis=1),
        opacities=alphas[:, 0] / 255,
        sh=sh.reshape(len(sh), -1, 3),
    )


def _stated_frame(extensions: bytes) -> str:
    at = 0
    while at < len(extensions):
        kind, length = struct.unpack_from("<II", extensions, at)
        if kind == _FRAME_EXTENSION:
            return _FRAMES[int.from_bytes(extensions[at + 8 : at + 12], "little")]
        at += 8 + length
    return ""


def _to_ply_frame(frame: str) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, :3] = [[(axis == way) - (axis == back) for axis in frame] for way, back in ("RL", "DU", "FB")]
    return matrix
