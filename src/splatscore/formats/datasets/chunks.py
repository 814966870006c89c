"""The `.torch` chunks in which pixelSplat ships RealEstate10K, ACID and DL3DV."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from splatscore.compute.progress import track
from splatscore.formats.datasets.checks import check_poses, checked_camera
from splatscore.formats.datasets.evaluation_index import Task, frame_name
from splatscore.formats.datasets.torch_archive import StoredTensor, read_torch_archive
from splatscore.formats.files import read_json, reading
from splatscore.formats.images import as_colour, decode
from splatscore.model.arrays import Image
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError

_KIND = "a chunk of scenes"
_FIX = "Download it again."


@dataclass(frozen=True, eq=False)
class _Frame(Picture):
    """An image inside a chunk. It has no file of its own."""

    label: str = ""

    def __str__(self) -> str:
        return self.label


def read_chunks(path: Path, tasks: Mapping[str, Task], *, allow_missing: bool = False) -> Dataset:
    """Read the target frames of each task as test views. `path` is the dataset, its `test` folder or one chunk."""
    by_scene: dict[str, list[View]] = {}
    files = _chunk_files(path, tasks)
    for file in track(iter(files), len(files), "Reading chunks"):
        with reading(file, _KIND, _FIX):
            for scene in read_torch_archive(file):
                if (key := scene["key"]) in tasks and key not in by_scene:
                    by_scene[key] = list(_target_views(scene, tasks[key], file))
    missing = [scene for scene in tasks if scene not in by_scene]
    if missing and not (allow_missing and by_scene):
        raise InputError(
            f"{path}: {len(missing):,} of the index's {len(tasks):,} scenes are in no chunk (first: {missing[0]}). "
            "Give the whole test set, or pass --allow-missing to score fewer scenes, which the signature then shows."
        )
    for scene in missing:
        names = (frame_name(scene, frame) for frame in tasks[scene].target)
        by_scene[scene] = [View(name=name, picture=_absent(path / name), split="test") for name in names]
    return Dataset(kind="chunks", views=[view for scene in tasks for view in by_scene[scene]], path=path)


def _chunk_files(path: Path, tasks: Mapping[str, Task]) -> list[Path]:
    if path.is_file():
        return [path]
    folder = path / "test" if (path / "test").is_dir() else path
    if not (files := sorted(folder.glob("[!.]*.torch"))):
        raise InputError(f"{path}: there is no .torch chunk here, which --index needs. Give the folder with test/.")
    if not (folder / "index.json").is_file():
        return files
    with reading(folder / "index.json", "the list of each scene's chunk", "Remove it to have every chunk read."):
        places = read_json(folder / "index.json")
        wanted = {places.get(scene) for scene in tasks}
    return files if None in wanted else [file for file in files if file.name in wanted]


def _target_views(scene: Mapping[str, Any], task: Task, file: Path) -> Iterator[View]:
    key, images = scene["key"], scene["images"]
    if (last := max(*task.context, *task.target)) >= len(images):
        raise InputError(
            f"{file}: the scene {key} has {len(images)} frames, and the index asks for frame {last}. "
            "Give the index that was made for these chunks."
        )
    # A row holds fx, fy, cx and cy as fractions of the size, two unused values, and the world-to-camera matrix.
    rows = np.array(scene["cameras"].read()[list(task.target)], np.float64)
    names = [frame_name(key, frame) for frame in task.target]
    check_poses(np.isfinite(rows).all(axis=1), names, file)
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, :3] = rows[:, 6:].reshape(len(rows), 3, 4)
    width, height = PIL.Image.open(io.BytesIO(images[task.target[0]].read().tobytes())).size
    for name, frame, row, pose in zip(names, task.target, rows, poses, strict=True):
        label = f"{file}, frame {name}"
        fx, fy, cx, cy = (row[:4] * [width, height, width, height]).tolist()
        camera = checked_camera(label, (width, height), (fx, fy), (cx, cy), pose=pose)
        picture = _Frame(partial(_read_frame, images[frame], label), label=label)
        yield View(name=name, picture=picture, camera=camera, split="test", number=frame)


def _read_frame(tensor: StoredTensor, label: str) -> Image:
    with reading(label, _KIND, _FIX):
        return as_colour(decode(tensor.read().tobytes(), label), label)


def _absent(path: Path) -> Picture:
    def refuse() -> Image:
        raise InputError(f"{path}: this frame is in no chunk. Give the whole test set.")

    return Picture(refuse, path)
