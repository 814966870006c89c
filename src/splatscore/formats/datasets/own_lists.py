"""The lists of test views that lie beside a dataset's cameras, and the keyframes of a SLAM run."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from splatscore.formats.datasets.layouts import SCANNETPP_LISTS, SPLITS
from splatscore.formats.files import read_json, read_text, reading
from splatscore.formats.folders import view_name
from splatscore.model.dataset import View
from splatscore.model.errors import InputError

_BESIDE_THE_LISTS = {"dense", "colmap", "nerfstudio"}
"""Phototourism's table lies beside the first folder, and ScanNet++'s lists beside the other two."""
_SPLIT_FILES = ("split.json", "train_test_split.json")
"""PGSR reads the first, and LiteGS the second."""


def read_own_lists(root: Path, views: Sequence[View]) -> tuple[Path, dict[str, list[str]]] | None:
    """Find a file that lists the dataset's splits, and give that file and the names in each split."""
    # The lists may lie beside a link, or beside the folder that it points to.
    spellings = Path(os.path.abspath(root)), root.resolve()  # noqa: PTH100
    for folder in [root, *(path.parent for path in spellings if path.name in _BESIDE_THE_LISTS)]:
        if (file := folder / SCANNETPP_LISTS).is_file():
            with reading(file, "ScanNet++'s lists of views"):
                document = read_json(file)
                return file, _with_posed_training_views({split: document[split] for split in ("train", "test")}, views)
        read = {
            file: _read_table(file) for file in sorted([*folder.glob("[!.]*.tsv"), *folder.glob("nerfw_split.csv")])
        }
        read |= {file: _read_split_file(file, views) for name in _SPLIT_FILES if (file := folder / name).is_file()}
        found = {file: _with_posed_training_views(lists, views) for file, lists in read.items() if lists}
        splits = [{split: {*map(view_name, names)} for split, names in lists.items()} for lists in found.values()]
        if any(each != splits[0] for each in splits):
            raise InputError(
                f"{' and '.join(map(str, found))} list different splits. Keep one, or pass --set own_split=off."
            )
        if found:
            return next(iter(found.items()))
    return None


def names_with_cameras(names: Iterable[str], views: Sequence[View]) -> list[str]:
    posed = {name for view in views for name in (view.listed_as, view.listed_as.rpartition("/")[2], view.name)}
    return [name for name in names if name in posed]


def _with_posed_training_views(lists: dict[str, list[str]], views: Sequence[View]) -> dict[str, list[str]]:
    """A training photo that COLMAP did not register is harmless. A test photo without a camera is an error later."""
    return {**lists, "train": names_with_cameras(lists.get("train", ()), views)}


def _read_split_file(file: Path, views: Sequence[View]) -> dict[str, list[str]]:
    """Read the lists "train" and "test". The result is empty for a file of another kind, which names no test view."""
    document = read_json(file)
    if not (isinstance(document, dict) and all(isinstance(document.get(key), list) for key in ("train", "test"))):
        return {}
    lists = {}
    for split in "train", "test":
        listed = {view_name(name) for name in document[split] if isinstance(name, str)}
        # Both trainers skip a listed photo that has no camera.
        lists[split] = [view.name for view in views if listed & {view.name, view.name.rpartition("/")[2]}]
    return lists if lists["test"] else {}


def _read_table(file: Path) -> dict[str, list[str]]:
    """Read NeRF-W's columns filename, id and split. The result is empty for a table of another kind."""
    from splatscore.formats.tables import read_table

    if not re.search(r"filename.*split|split.*filename", read_text(file), re.IGNORECASE):
        return {}
    columns = read_table(file, str.lower).columns
    lists: dict[str, list[str]] = {}
    for row, (name, split) in enumerate(zip(columns.get("filename", ()), columns.get("split", ()), strict=False)):
        if split.lower() not in SPLITS:
            raise InputError(f"{file}: {name} has the split {split!r}. Write train, val or test.")
        # A photo without an id is not in the COLMAP model.
        if "id" not in columns or columns["id"][row]:
            lists.setdefault(split.lower(), []).append(name)
    return lists


def read_keyframes(file: Path) -> list[int]:
    """Read frame numbers from MonoGS's plot/trj_final.json, a JSON list, or a text file with one on each line."""
    with reading(file, "a list of keyframes", "Give MonoGS's plot/trj_final.json, or one frame number on each line."):
        listed = read_json(file) if file.suffix.lower() == ".json" else read_text(file).split()
        return [int(number) for number in (listed["trj_id"] if isinstance(listed, dict) else listed)]
