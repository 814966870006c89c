"""The evaluation index of a feed-forward benchmark: for each scene, the input frames and the frames to score."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from splatscore.formats.datasets.checks import check_count, read_camera_json
from splatscore.model.errors import InputError


@dataclass(frozen=True)
class Task:
    context: tuple[int, ...]
    """The frames that the model receives."""
    target: tuple[int, ...]
    """The frames that are scored, in rising order."""
    overlap: float | None = None
    """How much the input frames overlap, which NoPoSplat's index records."""


def frame_name(scene: str, frame: int) -> str:
    return f"{scene}/{frame:06d}"


def read_index(file: Path) -> dict[str, Task]:
    """Read each scene's task. A scene whose entry is null is not part of the test set."""
    document = read_camera_json(file)
    if not isinstance(document, dict):
        raise InputError(f"{file}: an evaluation index maps each scene to its frames. Give evaluation_index_*.json.")
    tasks = {scene: _task(entry, scene, file) for scene, entry in document.items() if entry is not None}
    check_count(sum(len(task.target) for task in tasks.values()), file)
    return tasks


def hash_index(tasks: dict[str, Task]) -> str:
    """Hash the tasks and not the file, so that the order of the scenes and the file's layout do not matter."""
    listed = sorted((scene, task.context, task.target) for scene, task in tasks.items())
    return xxhash.xxh3_64_hexdigest(json.dumps(listed).encode())[:8]


def _task(entry: Any, scene: str, file: Path) -> Task:
    if not isinstance(entry, dict) or not {"context", "target"} <= entry.keys():
        raise InputError(
            f"{file}: the scene {scene} has no context and target frames. Give the method's evaluation_index_*.json, "
            "not the index.json that lies among the chunks."
        )
    for key in "context", "target":
        frames = entry[key]
        if not (isinstance(frames, list) and frames and all(type(frame) is int and frame >= 0 for frame in frames)):
            raise InputError(f"{file}: the {key} of the scene {scene} is {frames!r}. List frame numbers, from 0.")
    if len({*entry["target"]}) < len(entry["target"]):
        raise InputError(f"{file}: the scene {scene} lists a target frame twice. List each once.")
    overlap = entry.get("overlap")
    is_number = isinstance(overlap, int | float) and math.isfinite(overlap)
    return Task(tuple(entry["context"]), tuple(sorted(entry["target"])), overlap if is_number else None)
