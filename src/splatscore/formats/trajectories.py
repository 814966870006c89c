"""Reading camera poses from trajectory files, datasets, runs and arrays."""

import io
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.files import read_json, read_text, reading
from splatscore.model.arrays import Doubles, to_numpy
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.similarity import rotations_from_quaternions
from splatscore.model.trajectory import Trajectory

_COLMAP_FILES = re.compile(r"(cameras|images|points3D)\.(txt|bin)")
_SHAPES = (
    "Give one pose in each row: 8 numbers (TUM: time, position, quaternion with w last), 12 (KITTI: a 3×4 matrix by "
    "rows) or 16 (a 4×4 matrix by rows). A time may come before a matrix."
)
_ROW_OF_NUMBERS = re.compile(
    r"^[^#\n]*?([ \t]+[-+]?(\d[\d.e+-]*|\.\d+|nan|inf)){3}[^#\n]*", re.MULTILINE | re.IGNORECASE
)
"""A line with three numbers in a row is data, even if another of its cells is damaged. Lines above it are a header."""
_TUM_COLUMNS = ("time", "tx", "ty", "tz", "qx", "qy", "qz", "qw")


def read_trajectory(source: Any, role: str) -> Trajectory:
    """Read poses from a path, a `Dataset`, an array, a list of cameras, or a dict of poses by image name.

    `role`, such as "The estimate", names the source in messages if it is not a path.
    """
    if isinstance(source, Dataset):
        return trajectory_of_dataset(source)
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source, role)
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    return replace(_read_folder(path) if path.is_dir() else _read_file(path), label=str(path), path=path)


def trajectory_of_dataset(dataset: Dataset) -> Trajectory:
    from splatscore.protocol.splits import in_capture_order

    views = in_capture_order(dataset, dataset.views)
    if not views or any(view.camera is None for view in views):
        raise InputError(
            f"{dataset}: it holds no cameras. Give a trajectory file, a COLMAP model, a transforms.json or a "
            "cameras.json. For a nerfstudio run, give the file that `ns-export cameras` writes."
        )
    poses = np.linalg.inv([view.camera.world_to_camera for view in views if view.camera])
    return Trajectory(
        poses=_checked_poses(np.asarray(poses), str(dataset)),
        label=str(dataset),
        convention="w2c" if dataset.is_colmap_model else "c2w-opengl" if dataset.is_transforms_json else "c2w",
        names=[view.name for view in views],
        splits=[view.split for view in views],
    )


def _read_dataset(path: Path) -> Trajectory:
    # The dataset readers load the image codecs, which a trajectory file does not need.
    from splatscore.formats.datasets.detect import read_dataset

    return trajectory_of_dataset(read_dataset(path))


def _read_folder(folder: Path) -> Trajectory:
    from splatscore.formats.runs.detect import is_run

    if not is_run(folder):
        return _read_dataset(folder)
    if not (folder / "cameras.json").is_file():
        raise InputError(
            f"{folder}: this run does not save its cameras in a file. Export them, for nerfstudio with "
            "`ns-export cameras`, and give that file."
        )
    cameras = _read_dataset(folder / "cameras.json")
    # InstantSplat's cameras.json holds the cameras before training. It saves the optimised ones separately.
    if optimised := sorted(folder.glob("pose/ours_*/pose_optimized.npy"), key=lambda file: (len(str(file)), file)):
        poses = _read_file(optimised[-1]).read_as("w2c")
        if len(poses) != len(cameras):
            raise InputError(
                f"{optimised[-1]}: it has {len(poses)} poses, and cameras.json has {len(cameras)} names for them. "
                "Give the cameras as one file."
            )
        return replace(poses, names=cameras.names)
    return cameras


