"""COLMAP's `cameras`, `images` and `points3D` files, binary or text.

`rigs` and `frames` are not needed, as `images` holds the complete pose of each image of a rig.
"""

import contextlib
import mmap
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from splatscore.compute.kernels import kernel
from splatscore.formats.datasets.checks import MAX_VIEWS, check_count, checked_camera
from splatscore.formats.files import reading
from splatscore.model.arrays import Array, Doubles
from splatscore.model.camera import LENS_TERMS, PANORAMA, Camera, lens_of
from splatscore.model.errors import InputError

MODELS = tuple(LENS_TERMS)[:18]
"""The camera models, in the order of COLMAP's ids."""

_COUNT = struct.Struct("<Q")
_CAMERA = struct.Struct("<IiQQ")
_IMAGE = struct.Struct("<I7dI")
_KEYPOINT_BYTES, _POINT_BYTES, _TRACK_BYTES = 24, 51, 8
_LONGEST_LINE = 4096
"""The limit on the length of a name, or of a line that describes an image."""


class Registered(NamedTuple):
    number: int
    pose: Sequence[float]
    """qw qx qy qz tx ty tz, from world to camera."""
    camera: int
    name: str


def read_cameras(file: Path) -> dict[int, Camera]:
    """Read the cameras by id. They have no poses yet."""
    with reading(file, "COLMAP's cameras"):
        return dict(_binary_cameras(file) if file.suffix.lower() == ".bin" else _text_cameras(file))


def read_images(file: Path) -> list[Registered]:
    with reading(file, "COLMAP's images"):
        images = list(_binary_images(file) if file.suffix.lower() == ".bin" else _text_images(file))
    check_count(len(images), file)
    return images


def read_points(file: Path) -> Doubles:
    """Read the (N, 3) positions."""
    with reading(file, "COLMAP's points"):
        return _binary_points(file) if file.suffix.lower() == ".bin" else np.fromiter(_text_points(file), (float, 3))


def _pinhole_count(model: str) -> int:
    """Count the parameters before the distortion terms: one or two focal lengths and the principal point, or a size."""
    return 2 if model == PANORAMA else 3 if model.startswith(("SIMPLE", "RADIAL")) else 4


def _parameter_count(model: str) -> int:
    return _pinhole_count(model) + len(LENS_TERMS[model].split())


def _camera(source: str, model: str, size: tuple[int, int], parameters: Sequence[float]) -> Camera:
    start = _pinhole_count(model)
    lens = lens_of(model, dict(zip(LENS_TERMS[model].split(), parameters[start:], strict=True)))
    focal, centre = (parameters[0], parameters[start - 3]), (parameters[start - 2], parameters[start - 1])
    return checked_camera(source, size, focal, centre, lens)


def _unknown_model(source: str, model: object) -> InputError:
    return InputError(
        f"{source}: the camera model {model} is none of COLMAP's {len(MODELS)} that splatscore knows. "
        "If the file is not damaged, run `colmap image_undistorter` and give its output."
    )


@contextlib.contextmanager
def _records(file: Path, smallest: int, most: float = MAX_VIEWS) -> Iterator[tuple[mmap.mmap, int]]:
    """Give the file's bytes and its number of records. The file is mapped, so keypoints are never read."""
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            (count,) = _COUNT.unpack_from(data)
            if count * smallest > len(data) - _COUNT.size:
                raise InputError(
                    f"{file}: the header promises {count:,} records, and the file is too short for them. Copy it again."
                )
            if count > most:
                check_count(count, file)
            yield data, count
        except (struct.error, OverflowError) as error:
            raise _cut_short(file) from error


def _cut_short(file: Path) -> InputError:
    return InputError(f"{file}: the file ends in the middle of a record. Copy it again.")


def _check_end(file: Path, data: mmap.mmap, at: int) -> None:
    if at > len(data):
        raise _cut_short(file)
    if at < len(data):
        raise InputError(f"{file}: {len(data) - at:,} bytes follow the last record, so it is damaged. Copy it again.")


def _binary_cameras(file: Path) -> Iterator[tuple[int, Camera]]:
    with _records(file, _CAMERA.size) as (data, count):
        at = _COUNT.size
        for _ in range(count):
            number, model, width, height = _CAMERA.unpack_from(data, at)
            source = f"{file}, camera {number}"
            if not 0 <= model < len(MODELS):
                raise _unknown_model(source, model)
            parameters = struct.unpack_from(f"<{_parameter_count(MODELS[model])}d", data, at + _CAMERA.size)
            at += _CAMERA.size + 8 * len(parameters)
            yield number, _camera(source, MODELS[model], (width, height), parameters)
        _check_end(file, data, at)


