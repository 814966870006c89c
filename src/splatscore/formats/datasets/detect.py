"""Choosing the reader for a dataset."""

from pathlib import Path

from splatscore.formats.datasets.transforms import read_blender
from splatscore.formats.files import PathLike
from splatscore.formats.folders import dataset_of, list_pictures, picture_at, view_name
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol


def read_dataset(path: PathLike, protocol: Protocol | None = None) -> Dataset:
    """Read a dataset, a folder of pictures or one picture. The protocol chooses among its image folders."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    if path.is_file():
        return dataset_of({view_name(path.name): picture_at(path)}, path)
    if any(path.glob("transforms_*.json")):
        return read_blender(path)
    return dataset_of(list_pictures(path), path)
