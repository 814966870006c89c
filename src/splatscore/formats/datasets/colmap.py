"""Datasets with a COLMAP model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from splatscore.formats.datasets.checks import check_poses
from splatscore.formats.datasets.colmap_files import Registered, read_cameras, read_images, read_points
from splatscore.formats.datasets.finder import Finder, is_absolute, portable, split_common_folder
from splatscore.formats.datasets.layouts import model_suffix
from splatscore.formats.datasets.own_lists import read_own_lists
from splatscore.formats.datasets.photos import (
    USUAL_FOLDER,
    choose_folder,
    find_masks,
    find_photos,
    locate_folder,
    usual_folder,
)
from splatscore.formats.files import read_text
from splatscore.formats.folders import view_name
from splatscore.model.arrays import Doubles
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.similarity import rotations_from_quaternions
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import assign_splits, holdout_of

MODEL_FILES = {f"{stem}{suffix}" for stem in ("cameras", "images", "points3D") for suffix in (".bin", ".txt")}


def find_largest_model(folder: Path) -> Path | None:
    """Find the model with the most images anywhere below `folder`, as brush does."""
    models = sorted({file.parent for file in folder.rglob("cameras.*") if model_suffix(file.parent)})
    if len(models) < 2:
        return next(iter(models), None)
    return max(models, key=lambda model: len(read_images(model / f"images{model_suffix(model)}")))


def read_colmap(path: Path, model: Path, protocol: Protocol) -> Dataset:
    """Read the dataset. `path` is what the user gave: the dataset, its model, or one of the model's files."""
    suffix = path.suffix if path.is_file() else model_suffix(model)
    cameras_file, images_file, points_file = (model / f"{stem}{suffix}" for stem in ("cameras", "images", "points3D"))
    shared, images = read_cameras(cameras_file), read_images(images_file)
    if stray := next((image for image in images if image.camera not in shared), None):
        raise InputError(
            f"{images_file}: {stray.name} has camera {stray.camera}, which {cameras_file.name} lacks. "
            "Take both files from one reconstruction."
        )
    poses = _matrices(images, images_file)
    cameras = [replace(shared[image.camera], world_to_camera=pose) for image, pose in zip(images, poses, strict=True)]

    finder, listed = Finder(_root(model)), [portable(image.name) for image in images]
    originals, names = usual_folder(finder), listed
    common, below = split_common_folder(listed)
    if is_absolute(common):
        originals, names = originals if finder.folder(originals) else common, below
    elif not finder.pictures(originals, listed[0]) and finder.pictures("", listed[0]):
        # The names start at the dataset's root, as in `images/a.jpg`.
        originals, names = common, below
    elif not protocol.images or protocol.images == USUAL_FOLDER:
        originals = locate_folder(finder, originals, listed[0], (cameras[0].width, cameras[0].height))
    folder = choose_folder(finder, originals, protocol, max(cameras[0].width, cameras[0].height))
    pictures, findings = find_photos(finder, folder, originals, names, cameras)
    masks = find_masks(finder, folder, originals, names)
    views = [
        View(name=view_name(name), picture=picture, camera=camera, listed_as=as_listed, number=image.number, mask=mask)
        for name, picture, camera, as_listed, image, mask in zip(
            names, pictures, cameras, listed, images, masks, strict=True
        )
    ]

    lists = {split: file for split in ("train", "val", "test") if (file := finder.root / f"{split}_list.txt").is_file()}
    if protocol.own_split and (own := read_own_lists(finder.root, views)):
        views = assign_splits(views, own[1], holdout_of("colmap", protocol)[1], own[0])
    elif protocol.own_split and holdout_of("colmap", protocol)[1] == "id":
        # Of the trainers, only nerfstudio's parser, which counts by id, reads these lists.
        named = {split: read_text(file).splitlines() for split, file in lists.items()}
        views = assign_splits(views, named, "id", finder.root)
    elif (unused := lists.get("test", model / "test.txt")).is_file() and protocol.split in {"test", "val-else-test"}:
        message = f"Most trainers ignore {unused}, and so does this protocol. To score its views, pass it to --split."
        findings.append(Finding("unused-split", "info", message))
    return Dataset(
        kind="colmap",
        views=views,
        path=path,
        stored_downscale=folder.downscale,
        points=partial(read_points, points_file) if points_file.is_file() else None,
        findings=findings,
    )


def _root(model: Path) -> Path:
    """Find the dataset's root: the nearest folder with photos, at most just above `colmap/sparse/0`."""
    # Links are not followed, since a dataset's `sparse` is often one, to a folder that has no photos beside it.
    model = Path(os.path.abspath(model))  # noqa: PTH100
    nearby = [model, model.parent]
    while nearby[-1].name in {"sparse", "colmap"}:
        nearby.append(nearby[-1].parent)
    with_photos = (folder for folder in nearby if any(path.is_dir() for path in folder.glob("[Ii]mage*")))
    return next(with_photos, nearby[-1] if len(nearby) > 2 or model.name == "sparse" else model)


def _matrices(images: Sequence[Registered], file: Path) -> Doubles:
    """Convert the poses to (N, 4, 4) world-to-camera matrices."""
    poses = np.array([image.pose for image in images])
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(poses[:, :4], axis=1)
    is_valid = np.isfinite(poses).all(axis=1) & np.isfinite(lengths) & (lengths > 1e-6)
    check_poses(is_valid, [image.name for image in images], file)
    matrices = np.tile(np.eye(4), (len(images), 1, 1))
    matrices[:, :3, :3] = rotations_from_quaternions(poses[:, :4])
    matrices[:, :3, 3] = poses[:, 4:]
    return matrices
