"""Opening a large COLMAP dataset beside pycolmap, and undistorting a image beside OpenCV."""

import struct
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np
import pycolmap

from benchmarks.harness import Row, race
from splatscore.formats.datasets.detect import read_dataset
from splatscore.model.camera import Camera, Lens
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import select_views
from splatscore.protocol.undistortion import warp_for

IMAGES, KEYPOINTS, TRACK = 5000, 500, 5


def write_model(root):
    """A camera for each image, as COLMAP makes by default, and each point seen by five images in a row."""
    random, model = np.random.default_rng(0), root / "sparse/0"
    model.mkdir(parents=True)
    (root / "images").mkdir()
    cameras, images = [struct.pack("<Q", IMAGES)], [struct.pack("<Q", IMAGES)]
    for index in range(IMAGES):
        name, turn = f"frame_{index:05d}.jpg", random.normal(size=4)
        (root / "images" / name).touch()
        cameras.append(struct.pack("<IiQQ4d", index + 1, 2, 1920, 1080, random.normal(1500, 9), 960, 540, 0.02))
        keypoints = np.zeros(KEYPOINTS, [("xy", "<f8", 2), ("point", "<u8")])
        keypoints["xy"] = random.uniform(0, 1080, (KEYPOINTS, 2))
        keypoints["point"] = index // TRACK * KEYPOINTS + np.arange(KEYPOINTS) + 1
        head = struct.pack("<I7dI", index + 1, *turn / np.linalg.norm(turn), *random.normal(size=3), index + 1)
        images.append(head + name.encode() + struct.pack("<xQ", KEYPOINTS) + keypoints.tobytes())
    layout = [("id", "<u8"), ("xyz", "<f8", 3), ("colour_and_error", "V11"), ("n", "<u8"), ("track", "<u4", (TRACK, 2))]
    points = np.zeros(IMAGES // TRACK * KEYPOINTS, layout)
    group, keypoint = np.divmod(np.arange(len(points)), KEYPOINTS)
    points["id"], points["xyz"], points["n"] = np.arange(len(points)) + 1, random.normal(size=(len(points), 3)), TRACK
    points["track"][..., 0], points["track"][..., 1] = group[:, None] * TRACK + np.arange(TRACK) + 1, keypoint[:, None]
    (model / "cameras.bin").write_bytes(b"".join(cameras))
    (model / "images.bin").write_bytes(b"".join(images))
    (model / "points3D.bin").write_bytes(struct.pack("<Q", len(points)) + points.tobytes())
    return model


def opening_rows(root):
    binary, text = write_model(root), root / "sparse/text"
    text.mkdir()
    pycolmap.Reconstruction(binary).write_text(text)

    def open_dataset(model, *, with_points=False):
        dataset = read_dataset(model)
        assert len(select_views(dataset, Protocol())[1]) == IMAGES // 8
        assert not dataset.findings
        return with_points and dataset.points()

    ours, whole, theirs = race(
        lambda: open_dataset(binary),
        lambda: open_dataset(binary, with_points=True),
        lambda: pycolmap.Reconstruction(binary),
        rounds=3,
    )
    yield Row(
        "Open a COLMAP model of 5,000 images", ours, "pycolmap, which always reads the points", theirs, "under 1 s"
    )
    yield Row("The same, with its 500,000 points", whole, "pycolmap", theirs)
    ours, theirs = race(lambda: open_dataset(text), lambda: pycolmap.Reconstruction(text), rounds=1, warm=False)
    yield Row("Open that model as text", ours, "pycolmap, which always reads the points", theirs, "under 1 s")


def undistortion_row():
    image, lens = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8), Lens("RADIAL", (0.06, -0.08))
    camera = Camera(width=1920, height=1080, fx=1400, fy=1400, cx=960, cy=540, world_to_camera=np.eye(4), lens=lens)
    matrix, terms = np.array([[1400.0, 0, 960], [0, 1400, 540], [0, 0, 1]]), np.array([0.06, -0.08, 0, 0])
    # Another focal length each time, so that the maps are never found in the cache.
    focals = count(1400, 0.01)

    def with_opencv():
        new, _ = cv2.getOptimalNewCameraMatrix(matrix, terms, (1920, 1080), 0)
        maps = cv2.initUndistortRectifyMap(matrix, terms, None, new, (1920, 1080), cv2.CV_32FC1)
        return cv2.remap(image, *maps, cv2.INTER_LINEAR)

    ours, theirs = race(lambda: warp_for(replace(camera, fx=next(focals)), "gsplat").apply(image), with_opencv)
    return Row("Undistort a 1920×1080 image, with its maps", ours, "OpenCV", theirs)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from opening_rows(Path(folder))
    yield undistortion_row()
