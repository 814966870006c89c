"""Find and read the map (a mask, labels, depth or normals) that goes with each view."""

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path, PurePosixPath
from typing import Any, Literal, TypeAlias

import numpy as np

from splatscore.formats.arrays import channels_last
from splatscore.formats.files import reading
from splatscore.formats.folders import list_files, view_name
from splatscore.formats.images import IMAGE_SUFFIXES, check_size, decode
from splatscore.model.arrays import Array, to_numpy
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.protocol.splits import qualified_name

MapKind: TypeAlias = Literal["mask", "labels", "depth", "normals"]
MapSource: TypeAlias = Any
"""A folder; a pattern with {name}, {number} or {split}; a file; or arrays, by view name."""

_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")
_TAGS = {"mask": "masks?", "labels": "labels?|seg|segmentation|masks?", "depth": "depths?", "normals": "normals?"}
_FIELD = re.compile(r"\{(name|split|number)(?::(0\dd))?\}")
_SPLITS = frozenset({"train", "val", "test"})


@dataclass(frozen=True, eq=False)
class StoredMap:
    read: Callable[[], Array]
    """Gives the (H, W, C) samples as stored."""
    label: str
    path: Path | None = None

    def __str__(self) -> str:
        return self.label


def map_at(path: Path, kind: MapKind) -> StoredMap:
    return StoredMap(partial(_read_file, path, kind), str(path), path)


def _read_file(path: Path, kind: MapKind) -> Array:
    with reading(path, "a map of pixels"):
        if path.suffix.lower() == ".npy":
            # Mapping the file checks its header against its length before anything is allocated.
            return np.array(_as_planes(np.load(path, mmap_mode="r", allow_pickle=False), path))
        return np.atleast_3d(decode(path.read_bytes(), path, depth=kind == "depth"))


def _as_planes(values: Any, source: object) -> Array:
    samples = channels_last(to_numpy(values))
    is_map = samples.ndim == 2 or (samples.ndim == 3 and 1 <= samples.shape[2] <= 4)
    if not is_map or samples.dtype.kind not in "buif":
        raise InputError(
            f"{source}: {samples.dtype} values of shape {samples.shape} are not a map of pixels. "
            "Give numbers of shape (H, W) or (H, W, C)."
        )
    check_size(samples.shape[1], samples.shape[0], source)
    return np.atleast_3d(samples)


def grey_plane(samples: Array) -> Array | None:
    """Return the (H, W) values of a map with one channel, or with three equal ones. Alpha is ignored."""
    agree = samples.shape[2] < 3 or all(
        np.array_equal(samples[..., 0], samples[..., k], equal_nan=True) for k in (1, 2)
    )
    return samples[..., 0] if agree else None


def find_maps(
    source: MapSource, kind: MapKind, views: Sequence[View], renders: Mapping[str, Path] | None = None
) -> dict[str, StoredMap]:
    """Find a map for every view, by view name. A prediction's maps may be named after the views' `renders`.

    The maps of a run's views may also have the names under which the run saved them, such as 00003.
    """
    try:
        return _find_maps(source, kind, views, renders)
    except InputError as error:
        # Where the photos are numbered too, a folder with further maps is named after the photos, and lacks one.
        are_alike = any(view.name.isdecimal() and len(view.name) == len(view.saved_as) for view in views)
        is_ambiguous = (
            are_alike and isinstance(source, str | os.PathLike) and count_maps(Path(source), kind) > len(views)
        )
        if is_ambiguous or not all(view.saved_as for view in views):
            raise
        try:
            found = _find_maps(source, kind, [replace(view, name=view.saved_as) for view in views], None)
        except InputError:
            raise error from None
        return {view.name: found[view.saved_as] for view in views}


