"""The RGB-D videos on which SLAM systems are scored: Replica, as NICE-SLAM ships it, and TUM RGB-D.

Neither holds its calibration. The values here are those in MonoGS's configuration files.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from splatscore.formats.datasets.checks import check_count, checked_camera, inverted_poses
from splatscore.formats.datasets.finder import Finder, portable, split_common_folder
from splatscore.formats.datasets.photos import PhotoFolder, find_photos
from splatscore.formats.files import read_text, reading
from splatscore.formats.folders import view_name
from splatscore.model.arrays import Array, Doubles
from splatscore.model.camera import Camera, lens_of
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.similarity import rotations_from_quaternions

_REPLICA_SIZE, _REPLICA_FOCAL = (1200, 680), (600, 600)
_TUM_SIZE = 640, 480
_TUM_CALIBRATIONS = {
    "1": (517.306408, 516.469215, 318.643040, 255.313989, 0.262383, -0.953104, -0.005358, 0.002628, 1.163314),
    "2": (520.90862, 521.007327, 325.141442, 249.701764, 0.2312, -0.7849, -0.0033, -0.0001, 0.9172),
    "3": (535.4, 539.2, 320.1, 247.6, 0, 0, 0, 0, 0),
}
"""fx, fy, cx, cy, k1, k2, p1, p2 and k3 of each of the three sensors, with the first pixel's centre at 0."""
_LARGEST_GAP_SECONDS = 0.08
_FRAMES_PER_SECOND = 32


def read_replica(root: Path) -> Dataset:
    """Read the frames that traj.txt lists, with one camera-to-world matrix on each line."""
    file = root / "traj.txt"
    with reading(file, "Replica's poses", "Each line holds the 16 numbers of a 4×4 matrix."):
        table = _read_columns(file).astype(np.float64)
        rows = table.reshape(len(table), 4, 4)[:, :3]
    photos = [f"results/frame{k:06d}.jpg" for k in range(len(rows))]
    depths = [f"results/depth{k:06d}.png" for k in range(len(rows))]
    camera = checked_camera(str(root), _REPLICA_SIZE, _REPLICA_FOCAL)
    return _video(root, camera, photos, depths, inverted_poses(rows, photos, file))


def read_tum(root: Path) -> Dataset:
    """Read the frames that MonoGS and SplaTAM use, so that a frame's position is its number in their runs."""
    photo_times, photos = _read_timed(root / "rgb.txt", 1, str)
    depth_times, depths = _read_timed(root / "depth.txt", 1, str)
    pose_times, poses = _read_timed(file := root / "groundtruth.txt", 7, float)
    kept: list[tuple[int, int, int]] = []
    for photo, time in enumerate(photo_times):
        gaps = abs(depth_times - time), abs(pose_times - time)
        is_due = not kept or time - photo_times[kept[-1][0]] > 1 / _FRAMES_PER_SECOND
        if is_due and max(gap.min() for gap in gaps) < _LARGEST_GAP_SECONDS:
            kept.append((photo, int(gaps[0].argmin()), int(gaps[1].argmin())))
    if not kept:
        raise InputError(f"{root}: no photo has a depth map and a pose at its time. Take all lists from one sequence.")
    photo_rows, depth_rows, pose_rows = np.transpose(kept)
    names, depth_names = list(map(portable, photos[photo_rows, 0])), list(map(portable, depths[depth_rows, 0]))
    poses = poses[pose_rows]
    with np.errstate(all="ignore"):
        rows = np.dstack([rotations_from_quaternions(poses[:, [6, 3, 4, 5]]), poses[:, :3]])
    return _video(root, _tum_camera(root), names, depth_names, inverted_poses(rows, names, file))


def _tum_camera(root: Path) -> Camera:
    if not (sensor := re.search(r"(?:freiburg|fr)([123])", root.absolute().name + root.resolve().name, re.IGNORECASE)):
        raise InputError(
            f"{root}: only the folder's name shows the calibration of a TUM RGB-D sequence. Put freiburg1, freiburg2 "
            "or freiburg3 in its name, or give its folder of photos."
        )
    fx, fy, cx, cy, *terms = _TUM_CALIBRATIONS[sensor[1]]
    lens = lens_of("FULL_OPENCV", dict(zip(("k1", "k2", "p1", "p2", "k3"), terms, strict=True)))
    return checked_camera(str(root), _TUM_SIZE, (fx, fy), (cx + 0.5, cy + 0.5), lens)


def _read_columns(file: Path) -> Array:
    lines = [line for line in read_text(file).splitlines() if line.partition("#")[0].strip()]
    check_count(len(lines), file)
    return np.loadtxt(io.StringIO("\n".join(lines)), str, ndmin=2)


def _read_timed(file: Path, count: int, kind: type) -> tuple[Doubles, Array]:
    """Read the time at the start of each line, and the `count` values after it."""
    with reading(file, "a list of TUM RGB-D", f"Each line holds a time and {count} more columns."):
        table = _read_columns(file)
        return table[:, 0].astype(np.float64), table[:, 1:].reshape(len(table), count).astype(kind)


def _video(root: Path, camera: Camera, photos: Sequence[str], depths: Sequence[str], poses: Doubles) -> Dataset:
    finder, (folder, names) = Finder(root), split_common_folder(photos)
    cameras = [replace(camera, world_to_camera=pose) for pose in poses]
    pictures, findings = find_photos(finder, PhotoFolder(folder), folder, names, cameras)
    views = [
        View(name=view_name(name), picture=pictures[k], camera=cameras[k], number=k, depth=finder.file(depths[k]))
        for k, name in enumerate(names)
    ]
    return Dataset(kind="rgbd", views=views, path=root, findings=findings)
