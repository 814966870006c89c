"""The dynamic datasets of DyCheck, Nerfies and HyperNeRF: `dataset.json`, with one camera file for each image."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from splatscore.formats.datasets.checks import check_count, checked_camera, inverted_poses, read_camera_json
from splatscore.formats.datasets.finder import Finder
from splatscore.formats.datasets.layouts import is_nerfies
from splatscore.formats.datasets.photos import PhotoFolder, find_photos
from splatscore.formats.files import reading
from splatscore.model.camera import Camera, lens_of
from splatscore.model.dataset import Dataset, View
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol


def is_split_file(file: Path) -> bool:
    """Recognise one of DyCheck's lists of views, such as splits/val_mono.json."""
    return file.absolute().parent.name == "splits" and is_nerfies(file.absolute().parents[1])


def read_nerfies(path: Path, root: Path, protocol: Protocol) -> Dataset:
    """Read the dataset. Its cameras are in the frame of its camera files, without the shift and scale of scene.json."""
    with reading(root / "dataset.json", "a Nerfies or DyCheck dataset"):
        document = read_camera_json(root / "dataset.json")
        names = [str(name) for name in document["ids"]]
        check_count(len(names), root / "dataset.json")
        val_name, training, val = _read_split(path, root, document)
    if unknown := {*training, *val} - {*names}:
        raise InputError(f"{root}: its split lists {min(unknown)}, which is not among the ids of dataset.json. Add it.")
    splits = dict.fromkeys(training, "train") | dict.fromkeys(val, "val")
    times = _read_times(root / "metadata.json")
    cameras = [_read_camera(root / "camera" / f"{name}.json") for name in names]
    finder = Finder(root)
    folder = _photo_folder(finder, protocol)
    pictures, findings = find_photos(finder, folder, folder.name, names, cameras)
    # DyCheck ships its co-visibility masks at one size only.
    sizes = [f"{folder.downscale:g}x", "*"]
    masks = next((found for size in sizes for found in sorted(root.glob(f"covisible/{size}/{val_name}"))), None)
    views = [
        View(
            name=name,
            picture=pictures[k],
            camera=cameras[k],
            split=splits.get(name),
            number=k,
            time=times.get(name),
            mask=masks / f"{name}.png" if masks and splits.get(name) == "val" else None,
        )
        for k, name in enumerate(names)
    ]
    return Dataset(kind="nerfies", views=views, path=path, stored_downscale=folder.downscale, findings=findings)


def _read_split(path: Path, root: Path, document: dict[str, Any]) -> tuple[str, list[str], list[str]]:
    """Give DyCheck's name for the validation views, then the training views, and then the validation views."""
    chosen = path if is_split_file(path) else root / "splits/val.json"
    if chosen.is_file():
        setting = chosen.stem.removeprefix("train").removeprefix("val")
        training, val = (_frame_names(chosen.with_stem(split + setting)) for split in ("train", "val"))
        return f"val{setting}", training, val
    names, training, val = (list(map(str, document.get(key, ()))) for key in ("ids", "train_ids", "val_ids"))
    if val:
        # DyCheck's val_intl is the split of Nerfies and HyperNeRF, which alternate between two cameras.
        return "val_intl" if any(root.glob("covisible/*/val_intl")) else "val", training, val
    if (root / "extra.json").is_file():
        # This is a DyCheck capture from one camera, and all its frames are trained on.
        return "val", training, val
    # HyperNeRF trains on every 4th frame of a single video, and scores the frames halfway between those.
    return "val", names[::4], names[2:-2:4]


def _frame_names(file: Path) -> list[str]:
    with reading(file, "one of DyCheck's splits", "It lists the views under frame_names."):
        return list(map(str, read_camera_json(file)["frame_names"]))


def _photo_folder(finder: Finder, protocol: Protocol) -> PhotoFolder:
    """Choose among rgb/1x, rgb/2x and so on."""
    if protocol.images and finder.folder(protocol.images):
        return PhotoFolder(protocol.images)
    matches = (re.fullmatch(r"([1-9]\d*)x", entry.name) for entry in finder.root.glob("rgb/*"))
    factors = sorted(int(match[1]) for match in matches if match)
    if not factors:
        raise InputError(f"{finder.root / 'rgb'}: there is no folder of photos such as 1x or 2x. Copy it again.")
    wanted = protocol.downscale_from != "resize" and protocol.downscale in factors
    factor = int(protocol.downscale) if wanted else factors[0]
    return PhotoFolder(f"rgb/{factor}x", min(factor, protocol.downscale))


def _read_times(file: Path) -> dict[str, float]:
    if not file.is_file():
        return {}
    with reading(file, "the times of a dataset"):
        return {
            name: float(entry.get("warp_id", entry.get("time_id"))) for name, entry in read_camera_json(file).items()
        }


def _read_camera(file: Path) -> Camera:
    with reading(file, "a Nerfies camera"):
        keys: dict[str, Any] = read_camera_json(file)
        rows = np.column_stack([np.array(keys["orientation"], float).T, keys["position"]])
        tangential = keys.get("tangential_distortion", keys.get("tangential", (0, 0)))
        values = (*keys.get("radial_distortion", (0, 0, 0)), *tangential)
        terms = dict(zip(("k1", "k2", "k3", "p1", "p2"), values, strict=True))
        focal = keys["focal_length"], keys["focal_length"] * keys.get("pixel_aspect_ratio", 1)
        lens = lens_of("FULL_OPENCV" if terms["k3"] else "OPENCV", terms)
        pose = inverted_poses(rows[None], [file.stem], file)[0]
        return checked_camera(str(file), keys["image_size"], focal, tuple(keys["principal_point"]), lens, pose)
