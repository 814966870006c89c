"""Folders of images, by view name."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from splatscore.formats.images import IMAGE_SUFFIXES, OFTEN_MAP_SUFFIXES, read_image
from splatscore.model.arrays import Image
from splatscore.model.dataset import Dataset, Picture, View
from splatscore.model.errors import InputError
from splatscore.protocol.splits import natural_key

_COMPANION = re.compile(r"(.+)[_.-](?:depth|normals?|disp|mask|alpha)(?:_\d+)?", re.IGNORECASE)


def view_name(relative_path: str) -> str:
    """Remove every image extension from a path, since some trainers write `r_0.png.png`."""
    # macOS stores accents decomposed, and other systems as typed.
    name = posixpath.normpath(unicodedata.normalize("NFC", relative_path.replace("\\", "/")))
    while (parts := posixpath.splitext(name))[1].lower() in IMAGE_SUFFIXES:
        name = parts[0]
    return name


def picture_at(path: Path) -> Picture:
    return Picture(partial(read_image, path), path)


def list_files(folder: Path, suffixes: Sequence[str] = IMAGE_SUFFIXES) -> list[Path]:
    """List the files with these extensions in and below a folder, without hidden ones."""
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and os.path.realpath(Path(parent, name)) not in visited
        ]
        found += [
            Path(parent, name) for name in files if not name.startswith(".") and name.lower().endswith(tuple(suffixes))
        ]
    return sorted(found)


def list_pictures(folder: Path) -> dict[str, Picture]:
    """List the images in and below a folder in natural order, without the depth maps and masks beside them."""
    paths: dict[str, list[Path]] = {}
    for path in _without_maps(list_files(folder)):
        paths.setdefault(view_name(path.relative_to(folder).as_posix()), []).append(path)
    names = [name for name in paths if not ((match := _COMPANION.fullmatch(name)) and match[1] in paths)]
    return {
        name: Picture(partial(read_one_of, name, paths[name]), paths[name][0])
        for name in sorted(names, key=natural_key)
    }


def _without_maps(files: list[Path]) -> list[Path]:
    """Leave out the files in the formats of depth maps, unless the others are only a few unrelated images."""
    others = [file for file in files if file.suffix.lower() not in OFTEN_MAP_SUFFIXES]
    maps = [file for file in files if file.suffix.lower() in OFTEN_MAP_SUFFIXES]
    if len(maps) <= 2 * len(others):
        return others
    # A map has the number or the name of its image, and there can be many more maps than images.
    numbers = {_last_number(file) for file in maps} - {None}
    is_mapped = any(_last_number(file) in numbers or any(file.stem in each.stem for each in maps) for file in others)
    return others if is_mapped else files


def _last_number(path: Path) -> int | None:
    return next(map(int, reversed(re.findall(r"\d+", path.stem))), None)


def read_one_of(name: str, paths: Sequence[Path]) -> Image:
    """Read the one file of a view. Two files for one view are an error only if that view is read."""
    if len(paths) > 1:
        raise InputError(f"{' and '.join(map(str, paths))} could each be the view {name}. Remove or rename one.")
    return read_image(paths[0])


def dataset_of(
    pictures: Mapping[str, Picture], path: Path | None, *, prepared: bool = False, split: str | None = None
) -> Dataset:
    """Make a dataset of images that have no cameras."""
    if not pictures:
        raise InputError(
            f"{path or 'The ground truth'}: there are no views. Give a dataset, "
            f"or a folder of {', '.join(IMAGE_SUFFIXES)} files."
        )
    views = [
        View(name=name, picture=picture, number=k, split=split) for k, (name, picture) in enumerate(pictures.items())
    ]
    return Dataset(kind="images", views=views, path=path, prepared=prepared)