def _read_file(file: Path) -> Trajectory:
    suffix = file.suffix.lower()
    if suffix == ".json":
        return _read_json(file)
    is_llff = file.name == "poses_bounds.npy"
    if _COLMAP_FILES.fullmatch(file.name) or (is_llff and any(file.parent.glob("image*"))):
        return _read_dataset(file)
    if suffix == ".npz":
        with reading(file, "an archive of poses", _SHAPES), np.load(file, allow_pickle=False) as archive:
            is_dtu = "world_mat_0" in archive
            return _read_dataset(file) if is_dtu else _from_memory(dict(archive), str(file))
    if suffix == ".npy":
        with reading(file, "an array of poses", _SHAPES):
            numbers = np.array(np.load(file, mmap_mode="r", allow_pickle=False), np.float64)
            # LLFF's columns are down, right, back and position. Without its images, the poses have no names.
            numbers = numbers[:, :15].reshape(-1, 3, 5)[:, :, [1, 0, 2, 3]] * [1, 1, -1, 1] if is_llff else numbers
        return _from_numbers(numbers, str(file))
    return _read_table(file)


def _read_json(file: Path) -> Trajectory:
    document = read_json(file)
    if isinstance(document, list) and document and isinstance(document[0], dict) and "transform" not in document[0]:
        from splatscore.formats.datasets.inria_cameras import read_inria_cameras

        return trajectory_of_dataset(read_inria_cameras(file))
    if not isinstance(document, dict) or ("frames" not in document and file.name != "dataset.json"):
        return _from_memory(document, str(file))
    try:
        trajectory, split = _read_dataset(file), file.stem.removeprefix("transforms_")
    except InputError:
        # A dataset needs intrinsics, and a file of estimated poses may have none.
        if "frames" not in document:
            raise
        return _from_memory(document, str(file))
    # The dataset's reader also reads the files of the other splits, which the user did not name.
    in_split = [index for index, own in enumerate(trajectory.splits or ()) if own == split]
    return trajectory.select(in_split) if in_split else trajectory


def _read_table(file: Path) -> Trajectory:
    text = read_text(file)
    separator = ";" if ";" in text.rstrip().rpartition("\n")[2] else ","
    if separator == ";":
        # A spreadsheet that separates cells by semicolons writes a comma as the decimal point.
        text = text.replace(",", ".")
    # A spreadsheet's error, such as #N/A, must not hide its row as a comment.
    text = re.sub(r"#(?=N/A|[A-Z/0]+[!?])", "", text)
    text = text.replace(separator, " ").replace('"', " ").replace("−", "-")
    first_row = _ROW_OF_NUMBERS.search(text)
    if first_row is None:
        raise InputError(f"{file}: it holds no rows of numbers. {_SHAPES}")
    header, body = text[: first_row.start()], text[first_row.start() :]
    columns = _columns_by_heading(header, len(first_row[0].split()))
    with reading(file, "a trajectory", _SHAPES):
        numbers = np.loadtxt(io.StringIO(body), ndmin=2, usecols=columns)
    # EuRoC and ROS bags count nanoseconds since 1970.
    trajectory = _from_numbers(numbers, str(file))
    in_nanoseconds = trajectory.times is not None and trajectory.times.min() > 1e17
    return replace(trajectory, times=numbers[:, 0] / 1e9) if in_nanoseconds else trajectory


def _columns_by_heading(header: str, count: int) -> list[int] | None:
    """Find TUM's eight columns from headings such as `qw` or `p_RS_R_x [m]`, because their order differs by tool."""
    for line in reversed(header.lower().splitlines()):
        headings = re.sub(r"\[.*?\]|\(.*?\)|#", " ", line).split()[-count:]
        keys = [
            ("q" if re.match("q|.*orient|rot", heading) else "t") + heading[-1] if heading[-1] in "wxyz" else "time"
            for heading in headings
        ]
        if len(keys) == count and set(keys) >= set(_TUM_COLUMNS):
            return [keys.index(key) for key in _TUM_COLUMNS]
    return None


def _from_frames(frames: Any, label: str) -> Trajectory:
    """Read the frames of a transforms.json or of `ns-export cameras`, without their intrinsics."""
    with reading(label, "camera frames", "Give each frame a file_path and a transform_matrix."):
        by_name = {
            frame["file_path"]: frame["transform" if "transform" in frame else "transform_matrix"] for frame in frames
        }
    return _from_memory(by_name, label).read_as("c2w-opengl")


