"""The `cameras.json` that Inria's trainer and its forks leave in a run."""

from pathlib import Path

import numpy as np

from splatscore.formats.datasets.checks import check_count, checked_camera, inverted_poses, read_camera_json
from splatscore.formats.datasets.finder import Finder, portable
from splatscore.formats.datasets.photos import USUAL_FOLDER, choose_folder, find_photos
from splatscore.formats.files import reading
from splatscore.formats.folders import view_name
from splatscore.model.dataset import Dataset, View
from splatscore.protocol.axes import Protocol


def read_inria_cameras(file: Path, protocol: Protocol | None = None) -> Dataset:
    """Read the views in the file's order, with the test views first. The photos are in `images` beside it."""
    with reading(file, "Inria's cameras.json"):
        entries = read_camera_json(file)
        check_count(len(entries), file)
        listed = [portable(entry["img_name"]) for entry in entries]
        rows = np.array([np.column_stack([entry["rotation"], entry["position"]]) for entry in entries], float)
        cameras = [
            checked_camera(f"{file}, {name}", (entry["width"], entry["height"]), (entry["fx"], entry["fy"]), pose=pose)
            for name, entry, pose in zip(listed, entries, inverted_poses(rows, listed, file), strict=True)
        ]
    finder = Finder(file.parent)
    # A run's settings name a folder of its dataset, which matters here only if the photos have been put alongside.
    wanted = protocol if protocol and any(file.parent.glob(f"{USUAL_FOLDER}*")) else Protocol()
    folder = choose_folder(finder, USUAL_FOLDER, wanted, max(cameras[0].width, cameras[0].height))
    pictures, findings = find_photos(finder, folder, USUAL_FOLDER, listed, cameras)
    restart = _first_training_view(listed)
    views = [
        View(
            name=view_name(name),
            picture=pictures[number],
            camera=cameras[number],
            split=None if restart is None else "test" if number < restart else "train",
            listed_as=name,
            number=number,
        )
        for number, name in enumerate(listed)
    ]
    return Dataset(kind="cameras", views=views, path=file, stored_downscale=folder.downscale, findings=findings)


def _first_training_view(names: list[str]) -> int | None:
    """Find where the training views start: Blender's names repeat there, and COLMAP's restart their order."""
    if names[0] in names[1:]:
        return names.index(names[0], 1)
    descents = [index for index in range(1, len(names)) if names[index] < names[index - 1]]
    return descents[0] if len(descents) == 1 else None