def _find_maps(
    source: MapSource, kind: MapKind, views: Sequence[View], renders: Mapping[str, Path] | None
) -> dict[str, StoredMap]:
    if not isinstance(source, str | os.PathLike):
        found, where = _in_memory(source, kind, views), f"The {kind} in memory"
        fix = "Give a dict of arrays by view name."
    else:
        where = os.fspath(source)
        fix = "Name each file after its view, or give a pattern such as 'folder/part_{name}.png' or '{number:04d}.png'."
        if _FIELD.search(where):
            paths = {view.name: Path(_FIELD.sub(partial(_fill, view), where)) for view in views}
            if absent := [path for path in paths.values() if not path.is_file()]:
                raise InputError(
                    f"{absent[0]}: no such file, for {len(absent)} of {len(views)} views. Check the pattern."
                )
        elif Path(where).is_dir():
            paths = _FolderIndex(Path(where), kind, views, renders or {}).find(views)
        elif not Path(where).exists():
            raise InputError(f"{where}: no such file or folder. A pattern can hold {{name}}, {{number}} and {{split}}.")
        else:
            # One mask can serve every view, for example for a car's bonnet or the rim of a lens.
            paths = {view.name: Path(where) for view in (views if kind == "mask" else views[:1])}
        found = {name: map_at(path, kind) for name, path in paths.items()}
    if missing := [view.name for view in views if view.name not in found]:
        raise InputError(
            f"{where}: no {kind} for {len(missing)} of the {len(views)} views (first: {missing[0]}). {fix}"
        )
    return found


def maps_beside(images: Mapping[str, Path], kind: MapKind, views: Sequence[View]) -> dict[str, StoredMap]:
    """Find the maps beside the images that are called `NAME_depth` or `depth_NUMBER`, or lie in a `depth` folder."""
    found: dict[str, Path] = {}
    for folder in {path.parent for path in images.values()}:
        here = [view for view in views if view.name in images and images[view.name].parent == folder]
        found |= _FolderIndex(folder, kind, here, images, marked_only=True).find(here)
    return {name: map_at(path, kind) for name, path in found.items()}


def count_maps(folder: Path, kind: MapKind) -> int:
    """Count a folder's maps. If some files are marked with the kind, as `r_5_depth` is, only those count."""
    files = _FolderIndex(folder, kind, (), {}).files
    marked, plain = ({path for key in files if key[0] == rank for path in files[key]} for rank in ("marked", "plain"))
    return len(marked or plain)


def maps_by_number(folder: Path, kind: MapKind) -> list[StoredMap]:
    """List a folder's maps in order if they are numbered from 0, as `depth_00000` or `00000`. Otherwise list none."""
    files = _FolderIndex(folder, kind, (), {}).files
    for rank, prefix in ("marked", "#"), ("marked", ""), ("plain", ""):
        numbered = sorted(
            (int(alias.removeprefix(prefix)), path)
            for (file_rank, alias), paths in files.items()
            if file_rank == rank and re.fullmatch(rf"{prefix}\d+", alias)
            for path in paths
        )
        if numbered:
            is_complete = [number for number, _ in numbered] == list(range(len(numbered)))
            return [map_at(folder / path, kind) for _, path in numbered] if is_complete else []
    return []


def _fill(view: View, field: re.Match[str]) -> str:
    if field[1] == "number":
        return format(view.number, field[2] or "")
    # Views of several splits are called `test/r_0`, and a pattern that places the split wants the rest.
    bare = view.name.removeprefix(f"{view.split}/") if "{split}" in field.string else view.name
    return bare if field[1] == "name" else view.split or ""


def _in_memory(arrays: Any, kind: MapKind, views: Sequence[View]) -> dict[str, StoredMap]:
    if not isinstance(arrays, Mapping):
        listed = isinstance(arrays, list | tuple)
        if len(views) == 1:
            arrays = {views[0].name: arrays[0] if listed and len(arrays) == 1 else arrays}
        else:
            arrays = dict(enumerate(arrays)) if listed or getattr(arrays, "ndim", 0) > 2 else {}
    labels = {name: f"The {kind} of view {name}" for name in arrays}
    return {str(name): StoredMap(partial(_as_planes, arrays[name], label), label) for name, label in labels.items()}


