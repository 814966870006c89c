"""Choose the reader for a dataset."""

from dataclasses import replace
from pathlib import Path

from splatscore.formats.datasets import layouts
from splatscore.formats.datasets.arrays import read_dtu, read_llff
from splatscore.formats.datasets.colmap import MODEL_FILES, find_largest_model, read_colmap
from splatscore.formats.datasets.inria_cameras import read_inria_cameras
from splatscore.formats.datasets.nerfies import is_split_file, read_nerfies
from splatscore.formats.datasets.own_lists import read_keyframes
from splatscore.formats.datasets.rgbd import read_replica, read_tum
from splatscore.formats.datasets.transforms import read_transforms
from splatscore.formats.files import PathLike, reading
from splatscore.formats.folders import dataset_of, list_pictures, picture_at, view_name
from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.protocol.splits import natural_key, with_keyframes


def read_dataset(path: PathLike, protocol: Protocol | None = None) -> Dataset:
    """Read a dataset, a folder of images or one image. The protocol chooses among its image folders.

    A dataset is given by its folder, its camera file or its sparse model.
    """
    path, protocol = Path(path), protocol or Protocol()
    with reading(path, "a dataset"):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        dataset = _read_file(path, path, protocol) if path.is_file() else _read_folder(path, protocol)
    if protocol.keyframes and not dataset.prepared:
        return with_keyframes(dataset, read_keyframes(Path(protocol.keyframes)), protocol)
    return dataset


def _read_file(path: Path, file: Path, protocol: Protocol) -> Dataset:
    suffix = file.suffix.lower()
    if file.name in MODEL_FILES:
        return read_colmap(path, file.parent, protocol)
    if file.name == layouts.INRIA_CAMERAS:
        return read_inria_cameras(file, protocol)
    if file.name == "dataset.json" and layouts.is_nerfies(file.parent):
        return read_nerfies(path, file.parent, protocol)
    if suffix == ".json" and is_split_file(file):
        return read_nerfies(path, file.absolute().parents[1], protocol)
    if suffix == ".torch":
        raise _needs_index(path)
    if suffix == ".json":
        return read_transforms(path, layouts.find_transforms(file), protocol)
    if suffix == ".npz":
        return read_dtu(path, file, protocol)
    if suffix == ".npy" and file.name.startswith("poses"):
        return read_llff(path, file, protocol)
    return dataset_of({view_name(file.name): picture_at(file)}, path)


def _read_folder(folder: Path, protocol: Protocol) -> Dataset:
    if layouts.is_nerfies(folder):
        return read_nerfies(folder, folder, protocol)
    model = find_largest_model(folder) if protocol.camera_file == "any-colmap" else layouts.find_model(folder)
    transforms = layouts.find_transforms(folder)
    # The two may be in different frames. Trainers take the COLMAP model, except for nerfstudio.
    if transforms and (not model or protocol.holdout == "nerfstudio"):
        return read_transforms(folder, transforms, protocol)
    if model and transforms:
        dataset, other = read_colmap(folder, model, protocol), list(transforms.values())[-1]
        message = f"The cameras come from {model}. For those of {other.name}, give that file as the dataset."
        return replace(dataset, findings=[*dataset.findings, Finding("two-camera-files", "info", message)])
    if model:
        return read_colmap(folder, model, protocol)
    for name in layouts.CAMERA_ARRAYS:
        if (folder / name).is_file():
            return _read_file(folder, folder / name, protocol)
    if model := layouts.find_other_model(folder):
        return read_colmap(folder, model, protocol)
    if any(folder.glob("sparse/*")):
        raise InputError(
            f"{folder / 'sparse'}: there is no whole COLMAP model here, which takes a cameras and an images file, "
            "both .bin or both .txt. Copy it again, or give the folder of photos."
        )
    if layouts.is_replica(folder):
        return read_replica(folder)
    if layouts.is_tum(folder):
        return read_tum(folder)
    if inner := layouts.find_scannetpp(folder):
        return read_transforms(inner, layouts.find_transforms(inner), protocol)
    for dslr in folder, folder / "dslr":
        if (dslr / layouts.SCANNETPP_LISTS).is_file() and (model := layouts.find_model(dslr, ["colmap"])):
            return read_colmap(model, model, protocol)
    if any(folder.glob("*.torch")) or any(folder.glob("test/*.torch")):
        raise _needs_index(folder)
    cameras = folder / layouts.INRIA_CAMERAS
    if cameras.is_file() and not any(file.suffix.lower() in IMAGE_SUFFIXES for file in folder.iterdir()):
        return read_inria_cameras(cameras, protocol)
    pictures = list_pictures(folder)
    models = [*folder.glob("point_cloud.ply"), *folder.glob("point_cloud/iteration_*/point_cloud.ply")]
    if models and not pictures:
        last = max(models, key=lambda model: natural_key(str(model)))
        raise InputError(f"{folder}: it holds a model and no views. Give a dataset, or to score against it, {last}.")
    return dataset_of(pictures, folder)


def _needs_index(path: Path) -> InputError:
    return InputError(
        f"{path}: these are the chunks of a feed-forward benchmark, which do not say which frames to score. "
        "Give the method's evaluation index with --index."
    )
