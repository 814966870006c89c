"""Transforms between world frames. Each is a (4, 4) similarity from the dataset's world to the model's."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.similarity import scale_of

HALF_TURNS = [np.diag([*signs, 1.0]) for signs in ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))]
"""The identity, and a rotation of 180° about x, y and z."""
_TRANSFORM_FIX = "Give a 3×4 or 4×4 matrix as JSON, text or .npy, or a dataparser_transforms.json."


def read_transform(path: Path) -> Doubles:
    with reading(path, "a transform", _TRANSFORM_FIX):
        if path.suffix.lower() == ".npy":
            return as_transform(np.load(path, allow_pickle=False), path)
        if not (text := read_text(path).strip()):
            raise ValueError("it is empty")
        if text.startswith(("{", "[")):
            return as_transform(json.loads(text), path)
        return as_transform(np.loadtxt(text.replace(",", " ").splitlines()), path)


def as_transform(value: Any, source: object) -> Doubles:
    """Check a matrix, which may be given as {"matrix": matrix} or as {"transform": matrix, "scale": number}."""
    with reading(str(source), "a transform", _TRANSFORM_FIX):
        value = value.get("matrix", value) if isinstance(value, dict) else value
        matrix, scale = (value["transform"], value.get("scale", 1)) if isinstance(value, dict) else (value, 1)
        rows = np.array(matrix, np.float64).reshape(-1, 4)
        transform = np.vstack([rows[:3].reshape(3, 4) * float(scale), rows[3:] if len(rows) > 3 else [0, 0, 0, 1]])
    linear = transform[:3, :3]
    if not (
        np.isfinite(transform).all()
        and transform.shape == (4, 4)
        and np.allclose(transform[3], [0, 0, 0, 1])
        and np.linalg.det(linear) > 0
        and np.allclose(linear @ linear.T / scale_of(transform) ** 2, np.eye(3), atol=1e-3)
    ):
        raise InputError(
            f"{source}: this is not a rotation, one scale and a shift, with the shift in the last column. "
            "Give it by rows."
        )
    return transform


def camera_poses(dataset: Dataset) -> Doubles:
    """Stack the (N, 4, 4) camera-to-world matrices, with each image counted once."""
    cameras = {view.picture: view.camera for view in dataset.views}.values()
    return np.asarray(np.linalg.inv(np.array([camera.world_to_camera for camera in cameras if camera])), np.float64)


def to_colmap_world(dataset: Dataset) -> Doubles:
    """Undo the transform that an importer applied when it turned a COLMAP model into a transforms.json."""
    from splatscore.formats.datasets.transforms import applied_transform

    if not (dataset.is_nerfstudio_format and dataset.path):
        return np.eye(4)
    matrix, scale = applied_transform(dataset.path)
    return np.asarray(np.linalg.inv(np.diag([scale, scale, scale, 1]) @ matrix), np.float64)


def centre_in_unit_cube(poses: Doubles, rotation: Doubles) -> Doubles:
    """Rotate the world, then move and scale it so that the cameras are centred and fill the cube [−1, 1]³."""
    centres = poses[:, :3, 3] @ rotation.T
    return similarity(rotation, centres.mean(axis=0), 1 / np.abs(centres - centres.mean(axis=0)).max())


def rotate_up_onto(poses: Doubles, target: Doubles) -> Doubles:
    """Find the shortest rotation that takes the cameras' mean up direction to `target`."""
    up = -poses[:, :3, 1].mean(axis=0)
    up /= np.linalg.norm(up)
    if up @ target < -1 + 1e-12:
        return HALF_TURNS[1][:3, :3]
    cross = np.cross(np.eye(3), np.cross(up, target))
    return np.asarray(np.eye(3) + cross + cross @ cross / (1 + up @ target))


def similarity(rotation: Doubles, origin: Doubles, scale: float) -> Doubles:
    """Build the matrix of x ↦ scale · (rotation · x − origin)."""
    return np.vstack([scale * np.column_stack([rotation, -origin]), [0, 0, 0, 1]])
