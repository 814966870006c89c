"""The frames that trainers move a scene into. A transform is a (4, 4) similarity from dataset to model."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_text, reading
from splatscore.model.arrays import Doubles
from splatscore.model.errors import InputError

COLMAP_TO_NERFSTUDIO = np.diag([1.0, 1, -1, 1]) @ np.eye(4)[[[0, 2, 1, 3], [1, 0, 2, 3]]]
"""How its importer changes axes: now to (x, z, −y), and formerly to (y, x, −z)."""
HALF_TURNS = [np.diag([*signs, 1.0]) for signs in ((1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1))]
"""None, and one about each axis. SPZ's axes are PLY's turned about x, but converters differ on whether to turn."""
_TRANSFORM_FIX = "Give a 3×4 or 4×4 matrix as JSON, text or .npy, or nerfstudio's dataparser_transforms.json."


def scale_of(transform: Doubles) -> float:
    return float(np.cbrt(abs(np.linalg.det(transform[:3, :3]))))


def read_transform(path: Path) -> Doubles:
    with reading(path, "a transform", _TRANSFORM_FIX):
        if path.suffix.lower() == ".npy":
            return as_transform(np.load(path, allow_pickle=False), path)
        if (text := read_text(path)).lstrip().startswith(("{", "[")):
            return as_transform(json.loads(text), path)
        return as_transform(np.loadtxt(text.replace(",", " ").splitlines()), path)


def as_transform(value: Any, source: object) -> Doubles:
    """From a matrix, a result's {"matrix": matrix}, or nerfstudio's {"transform": matrix, "scale": number}."""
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


def gsplat_frames(poses: Doubles, points: Doubles) -> list[Doubles]:
    """gsplat's normalisation of (N, 4, 4) camera-to-world poses and sparse points, the likeliest first.

    It turns the points onto their principal axes, whose signs depend on the linear-algebra library and on gsplat's
    version. So there are four answers, half a turn apart.
    """
    level = _turn_up_onto(poses, np.array([0.0, -1, 0]))
    centres, forwards = poses[:, :3, 3] @ level.T, poses[:, :3, 2] @ level.T
    focus = np.median(centres - (centres * forwards).sum(axis=1, keepdims=True) * forwards, axis=0)
    levelled = _similarity(level, focus, 1 / np.median(np.linalg.norm(centres - focus, axis=1)))
    points = points @ levelled[:3, :3].T + levelled[:3, 3]
    if not np.isfinite(points).all():
        return []
    axes = np.linalg.eigh(np.cov(points, rowvar=False))[1][:, ::-1]
    axes = axes * [np.sign(np.linalg.det(axes)), 1, 1]
    aligned = _similarity(axes.T, np.median(points, axis=0) @ axes, 1) @ levelled
    heights = points @ axes[:, 2]
    upright = HALF_TURNS[int(np.median(heights) > heights.mean())] @ aligned
    return [turn @ upright for turn in HALF_TURNS]


def nerfstudio_frame(poses: Doubles) -> Doubles:
    """What nerfstudio makes of these poses by default: z up, and the cameras centred and within the unit cube."""
    return _centred(poses, _turn_up_onto(poses, np.array([0.0, 0, 1])))


def opensplat_frame(poses: Doubles) -> Doubles:
    return _centred(poses, np.eye(3))


def _centred(poses: Doubles, rotation: Doubles) -> Doubles:
    centres = poses[:, :3, 3] @ rotation.T
    return _similarity(rotation, centres.mean(axis=0), 1 / np.abs(centres - centres.mean(axis=0)).max())


def _turn_up_onto(poses: Doubles, target: Doubles) -> Doubles:
    """The shortest rotation that takes the cameras' mean up direction to `target`."""
    up = -poses[:, :3, 1].mean(axis=0)
    up /= np.linalg.norm(up)
    if up @ target < -1 + 1e-12:
        return HALF_TURNS[1][:3, :3]
    cross = np.cross(np.eye(3), np.cross(up, target))
    return np.asarray(np.eye(3) + cross + cross @ cross / (1 + up @ target))


def _similarity(rotation: Doubles, origin: Doubles, scale: float) -> Doubles:
    """x ↦ scale · (rotation · x − origin)."""
    return np.vstack([scale * np.column_stack([rotation, -origin]), [0, 0, 0, 1]])
