"""Datasets whose cameras are NumPy arrays, one for each photo or video in sorted order: LLFF, Neu3D and DTU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from splatscore.formats.datasets.checks import check_count, check_poses, checked_camera, inverted_poses
from splatscore.formats.datasets.dtu_cameras import read_dtu_projections
from splatscore.formats.datasets.finder import Finder
from splatscore.formats.datasets.photos import PhotoFolder, choose_folder, find_masks, find_photos, usual_folder
from splatscore.formats.files import reading
from splatscore.formats.folders import view_name
from splatscore.formats.images import image_size
from splatscore.model.arrays import Doubles
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import natural_key

_NEU3D_FRAMES = 300
"""The benchmark uses only the start of a longer video."""


def read_llff(path: Path, file: Path, protocol: Protocol) -> Dataset:
    with reading(file, "LLFF's poses"):
        stored = np.load(file, mmap_mode="r", allow_pickle=False)
        if stored.ndim != 2 or stored.shape[1] != 17:
            raise InputError(f"{file}: LLFF's poses have the shape (N, 17), not {stored.shape}. Export them again.")
        check_count(len(stored), file)
        table = np.array(stored[:, :15], float).reshape(-1, 3, 5)
        # The columns are down, right, back, position, and then height, width and focal length.
        rows = table[:, :, [1, 0, 2, 3]] * [1, 1, -1, 1]
        sources = [f"row {index}" for index in range(len(table))]
        cameras = [
            checked_camera(f"{file}, {source}", (width, height), (focal, focal), pose=pose)
            for source, (height, width, focal), pose in zip(
                sources, table[:, :, 4].tolist(), inverted_poses(rows, sources, file), strict=True
            )
        ]
    videos = sorted({entry.stem for entry in file.parent.glob("cam[0-9][0-9]*") if entry.stem[3:].isdecimal()})
    if videos and not any(file.parent.glob("image*")):
        return _read_videos(path, file, videos, cameras)
    return _in_sorted_order("llff", path, file, cameras, protocol)


def _read_videos(path: Path, file: Path, videos: Sequence[str], cameras: Sequence[Camera]) -> Dataset:
    """Read Neu3D, which has one pose for each video. The first video is the test set."""
    if len(videos) != len(cameras):
        raise InputError(
            f"{file}: it has {len(cameras)} cameras, and there are {len(videos)} videos beside it. Copy the whole "
            "scene, or give the folder of the test video's frames."
        )
    finder, views = Finder(file.parent), []
    for video, camera in zip(videos, cameras, strict=True):
        folder = f"{video}/images" if finder.folder(f"{video}/images") else video
        names = sorted(finder.all_pictures(folder), key=natural_key)[:_NEU3D_FRAMES]
        split = "test" if video == videos[0] else "train"
        if split == "test" and not names:
            raise InputError(
                f"{file.parent / video}: splatscore does not decode videos. Extract the frames into {video}/images, "
                "as 4DGaussians does."
            )
        pictures, _ = find_photos(finder, PhotoFolder(folder), folder, names, [camera] * len(names))
        views += [
            View(name=f"{video}/{view_name(name)}", picture=pictures[k], camera=camera, split=split, number=k, time=k)
            for k, name in enumerate(names)
        ]
    return Dataset(kind="neu3d", views=views, path=path)


def read_dtu(path: Path, file: Path, protocol: Protocol) -> Dataset:
    """Read DTU. The cameras are in the unit-sphere frame, in which models are trained."""
    finder = Finder(file.parent)
    originals = usual_folder(finder)
    projections = read_dtu_projections(file)
    check_count(count := len(projections), file)
    with reading(file, "DTU's cameras"):
        # The file has no sizes, and its matrices describe the photos at their full size.
        first = _counted_photos(finder, originals, count, file)[0]
        size = image_size(finder.pictures(originals, first)[0])
        cameras = [_decompose(matrix, size, f"world_mat_{index}", file) for index, matrix in enumerate(projections)]
    return _in_sorted_order("dtu", path, file, cameras, protocol)


def _decompose(projection: Doubles, size: tuple[int, int], key: str, file: Path) -> Camera:
    """Split P into K [R | t] by an RQ decomposition. DTU's skew is a small fraction of a pixel, and is dropped."""
    determinant = np.linalg.det(projection[:, :3]) if np.isfinite(projection).all() else 0
    check_poses(np.array([determinant != 0]), [key], file)
    projection = projection * np.sign(determinant)
    upper = np.linalg.qr(projection[::-1, :3].T)[1].T[::-1, ::-1]
    upper = upper * np.sign(upper.diagonal())
    pose = np.vstack([np.linalg.solve(upper, projection), [0, 0, 0, 1]])
    (fx, _, cx), (_, fy, cy) = upper[:2] / upper[2, 2]
    # DTU puts the first pixel's centre at 0, not at 0.5.
    return checked_camera(f"{file}, {key}", size, (fx, fy), (cx + 0.5, cy + 0.5), pose=pose)


def _counted_photos(finder: Finder, folder: str, count: int, file: Path) -> list[str]:
    names = finder.all_pictures(folder)
    if len(names) != count:
        raise InputError(
            f"{file}: it has {count} cameras, and {finder.root / folder} has {len(names)} photos. They go together "
            "by sorted order alone, so add or remove photos until the counts agree, or give the COLMAP model."
        )
    return names


def _in_sorted_order(
    kind: Literal["llff", "dtu"], path: Path, file: Path, cameras: Sequence[Camera], protocol: Protocol
) -> Dataset:
    finder = Finder(file.parent)
    originals = usual_folder(finder)
    folder = choose_folder(finder, originals, protocol, max(cameras[0].width, cameras[0].height))
    names = _counted_photos(finder, originals if finder.folder(originals) else folder.name, len(cameras), file)
    pictures, findings = find_photos(finder, folder, originals, names, cameras)
    masks = find_masks(finder, folder, originals, names)
    views = [
        View(name=view_name(name), picture=pictures[k], camera=cameras[k], listed_as=name, number=k, mask=masks[k])
        for k, name in enumerate(names)
    ]
    return Dataset(kind=kind, views=views, path=path, stored_downscale=folder.downscale, findings=findings)