def _from_memory(source: Any, label: str) -> Trajectory:
    if isinstance(source, Mapping) and "frames" in source:
        return _from_frames(source["frames"], label)
    if isinstance(source, list) and source and isinstance(source[0], Mapping):
        return _from_frames(source, label)
    if isinstance(source, Mapping) and len(source) == 1:
        # One pose is never a trajectory, so this is a named array such as {"poses": ...}.
        return _from_memory(next(iter(source.values())), label)
    if isinstance(source, Mapping):
        from splatscore.formats.folders import view_name
        from splatscore.protocol.splits import natural_key

        keys = sorted(source, key=lambda key: natural_key(str(key)))
        poses = _from_memory([source[key] for key in keys], label)
        return replace(poses, names=[view_name(str(key)) for key in keys])
    with reading(label, "camera poses", _SHAPES):
        if isinstance(source, Sequence):
            source = [pose.camera_to_world if isinstance(pose, Camera) else _as_doubles(pose) for pose in source]
        return _from_numbers(_as_doubles(source), label)


def _as_doubles(values: Any) -> Doubles:
    # `to_numpy` gives float32 for a tensor, which would lose the digits of a timestamp.
    return np.array(values.tolist() if hasattr(values, "detach") else to_numpy(values), np.float64)


def _from_numbers(numbers: Doubles, label: str) -> Trajectory:
    if numbers.ndim == 3 and numbers.shape[1:] in {(3, 4), (4, 4)}:
        numbers = numbers.reshape(len(numbers), numbers.shape[1] * 4)
    elif numbers.ndim == 2 and numbers.shape[1] == 4 and len(numbers) % 4 == 0:
        numbers = numbers.reshape(len(numbers) // 4, 16)
    if numbers.ndim != 2 or numbers.shape[1] not in {8, 12, 13, 16, 17} or not len(numbers):
        raise InputError(f"{label}: its numbers have the shape {numbers.shape}, which is no list of poses. {_SHAPES}")
    times, rows = (None, numbers) if numbers.shape[1] in {12, 16} else (numbers[:, 0], numbers[:, 1:])
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    if rows.shape[1] == 7:
        _require_each(~(abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) > 0.05), label, "has no unit quaternion")
        poses[:, :3, :3], poses[:, :3, 3] = rotations_from_quaternions(rows[:, [6, 3, 4, 5]]), rows[:, :3]
    else:
        poses[:, : rows.shape[1] // 4] = rows.reshape(len(rows), -1, 4)
    if times is not None:
        _require_each(np.isfinite(times), label, "has no finite time")
    trajectory = Trajectory(poses=_checked_poses(poses, label), label=label, times=times)
    return trajectory if times is None else trajectory.select(np.argsort(times, kind="stable"))


def _checked_poses(poses: Doubles, label: str) -> Doubles:
    """Refuse matrices that are not rigid. A pose with NaN or infinity, as ScanNet has, counts as missing."""
    is_known = np.asarray(np.isfinite(poses).all(axis=(1, 2)))
    poses = np.where(is_known[:, None, None], poses, np.eye(4))
    _require_each(abs(poses[:, 3] - [0, 0, 0, 1]).max(axis=1) < 1e-4, label, "does not end in 0 0 0 1")
    scales = np.cbrt(np.linalg.det(poses[:, :3, :3]))
    _require_each(scales > 0, label, "is mirrored or singular, so it is not a rotation and a position")
    # Some SLAM systems save a scale in each matrix. Rounding alone is left as it is, as evo leaves it.
    rotations = poses[:, :3, :3] / np.where(abs(scales - 1) > 1e-4, scales, 1)[:, None, None]
    is_rotation = abs(rotations @ rotations.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2)) < 0.02
    _require_each(is_rotation, label, "is not a rotation and a position")
    poses[:, :3, :3], poses[~is_known] = rotations, np.nan
    return poses


def _require_each(is_valid: Any, label: str, problem: str) -> None:
    if not is_valid.all():
        raise InputError(f"{label}: pose {int(np.argmin(is_valid)) + 1} {problem}. {_SHAPES}")