class _FolderIndex:
    """A folder's files under each name by which a view could look for them.

    Files that are marked with their kind, such as `r_5_depth`, are preferred. Plain ones may be other images.
    """

    def __init__(
        self, folder: Path, kind: MapKind, views: Sequence[View], renders: Mapping[str, Path], marked_only: bool = False
    ) -> None:
        self.renders = renders
        self.files: dict[tuple[str, str], list[Path]] = {}
        tag = _TAGS[kind]
        after = re.compile(rf"(.+)[_.-](?:{tag})(?:_\d+)?", re.IGNORECASE)
        before = re.compile(rf"((?:.*/)?)(?:{tag})[_-]([^/]+)", re.IGNORECASE)
        images = {path.resolve() for path in (*(view.picture.path for view in views), *renders.values()) if path}
        for path in list_files(folder, _SUFFIXES):
            relative = path.relative_to(folder)
            name = view_name(relative.with_suffix("").as_posix())
            rank, numbered = "marked", []
            if match := after.fullmatch(name):
                name = match[1]
            elif match := before.fullmatch(name):
                name, numbered = match[1] + match[2], [f"#{match[2]}"]
            elif not any(re.fullmatch(tag, part, re.IGNORECASE) for part in relative.parts[:-1]):
                rank = "plain"
            if path.resolve() not in images and (rank == "marked" or not marked_only):
                for alias in name, f"*/{PurePosixPath(name).name}", *numbered:
                    self.files.setdefault((rank, alias), []).append(relative)
        self.folder = folder

    def find(self, views: Sequence[View]) -> dict[str, Path]:
        """Find each view's file. The files must all be named after the renders, or all after the views.

        Mixing the two would pair wrongly where photos and renders are both numbered, as in Tanks and Temples.
        """
        render_names = {
            view.name: view_name(self.renders[view.name].name) for view in views if view.name in self.renders
        }
        renamed = any(name != PurePosixPath(view).name for view, name in render_names.items())
        # The views' names win a tie: a folder that fits both holds a map for every photo.
        namings = [{view.name: _aliases(view, by_number=not renamed) for view in views}]
        namings += [{view: [name, f"*/{name}"] for view, name in render_names.items()}] if renamed else []
        found = max(
            (self._candidates(views, aliases) for aliases in namings),
            key=lambda found: (len(found), sum(rank == "marked" for rank, _ in found.values())),
        )
        for name, (_, paths) in found.items():
            if len(paths) > 1:
                raise InputError(
                    f"{paths[0]} and {paths[1]} could each belong to the view {name}. "
                    "Give the one folder that holds them, or a pattern such as 'folder/{name}.png'."
                )
        return {name: paths[0] for name, (_, paths) in found.items()}

    def _candidates(self, views: Sequence[View], aliases: Mapping[str, list[str]]) -> dict[str, tuple[str, list[Path]]]:
        """For each view, return the rank and the files of its most exact name that has any file."""
        claims = Counter(alias for names in aliases.values() for alias in names)
        found = {}
        for view in views:
            own = [name for name in aliases.get(view.name, ()) if claims[name] == 1]
            # Every split of a Blender scene has an r_0.
            other_splits = _SPLITS - {view.split} if view.split else frozenset()
            for key in product(("marked", "plain"), own):
                paths = [self.folder / path for path in self.files.get(key, ()) if other_splits.isdisjoint(path.parts)]
                if paths:
                    found[view.name] = key[0], paths
                    break
        return found


def _aliases(view: View, *, by_number: bool) -> list[str]:
    """List a view's names, the most exact first. `*/r_5` matches in any subfolder, and `#5` matches `depth_5`."""
    base = PurePosixPath(view.name).name
    number = [f"#{match[0]}"] if by_number and (match := re.search(r"\d+$", base)) else []
    return list(dict.fromkeys([qualified_name(view), view.name, f"*/{base}", *number]))
