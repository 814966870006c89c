"""Datasets described by `transforms*.json`: Blender's, nerfstudio's and instant-ngp's."""

import contextlib
import math
import posixpath
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from splatscore.formats.datasets.checks import check_count, checked_camera, inverted_poses, read_camera_json
from splatscore.formats.datasets.finder import Finder, portable, split_common_folder
from splatscore.formats.datasets.layouts import SPLITS, find_transforms
from splatscore.formats.datasets.own_lists import names_with_cameras, read_own_lists
from splatscore.formats.datasets.photos import USUAL_FOLDER, PhotoFolder, choose_folder, find_photos, locate_folder
from splatscore.formats.files import PathLike, reading
from splatscore.formats.folders import view_name
from splatscore.formats.images import image_size
from splatscore.formats.ply import read_ply
from splatscore.model.arrays import Doubles
from splatscore.model.camera import PANORAMA, Camera, Lens, lens_of
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import assign_splits, holdout_of

Dialect = Literal["blender", "nerfstudio", "instant-ngp"]
Keys = Mapping[str, Any]

OPENGL_TO_OPENCV = np.diag([1.0, -1, -1, 1])

_NERFSTUDIO_KEYS = {"camera_model", "applied_transform", "ply_file_path", *(f"{name}_filenames" for name in SPLITS)}
_NGP_KEYS = {"camera_angle_x", "camera_angle_y", "x_fov", "y_fov", "aabb_scale", "is_fisheye"}
_TERMS = ("k1", "k2", "k3", "k4", "p1", "p2")
_PERSPECTIVE_MODELS = {"SIMPLE_PINHOLE", "PINHOLE", "SIMPLE_RADIAL", "RADIAL", "OPENCV", "PERSPECTIVE"}
_BLENDER_SIZE = (800, 800)


def read_transforms(path: Path, files: Mapping[str | None, Path], protocol: Protocol) -> Dataset:
    parts = []
    for split, file in files.items():
        with reading(file, "a transforms.json camera file"):
            parts.append(_read_file(file, split, protocol))
    return replace(
        parts[-1],
        path=path,
        views=[view for part in parts for view in part.views],
        findings=[finding for part in parts for finding in part.findings],
    )


def applied_transform(path: PathLike) -> tuple[Doubles, float]:
    """Read the (4, 4) matrix and the scale that nerfstudio's importer has already applied to a dataset's poses."""
    path = Path(path)
    matrix, files = np.eye(4), find_transforms(path) if path.is_dir() or path.suffix.lower() == ".json" else {}
    if not files:
        return matrix, 1.0
    file = next(iter(files.values()))
    with reading(file, "a transforms.json camera file"):
        document = read_camera_json(file)
        if "applied_transform" in document:
            matrix[:3] = np.array(document["applied_transform"], float)[:3]
        elif (file.parent / "colmap/sparse/0").is_dir():
            # Older importers did this and did not record it.
            matrix[:3, :3] = [[0, 1, 0], [1, 0, 0], [0, 0, -1]]
        return matrix, float(document.get("applied_scale", 1))


