"""Small datasets, written as each tool writes them."""

import json
import struct

import numpy as np
import PIL.Image
from scipy.spatial.transform import Rotation

from tests.support.scenes import orbit_camera, textured

PINHOLE = "PINHOLE 64 48 70 72 31 25"


def write_photos(folder, names, size=(64, 48)):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(textured(seed, size[1], size[0])).save(folder / name)


def pose_of(index):
    return orbit_camera(0.3 * index).world_to_camera


def _colmap_pose(index):
    pose = pose_of(index)
    return [*Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True).tolist(), *pose[:3, 3].tolist()]


def write_colmap_text(root, names, *, camera=PINHOLE, ids=None, photos=(64, 48), place="sparse/0"):
    """Every other image has no keypoints, and so an empty second line."""
    model = root / place
    model.mkdir(parents=True, exist_ok=True)
    (model / "cameras.txt").write_text(f"# Camera list\n7 {camera}\n")
    lines = [
        f"{number} {' '.join(map(repr, _colmap_pose(index)))} 7 {name}\n{'1.5 2.5 -1 3 4 -1' * (index % 2)}\n"
        for index, (number, name) in enumerate(zip(ids or range(1, len(names) + 1), names, strict=True))
    ]
    (model / "images.txt").write_text("# Image list\n" + "".join(lines), encoding="utf-8")
    (model / "points3D.txt").write_text("# Points\n1 0.5 -1 2 9 9 9 0.1\n4 3 4 5 9 9 9 0.1\n")
    if photos:
        write_photos(root / "images", names, photos)
    return root


def write_colmap_binary(root, names):
    model = root / "sparse/0"
    model.mkdir(parents=True)
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ4d", 1, 7, 2, 64, 48, 70, 31, 25, 0.05))
    images = [
        struct.pack("<I7dI", index + 1, *_colmap_pose(index), 7) + name.encode() + struct.pack("<xQ2dq", 1, 1, 2, -1)
        for index, name in enumerate(names)
    ]
    (model / "images.bin").write_bytes(struct.pack("<Q", len(names)) + b"".join(images))
    (model / "points3D.bin").write_bytes(struct.pack("<QQ3d3BdQII", 1, 1, 0.5, -1, 2, 9, 9, 9, 0.1, 1, 1, 0))
    return root


def frames_for(paths, **keys):
    matrices = (np.linalg.inv(pose_of(index)) @ np.diag([1, -1, -1, 1]) for index in range(len(paths)))
    return [
        {"file_path": path, "transform_matrix": matrix.tolist(), **keys}
        for path, matrix in zip(paths, matrices, strict=True)
    ]


def write_nerfstudio(root, names, *, size=(64, 48), photos=True, **keys):
    root.mkdir(parents=True, exist_ok=True)
    camera = {"w": size[0], "h": size[1], "fl_x": 70, "fl_y": 72, "cx": 31, "cy": 25, "camera_model": "OPENCV"}
    document = {**camera, "frames": frames_for([f"images/{name}" for name in names]), **keys}
    (root / "transforms.json").write_text(json.dumps(document))
    if photos:
        write_photos(root / "images", names, size)
    return root


def numbered(count, suffix=".png"):
    return [f"{index:03d}{suffix}" for index in range(count)]


def described(dataset):
    """Everything about the views that a score depends on, in a form that can be compared."""
    return [
        (view.name, view.split, view.picture.read().tobytes(), {**vars(camera), "world_to_camera": pose})
        for view in dataset.views
        for camera, pose in [(view.camera, view.camera.world_to_camera.round(9).tolist())]
    ]


def write_llff(root, count):
    write_photos(root / "images", numbered(count))
    rows = []
    for index in range(count):
        right, down, forward, position = np.linalg.inv(pose_of(index))[:3].T
        rows.append([*np.column_stack([down, right, -forward, position, [48, 64, 70]]).ravel(), 1, 9])
    np.save(root / "poses_bounds.npy", rows)
    return root


def write_dtu(root, count, factor=1):
    """`factor` scales the projections, which does not change them."""
    write_photos(root / "image", numbered(count))
    intrinsics = np.array([[70, 0, 30, 0], [0, 72, 26, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    to_millimetres = np.array([[2, 0, 0, 0.1], [0, 2, 0, 0.2], [0, 0, 2, 0.3], [0, 0, 0, 1]])
    matrices = {f"world_mat_{index}": factor * intrinsics @ pose_of(index) for index in range(count)}
    np.savez(root / "cameras.npz", **matrices, **{f"scale_mat_{index}": to_millimetres for index in range(count)})
    return root


def write_inria_cameras(root, names):
    poses = [np.linalg.inv(pose_of(index)) for index in range(len(names))]
    sizes = {"width": 64, "height": 48, "fx": 70, "fy": 72}
    entries = [
        {"img_name": name, "position": pose[:3, 3].tolist(), "rotation": pose[:3, :3].tolist(), **sizes}
        for name, pose in zip(names, poses, strict=True)
    ]
    (root / "cameras.json").write_text(json.dumps(entries))
    return root / "cameras.json"
