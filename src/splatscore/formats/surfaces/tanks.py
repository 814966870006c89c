"""Read the Tanks and Temples benchmark's files."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from splatscore.formats.files import read_json, read_text, reading
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.model.surface import CropVolume

_NUMBERS_PER_CAMERA = 3 + 16


class SceneFiles(NamedTuple):
    points: Path
    crop: Path
    trajectory: Path
    transform: Path
    """From the reference trajectory's frame to that of the points."""
    mapping: Path


def scene_files(folder: Path) -> tuple[str, SceneFiles]:
    """Return the scene's name and its files. The name comes from the files, so the folder may have any name."""
    names = [path.name.removesuffix("_trans.txt") for path in folder.glob("[!.]*_trans.txt")]
    if len(names) != 1:
        raise InputError(
            f"{folder}: it holds {len(names)} files named SCENE_trans.txt. Give one Tanks and Temples scene's folder."
        )
    endings = ".ply", ".json", "_COLMAP_SfM.log", "_trans.txt", "_mapping_reference.txt"
    return names[0], SceneFiles(*(folder / f"{names[0]}{ending}" for ending in endings))


def read_crop(path: Path) -> CropVolume:
    with reading(path, "a crop volume"):
        crop = msgspec.convert(read_json(path), CropVolume, strict=False)
        if len(crop.bounding_polygon) < 3 or not np.isfinite(crop.bounding_polygon).all():
            raise ValueError("its polygon needs three or more finite corners")
        if not crop.axis_min <= crop.axis_max:
            raise ValueError(f"its axis runs from {crop.axis_min} to {crop.axis_max}")
        return crop


def read_scene_box(dataset: Path) -> Doubles | None:
    """Read the (2, 3) corners of `aabb_range`, which PGSR's preparation of a scene writes into transforms.json."""
    path = dataset / "transforms.json" if dataset.is_dir() else dataset.with_name("transforms.json")
    if not path.is_file():
        return None
    with reading(path, "a scene's aabb_range"):
        if (ranges := read_json(path).get("aabb_range")) is None:
            return None
        box = np.array(ranges, np.float64).reshape(3, 2).T
        if not (np.isfinite(box).all() and (box[0] < box[1]).all()):
            raise ValueError("it needs a least and a greatest value for each axis")
        return box


def read_camera_centres(path: Path) -> Doubles:
    """Read (N, 3) positions from a log that gives each camera three integers and then its camera-to-world matrix."""
    with reading(path, "a trajectory", "Give a .log file with five lines for each camera."):
        numbers = np.array(read_text(path).split(), np.float64)
        if not numbers.size or numbers.size % _NUMBERS_PER_CAMERA or not np.isfinite(numbers).all():
            raise ValueError(f"a camera takes {_NUMBERS_PER_CAMERA} finite numbers, and it holds {numbers.size} in all")
        return numbers.reshape(-1, _NUMBERS_PER_CAMERA)[:, 3:].reshape(-1, 4, 4)[:, :3, 3]


def read_sampled_frames(path: Path, frames: int) -> Array:
    """Read which frames of the video, counted from 0, are the scene's images."""
    with reading(path, "a mapping of frames"):
        _, _, *pairs = map(int, read_text(path).split())
        sampled: Array = np.array(pairs[1::2]) - 1
        if not 0 <= sampled.min() <= sampled.max() < frames:
            raise InputError(
                f"{path}: it names frames up to {sampled.max() + 1}, and the trajectory has {frames}. "
                "Give a camera for every frame of the video, or for every image."
            )
        return sampled
