"""The Tanks and Temples benchmark's files."""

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
    """The name of the scene in a folder, whatever the folder is called, and its files."""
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


def read_camera_centres(path: Path) -> Doubles:
    """(N, 3), from a log that gives each camera three integers and then its camera-to-world matrix."""
    with reading(path, "a trajectory", "Give a .log file with five lines for each camera."):
        numbers = np.array(read_text(path).split(), np.float64)
        if not numbers.size or numbers.size % _NUMBERS_PER_CAMERA or not np.isfinite(numbers).all():
            raise ValueError(f"a camera takes {_NUMBERS_PER_CAMERA} finite numbers, and it holds {numbers.size} in all")
        return numbers.reshape(-1, _NUMBERS_PER_CAMERA)[:, 3:].reshape(-1, 4, 4)[:, :3, 3]


def read_sampled_frames(path: Path, frames: int) -> Array:
    """Which of a video's frames, counted from 0, are the scene's pictures."""
    with reading(path, "a mapping of frames"):
        _, _, *pairs = map(int, read_text(path).split())
        sampled: Array = np.array(pairs[1::2]) - 1
        if not 0 <= sampled.min() <= sampled.max() < frames:
            raise InputError(
                f"{path}: it names frames up to {sampled.max() + 1}, and the trajectory has {frames}. "
                "Give a camera for every frame of the video, or for every picture."
            )
        return sampled
