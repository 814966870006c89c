"""Open the inputs of a feed-forward benchmark: an evaluation index, its chunks, and one folder of renders per scene."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from splatscore.formats.arrays import pictures_in_memory, shape_of
from splatscore.formats.datasets.chunks import read_chunks
from splatscore.formats.datasets.evaluation_index import Task, frame_name, hash_index, read_index
from splatscore.formats.files import PathLike
from splatscore.formats.folders import read_one_of
from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.model.dataset import Dataset, Picture
from splatscore.model.errors import InputError

_USUAL_SIZE = "256x256"


@dataclass(frozen=True)
class IndexedInputs:
    dataset: Dataset
    renders: dict[str, Picture] | None
    """The saved renders by view name, or None if the prediction is not a folder."""
    axes: dict[str, Any]
    """The axes that the index sets and the user has not. They override the preset."""
    details: dict[str, Any]


def open_index(
    prediction: Any, truth: Any, index: PathLike, flagged: Mapping[str, Any], allow_missing: bool = False
) -> IndexedInputs:
    """Read the index and find its frames. `flagged` holds the axes that the user has set."""
    if not isinstance(truth, str | os.PathLike):
        raise InputError("--index needs the benchmark's .torch chunks as the ground truth. Give their folder.")
    if flagged.get("downscale", 1) != 1:
        raise InputError("--index crops the ground truth to the size of the renders. Use --set crop_to=WxH instead.")
    tasks = read_index(Path(index))
    digest = hash_index(tasks)
    if (flagged.get("index_hash") or digest) != digest:
        raise InputError(
            f"{index}: its hash is {digest}, and the signature was made with the index {flagged['index_hash']}. "
            "Give that index."
        )
    is_folder = isinstance(prediction, str | os.PathLike) and Path(prediction).is_dir()
    renders = _find_renders(Path(prediction), tasks, index, allow_missing) if is_folder else None
    given = renders or (pictures_in_memory(prediction, "prediction") if isinstance(prediction, Mapping) else {})
    size = "{1}x{0}".format(*shape_of(next(iter(given.values())))) if given else _USUAL_SIZE
    axes = {"index_hash": digest, "own_split": True, "crop_to": size, "resize_filter": "lanczos", "mean_over": "scenes"}
    inputs = [frame_name(scene, k) for scene, task in tasks.items() for k in task.target if k in task.context]
    overlap = {scene: task.overlap for scene, task in tasks.items() if task.overlap is not None}
    return IndexedInputs(
        read_chunks(Path(truth), tasks, allow_missing=allow_missing),
        renders,
        {axis: value for axis, value in axes.items() if flagged.get(axis, "") == ""},
        {"index": {"path": Path(index).absolute(), "hash": digest, "input_views": inputs, "overlap": overlap}},
    )


def _find_renders(folder: Path, tasks: Mapping[str, Task], index: PathLike, allow_missing: bool) -> dict[str, Picture]:
    """Look in SCENE/color, where pixelSplat saves its renders, and then in SCENE."""
    renders, incomplete, other_frames = {}, [], []
    for scene, task in tasks.items():
        frames = _numbered_images(folder / scene / "color") or _numbered_images(folder / scene)
        for frame in frames.keys() & {*task.target}:
            name = frame_name(scene, frame)
            renders[name] = Picture(partial(read_one_of, name, frames[frame]), frames[frame][0])
        if not frames.keys() >= {*task.target}:
            incomplete.append(scene)
        inputs = _numbered_images(folder / scene / "context").keys()
        if (inputs and inputs != {*task.context}) or (incomplete[-1:] == [scene] and frames.keys() - {*task.target}):
            other_frames.append(scene)
    if other_frames:
        raise InputError(
            f"{folder}: the renders or inputs of {len(other_frames):,} scenes are other frames than {index} lists "
            f"(first: {other_frames[0]}). Give the index that they were made with. Different methods ship different "
            "files under the same name."
        )
    if not renders:
        raise InputError(f"{folder}: it has no render of a scene in {index}. Give the folder that holds SCENE/color/.")
    if incomplete and not allow_missing:
        raise InputError(
            f"{folder}: renders are missing for {len(incomplete):,} of the index's {len(tasks):,} scenes "
            f"(first: {incomplete[0]}). Render them, or pass --allow-missing to score a smaller test set, which the "
            "signature then shows."
        )
    return renders


def _numbered_images(folder: Path) -> dict[int, list[Path]]:
    frames: dict[int, list[Path]] = {}
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        if file.stem.isdecimal() and file.suffix.lower() in IMAGE_SUFFIXES:
            frames.setdefault(int(file.stem), []).append(file)
    return frames
