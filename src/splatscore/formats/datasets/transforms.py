"""Datasets described by `transforms*.json`."""

import math
from pathlib import Path

import numpy as np

from splatscore.formats.files import read_json, reading
from splatscore.formats.folders import picture_at, view_name
from splatscore.formats.images import IMAGE_SUFFIXES, image_size
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, View

OPENGL_TO_OPENCV = np.diag([1.0, -1, -1, 1])


def read_blender(folder: Path) -> Dataset:
    files = {split: folder / f"transforms_{split}.json" for split in ("train", "val", "test")}
    views = [view for split, file in files.items() if file.is_file() for view in _read_split(file, split)]
    return Dataset(kind="blender", views=views, path=folder)


def _read_split(file: Path, split: str) -> list[View]:
    document, views = read_json(file), []
    with reading(file, "a Blender camera file"):
        for number, frame in enumerate(document["frames"]):
            listed = frame["file_path"].replace("\\", "/")
            path = file.parent / (listed if listed.lower().endswith(IMAGE_SUFFIXES) else f"{listed}.png")
            width, height = image_size(path)
            focal = width / 2 / math.tan(document["camera_angle_x"] / 2)
            pose = np.asarray(np.linalg.inv(np.array(frame["transform_matrix"], float) @ OPENGL_TO_OPENCV), float)
            camera = Camera(
                width=width, height=height, fx=focal, fy=focal, cx=width / 2, cy=height / 2, world_to_camera=pose
            )
            views.append(
                View(
                    name=view_name(path.name),
                    picture=picture_at(path),
                    camera=camera,
                    split=split,
                    listed_as=listed,
                    number=number,
                )
            )
    return views