def _read_file(file: Path, split: str | None, protocol: Protocol) -> Dataset:
    document = read_camera_json(file)
    if not isinstance(document, dict) or not isinstance(document.get("frames"), list):
        raise InputError(f"{file}: it has no list of frames, so it is not a camera file. Give a transforms.json.")
    # ScanNet++ lists its test views apart. A trainer that ignores the dataset's split never sees them.
    test_frames = (document.get("test_frames") or []) if protocol.own_split and split is None else []
    frames, finder = [*document["frames"], *test_frames], Finder(file.parent, is_undistorted="undistort" in file.stem)
    check_count(len(document["frames"]), file)
    kind, listed = _dialect(document, split), [portable(frame["file_path"]) for frame in frames]
    originals, names = split_common_folder(listed)
    width, height = (round(float(ChainMap(frames[0], document).get(side, 0))) for side in "wh")
    if not protocol.images or protocol.images == USUAL_FOLDER:
        originals = locate_folder(finder, originals, names[0], (width, height))

    rows = np.array([_pose_rows(frame, file) for frame in frames])
    poses = inverted_poses(rows * OPENGL_TO_OPENCV.diagonal(), listed, file)
    layers = [(document, frame) if kind == "nerfstudio" else (frame, document) for frame in frames]
    sizes = _sizes([ChainMap(*pair) for pair in layers], finder, originals, names)
    cameras = [
        _camera(f"{file}, frame {name}", pair, size, pose)
        for name, pair, size, pose in zip(listed, layers, sizes, poses, strict=True)
    ]
    folder = PhotoFolder(originals)
    if kind != "blender":
        folder = choose_folder(finder, originals, protocol, max(sizes[0]), stops_halving=True)
    pictures, findings = find_photos(finder, folder, originals, names, cameras)
    masks = _mask_paths(document, frames, finder, sizes[0])
    if any(frame.get("transform_matrix_end", _pose_of(frame)) != _pose_of(frame) for frame in frames):
        message = f"The cameras of {file} move during the exposure. Models are rendered from each start pose."
        findings.append(Finding("moving-cameras", "warning", message))
    views = [
        View(
            name=view_name(names[number]),
            picture=pictures[number],
            camera=cameras[number],
            split=split if not test_frames else "train" if number < len(document["frames"]) else "test",
            listed_as=listed[number],
            number=number,
            mask=_map_file(finder, masks[number], "masks", folder),
            needs_no_mask=not document.get("has_mask", True),
            time=None if frame.get("time") is None else float(frame["time"]),
            depth=_map_file(finder, frame.get("depth_file_path") or frame.get("depth_path"), "depths", folder),
        )
        for number, frame in enumerate(frames)
    ]
    if split is None and not test_frames:
        source, lists = _lists_of_views(file, document, views, protocol)
        views = assign_splits(views, lists, holdout_of(kind, protocol)[1], source)
    cloud = finder.file(portable(document["ply_file_path"])) if document.get("ply_file_path") else None
    points = partial(_read_cloud, cloud) if cloud and cloud.is_file() else None
    return Dataset(kind=kind, views=views, stored_downscale=folder.downscale, points=points, findings=findings)


def _lists_of_views(
    file: Path, document: Keys, views: Sequence[View], protocol: Protocol
) -> tuple[Path, dict[str, list[str]]]:
    """Give the names in each split, and the file that lists them. The camera file outranks a list beside it."""
    lists = {name: document[f"{name}_filenames"] for name in SPLITS if f"{name}_filenames" in document}
    if lists or not protocol.own_split or not (own := read_own_lists(file.parent, views)):
        return file, lists
    # A camera file may hold only the training views, or photos that were renamed. The list then selects nothing.
    held_out = [*own[1].get("test", ()), *own[1].get("val", ())]
    return own if names_with_cameras(held_out, views) else (file, {})


def _dialect(document: Keys, split: str | None) -> Dialect:
    keys = document.keys() | document["frames"][0].keys()
    if keys & _NERFSTUDIO_KEYS or not keys & _NGP_KEYS:
        return "nerfstudio"
    return "blender" if "k1" not in keys and (split or "fl_x" not in keys) else "instant-ngp"


def _mask_paths(document: Keys, frames: Sequence[Keys], finder: Finder, size: tuple[int, int]) -> list[str | None]:
    """List each frame's mask. ScanNet++ gives bare file names, and says `has_mask: false` where there are no files."""
    listed = [frame.get("mask_path") if document.get("has_mask", True) else None for frame in frames]
    first = next(filter(None, listed), None)
    if first is None or "/" in portable(first):
        return listed
    folder = locate_folder(finder, "", first, size, masks=True)
    return [path and posixpath.join(folder, path) for path in listed]


def _pose_of(frame: Keys) -> Any:
    """instant-ngp also takes a pose for the start of the exposure and one for its end."""
    return frame.get("transform_matrix", frame.get("transform_matrix_start"))


def _pose_rows(frame: Keys, file: Path) -> Doubles:
    if _pose_of(frame) is None:
        raise InputError(
            f"{file}: the frame {frame['file_path']} has no transform_matrix, only {', '.join(frame)}. "
            "Add its 4×4 camera-to-world matrix, with OpenGL's axes, under that key."
        )
    matrix = np.array(_pose_of(frame), float)
    if matrix.shape not in {(3, 4), (4, 4)} or not (len(matrix) == 3 or np.abs(matrix[3, :3]).max() < 1e-4):
        raise InputError(
            f"{file}: the transform_matrix of {frame['file_path']} is not three rows of four numbers "
            "above 0, 0, 0, 1. Write it row by row, with the position in the last column."
        )
    return matrix[:3]