def _binary_images(file: Path) -> Iterator[Registered]:
    with _records(file, _IMAGE.size + 1 + _COUNT.size) as (data, count):
        at = _COUNT.size
        for _ in range(count):
            number, *pose, camera = _IMAGE.unpack_from(data, at)
            at += _IMAGE.size
            if (end := data.find(b"\0", at, at + _LONGEST_LINE)) < 0:
                raise _cut_short(file)
            yield Registered(number, pose, camera, data[at:end].decode(errors="replace"))
            at = end + 1 + _COUNT.size + _KEYPOINT_BYTES * _COUNT.unpack_from(data, end + 1)[0]
        _check_end(file, data, at)


def _binary_points(file: Path) -> Doubles:
    with _records(file, _POINT_BYTES, float("inf")) as (data, count):
        positions = np.empty((count, 24), np.uint8)
        _check_end(file, data, _copy_positions(np.asarray(np.memmap(file, np.uint8, "r")), positions))
    return positions.view("<f8")


@kernel
def _copy_positions(data: Array, positions: Array) -> int:
    """Copy the positions. Return where the last record ends, which is past the end if the file is cut short."""
    at = 8
    for point in range(len(positions)):
        # A record is an id, the position, a colour and an error, and the length of the track that follows.
        if at + _POINT_BYTES > len(data) or data[at + _POINT_BYTES - 4 : at + _POINT_BYTES].any():
            return len(data) + 1
        for byte in range(24):
            positions[point, byte] = data[at + 8 + byte]
        track = 0
        for byte in range(4):
            track |= int(data[at + _POINT_BYTES - 8 + byte]) << (8 * byte)
        at += _POINT_BYTES + _TRACK_BYTES * track
    return at


def _lines(file: Path) -> Iterator[tuple[str, str]]:
    """Give the location and the start of each line that is not a comment. Only keypoints and tracks are longer."""
    with file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            if not (start := line[:_LONGEST_LINE].strip()).startswith("#"):
                yield f"{file}, line {number}", start


@contextlib.contextmanager
def _expecting(source: str, line: str, fields: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(
            f"{source}: expected {fields}, and found {line[:80]!r}. Correct it, and save the file as UTF-8."
        ) from error


def _text_cameras(file: Path) -> Iterator[tuple[int, Camera]]:
    for source, line in _lines(file):
        if not line:
            continue
        with _expecting(source, line, "CAMERA_ID MODEL WIDTH HEIGHT PARAMS"):
            number, model, width, height, *words = line.split()
            key, size, parameters = int(number), (int(width), int(height)), [float(word) for word in words]
        if model not in MODELS:
            raise _unknown_model(source, model)
        if len(parameters) != _parameter_count(model):
            raise InputError(
                f"{source}: {model} takes {_parameter_count(model)} parameters, not {len(parameters)}. Correct it."
            )
        yield key, _camera(source, model, size, parameters)


def _text_images(file: Path) -> Iterator[Registered]:
    keypoints_are_due = False
    for source, line in _lines(file):
        # An image's second line holds its keypoints. People who write the file often leave that line out.
        if not line or (keypoints_are_due and _are_keypoints(line)):
            keypoints_are_due = False
            continue
        with _expecting(source, line, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"):
            number, qw, qx, qy, qz, x, y, z, camera, name = line.split(maxsplit=9)
            image = Registered(int(number), [float(word) for word in (qw, qx, qy, qz, x, y, z)], int(camera), name)
        keypoints_are_due = True
        yield image


def _are_keypoints(line: str) -> bool:
    """Test for triples of numbers. An image's own line has ten fields, and ends in a name."""
    return len(line) > _LONGEST_LINE // 2 or (len(line.split()) % 3 == 0 and not line.strip("0123456789.eE+- \t"))


def _text_points(file: Path) -> Iterator[tuple[float, float, float]]:
    for source, line in _lines(file):
        if line:
            with _expecting(source, line, "POINT3D_ID X Y Z R G B ERROR TRACK"):
                _, x, y, z, _ = line.split(maxsplit=4)
                point = float(x), float(y), float(z)
            yield point
