"""Checks that apply to the cameras of every dataset format."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.images import check_size
from splatscore.model.arrays import Doubles
from splatscore.model.camera import PANORAMA, Camera, Lens
from splatscore.model.errors import InputError

MAX_VIEWS = 1_000_000
MAX_JSON_BYTES = 1 << 30

_NO_POSE = np.eye(4)


def check_count(count: int, file: Path) -> None:
    if count == 0:
        raise InputError(f"{file}: it lists no views. Check that the reconstruction or the export succeeded.")
    if count > MAX_VIEWS:
        raise InputError(f"{file}: {count:,} views is past the limit of {MAX_VIEWS:,}. The file may be damaged.")


def read_camera_json(file: Path) -> Any:
    with reading(file, "JSON"):
        if file.stat().st_size > MAX_JSON_BYTES:
            raise InputError(f"{file}: it is past the limit of {MAX_JSON_BYTES >> 30} GiB for a camera file. Split it.")
    return read_json(file)


def checked_camera(
    source: str,
    size: tuple[float, float],
    focal: tuple[float, float],
    centre: tuple[float, float] | None = None,
    lens: Lens | None = None,
    pose: Doubles = _NO_POSE,
) -> Camera:
    """Check a file's numbers and build a camera. The principal point defaults to the middle of the image."""
    width, height = round(float(size[0])), round(float(size[1]))
    check_size(width, height, source)
    if lens and lens.model == PANORAMA:
        # Pixels to the radian, so that a panorama is resized like any other camera.
        focal, centre = (width / math.tau, height / math.pi), None
    fx, fy, cx, cy = map(float, (*focal, *(centre or (width / 2, height / 2))))
    if not (all(map(math.isfinite, (fx, fy, cx, cy, *(lens.coefficients if lens else ())))) and min(fx, fy) > 0):
        raise InputError(
            f"{source}: the focal lengths must be positive and every camera parameter finite "
            f"(fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g}). Correct them, or calibrate again."
        )
    return Camera(width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, world_to_camera=pose, lens=lens)


def inverted_poses(rows: Doubles, names: list[str], file: Path) -> Doubles:
    """Turn the top (N, 3, 4) of camera-to-world matrices into (N, 4, 4) world-to-camera matrices."""
    with np.errstate(all="ignore"):
        volume = np.abs(np.linalg.det(rows[:, :, :3])) / np.linalg.norm(rows[:, :, :3], axis=1).prod(axis=1)
    check_poses(np.isfinite(rows).all(axis=(1, 2)) & (volume > 0.5), names, file)
    bottom = np.broadcast_to(_NO_POSE[3], (len(rows), 1, 4))
    return np.asarray(np.linalg.inv(np.concatenate([rows, bottom], axis=1)), np.float64)


def check_poses(is_valid: Any, names: list[str], file: Path) -> None:
    if not is_valid.all():
        raise InputError(
            f"{file}: the pose of {names[int(np.argmin(is_valid))]} is not a finite rotation and position. "
            "Correct it, or remove that view."
        )