def _sizes(frames: Sequence[Keys], finder: Finder, folder: str, names: Sequence[str]) -> list[tuple[int, int]]:
    """Read each size from the camera file, or else from the photo. A missing photo takes the size of another."""
    sizes: dict[int, tuple[int, int]] = {}
    for index, (keys, name) in enumerate(zip(frames, names, strict=True)):
        if "w" in keys and "h" in keys:
            sizes[index] = round(float(keys["w"])), round(float(keys["h"]))
        elif paths := finder.pictures(folder, name):
            # A damaged photo is reported when it is read, which a training view may never be.
            with contextlib.suppress(InputError):
                sizes[index] = image_size(paths[0])
    if not sizes and any("fl_x" in keys for keys in frames):
        raise InputError(
            f"{finder.root / folder}: the photos are missing, and the camera file gives no w and h. Add either."
        )
    usual = next(iter(sizes.values()), _BLENDER_SIZE)
    return [sizes.get(index, usual) for index in range(len(frames))]


def _camera(source: str, layers: tuple[Keys, Keys], size: tuple[int, int], pose: Doubles) -> Camera:
    """Build a camera from the file's keys and the frame's keys. The first of the two layers overrides the second."""
    keys = {**layers[1], **layers[0]}
    lens = _lens(source, keys)
    for layer in layers:
        fx, fy = _focal(layer, "x", size[0]), _focal(layer, "y", size[1])
        if fx is not None or fy is not None:
            break
    else:
        if not (lens and lens.model == PANORAMA):
            raise InputError(f"{source}: there is no focal length. Add fl_x, in pixels, or camera_angle_x.")
    centre = float(keys.get("cx", size[0] / 2)), float(keys.get("cy", size[1] / 2))
    return checked_camera(source, size, (fx or fy or 0, fy or fx or 0), centre, lens, pose)


def _focal(keys: Keys, axis: str, side: int) -> float | None:
    if f"{axis}_fov" in keys:
        angle = math.radians(float(keys[f"{axis}_fov"]))
    elif f"fl_{axis}" in keys:
        return float(keys[f"fl_{axis}"])
    elif f"camera_angle_{axis}" in keys:
        angle = float(keys[f"camera_angle_{axis}"])
    else:
        return None
    if not 0 < angle < math.pi:
        raise ValueError(f"a field of view of {math.degrees(angle):g}°; camera_angle_{axis} is in radians")
    return side / 2 / math.tan(angle / 2)


def _lens(source: str, keys: Keys) -> Lens | None:
    terms = {name: float(keys.get(name) or 0) for name in _TERMS}
    terms |= dict(zip(_TERMS, map(float, keys.get("distortion_params") or ()), strict=False))
    model = str(keys.get("camera_model") or "OPENCV").strip().upper()
    model = next((key for key in ("orthographic", "ftheta_p0") if keys.get(key, False) is not False), model)
    if model == PANORAMA or keys.get("latlong") or keys.get("equirectangular"):
        return lens_of(PANORAMA, {})
    if model in {"OPENCV_FISHEYE", "FISHEYE"} or keys.get("is_fisheye"):
        return lens_of("OPENCV_FISHEYE", terms)
    if model == "FULL_OPENCV":
        return lens_of(model, terms | {f"d{order}": keys.get(f"k{order + 3}", 0) for order in (1, 2, 3)})
    if model not in _PERSPECTIVE_MODELS:
        raise InputError(
            f"{source}: the camera model {model} is not supported. Undistort the photos, or score saved renders "
            "against their folder."
        )
    return lens_of("BROWN" if terms["k4"] else "FULL_OPENCV" if terms["k3"] else "OPENCV", terms)


def _map_file(finder: Finder, listed: str | None, kind: str, photos: PhotoFolder) -> Path | None:
    """Find a frame's mask or depth map, from the shipped folder that goes with the photos if there is one."""
    if not listed:
        return None
    path, shipped = portable(listed), f"{kind}_{photos.downscale:g}"
    return finder.file(f"{shipped}/{path.rpartition('/')[2]}" if finder.folder(shipped) else path)


def _read_cloud(file: Path) -> Doubles:
    with reading(file, "a point cloud"):
        vertices = read_ply(file).elements["vertex"]
        return np.stack([vertices[axis] for axis in "xyz"], axis=1).astype(np.float64)
