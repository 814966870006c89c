"""What the trainers' folders have in common: numbered files, side-by-side images and paths that have moved."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from splatscore.compute.threads import thread_count
from splatscore.formats.datasets.layouts import find_model
from splatscore.formats.folders import dataset_of, list_pictures
from splatscore.formats.images import read_image
from splatscore.model.arrays import Image
from splatscore.model.dataset import Picture, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.run import SavedImages
from splatscore.protocol.splits import natural_key
from splatscore.results.result import RESULT_FORMAT

BLENDER_CAMERAS = "transforms_train.json"
_DATASET_CONTENTS = ("sparse", "colmap", "image*", "transforms*.json", "poses_bounds.npy", "cameras.bin", "*/sparse")
_MOST_VIEWS = 10_000
_SEARCHED_BYTES = 1 << 16


def numbered(paths: Iterable[Path], pattern: str) -> dict[int, Path]:
    """Index the paths whose names match by the number in the pattern's first group, in rising order."""
    matches = [(re.fullmatch(pattern, path.name), path) for path in paths]
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def holds_any(folder: Path, *patterns: str) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def pick_iteration(folder: Path, asked: int | None, available: Collection[int]) -> int | None:
    """Choose the iteration that was asked for, or else the last. Trainers that count from zero save 7000 as 6999."""
    if asked is None or asked == -1:
        return max(available, default=None)
    for iteration in asked, asked - 1:
        if iteration in available:
            return iteration
    listed = ", ".join(map(str, sorted(available))) or "none"
    raise InputError(f"{folder}: there is no checkpoint or render of iteration {asked}. It has: {listed}.")


def position_name(index: int) -> str:
    """Name a render that is known only by its position among the test views."""
    return f"{index:05d}"


def read_image_folders(renders: Path, truth: Path, split: str = "test") -> SavedImages:
    """Read a folder of renders and the folder of their ground truth, which may be absent."""
    images = list_pictures(truth)
    return SavedImages(
        list_pictures(renders), dataset_of(images, truth, prepared=True, split=split) if images else None
    )


def read_side_by_side(files: Mapping[int, Path], gap: int = 0, *, count: int = 0) -> SavedImages | None:
    """Read images that hold the ground truth on the left and the render on the right, `gap` columns apart.

    `count` is the number of test views, where the run's other files show it.
    """
    if not files:
        return None
    # The two halves of a file are read one after the other, so each thread keeps its last file.
    read = lru_cache(thread_count() + 1)(read_image)
    truth, renders = (
        {
            position_name(index): Picture(partial(_read_half, read, path, side, gap), path)
            for index, path in files.items()
        }
        for side in (0, 1)
    )
    saved = SavedImages(renders, dataset_of(truth, next(iter(files.values())).parent, prepared=True, split="test"))
    return with_deleted_views(saved, map(position_name, range(min(max(*files, count), _MOST_VIEWS))))


def with_deleted_views(saved: SavedImages, names: Iterable[str]) -> SavedImages:
    """Add the numbered views whose images were deleted, so that the others are not scored as if they were all."""
    if not (saved.truth and saved.truth.path):
        return saved
    views = {view.name: view for view in saved.truth.views}
    for name in {*names} - views.keys():
        path = saved.truth.path / f"{name}.png"
        views[name] = View(name=name, picture=Picture(partial(_refuse_deleted, path), path), split="test")
    ordered = [replace(views[name], number=k) for k, name in enumerate(sorted(views, key=natural_key))]
    return SavedImages(saved.renders, replace(saved.truth, views=ordered))


def _refuse_deleted(path: Path) -> Image:
    raise InputError(
        f"{path.parent}: the ground truth of test view {path.stem} is missing. Give the dataset after the run, or "
        "pass --allow-missing to leave that view out."
    )


def _read_half(read: Callable[[Path], Image], path: Path, side: int, gap: int) -> Image:
    both = read(path)
    width, odd = divmod(both.shape[1] - gap, 2)
    if odd or width < 1:
        raise InputError(
            f"{path}: {both.shape[1]} columns cannot be a ground truth and a render side by side. "
            "Use the trainer's own file."
        )
    return np.ascontiguousarray(both[:, -width:] if side else both[:, :width])


def locate_dataset(recorded: object, run: Path) -> Path | None:
    """Find the dataset that a configuration names. A relative path often starts somewhere above the run."""
    if not recorded:
        return None
    path = Path(str(recorded).replace("\\", "/"))
    if path.is_absolute() or PureWindowsPath(path).drive:
        return path
    found = [start / path for start in (*run.resolve().parents, Path()) if is_there(start / path)]
    # Output folders are often named after the dataset, so the name alone does not identify it.
    datasets = (place for place in found if place.is_file() or holds_dataset(place))
    others = (place for place in found if not run.resolve().is_relative_to(place.resolve()))
    return next(datasets, None) or next(others, path)


def holds_dataset(folder: Path) -> bool:
    return holds_any(folder, *_DATASET_CONTENTS)


def find_cameras(dataset: Path | None, *places: str) -> Path | None:
    """Find the first of these camera files or COLMAP models that the dataset's folder holds."""
    if dataset is None or not is_there(dataset):
        return None
    return next((dataset / p for p in places if (dataset / p).is_file() or find_model(dataset, [p])), None)


def is_single_pool(camera_file: Path | None) -> bool:
    """Say whether the trainer reads all views from one file, and divides them by a rule of its own."""
    return camera_file is not None and camera_file.name != BLENDER_CAMERAS


def is_there(path: Path) -> bool:
    """Say whether a path is readable. A run's paths are often another user's, where `exists` would raise."""
    return os.access(path, os.R_OK)


def start_of(path: Path, length: int = _SEARCHED_BYTES) -> bytes:
    """Read the first bytes of a file, or nothing if it is absent. This identifies a file without parsing it."""
    if not (is_there(path) and path.is_file()):
        return b""
    with path.open("rb") as file:
        return file.read(length)


def ply_header(path: Path) -> bytes:
    return start_of(path).partition(b"end_header")[0]


def read_scores_file(read: Callable[[Path], dict[str, Any]], path: Path, findings: list[Finding]) -> dict[str, Any]:
    """Read recorded scores. They are only shown, so a damaged file adds a finding and does not stop the scoring."""
    try:
        # A result that splatscore saved under such a name is not the trainer's.
        return read(path) if path.is_file() and RESULT_FORMAT.encode() not in start_of(path) else {}
    except InputError as error:
        findings.append(Finding("recorded-unread", "warning", f"The run's own scores are not shown. {error}"))
        return {}


def numbers_in(record: Mapping[str, Any]) -> dict[str, float]:
    """Give a trainer's scores our names: `PSNR` becomes `psnr`, and `cc_psnr` becomes `cc/psnr`."""
    return {
        name.lower().replace("cc_", "cc/"): float(value)
        for name, value in record.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }
