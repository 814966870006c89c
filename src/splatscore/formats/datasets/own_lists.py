"""The lists of test views that come with a COLMAP dataset, and the keyframes of a SLAM run."""

import csv
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

from splatscore.formats.files import read_json, read_text, reading
from splatscore.model.dataset import View
from splatscore.model.errors import InputError


def read_own_lists(root: Path, views: Sequence[View]) -> tuple[Path, dict[str, list[str]]] | None:
    """Find Phototourism's table or ScanNet++'s lists, and give the file and the names in each split."""
    # Phototourism's table lies beside the folder `dense`, and ScanNet++'s lists beside `colmap`.
    folders = [root, root.parent] if root.name in {"dense", "colmap"} else [root]
    for folder in folders:
        if (file := folder / "train_test_lists.json").is_file():
            with reading(file, "ScanNet++'s lists of views"):
                document = read_json(file)
                return file, _with_posed_training_views({split: document[split] for split in ("train", "test")}, views)
        files = sorted([*folder.glob("[!.]*.tsv"), *folder.glob("nerfw_split.csv")])
        tables = {file: lists for file in files if (lists := _read_table(file))}
        if any(lists != next(iter(tables.values())) for lists in tables.values()):
            raise InputError(
                f"{' and '.join(map(str, tables))} list different splits. Keep one, or pass --set own_split=off."
            )
        for file, lists in tables.items():
            return file, _with_posed_training_views(lists, views)
    return None


def _with_posed_training_views(lists: dict[str, list[str]], views: Sequence[View]) -> dict[str, list[str]]:
    """A training photo that COLMAP did not register is harmless. A test photo without a camera is an error later."""
    posed = {name for view in views for name in (view.listed_as, view.listed_as.rpartition("/")[2], view.name)}
    return {**lists, "train": [name for name in lists.get("train", ()) if name in posed]}


def _read_table(file: Path) -> dict[str, list[str]]:
    """Read NeRF-W's columns filename, id and split. The result is empty for a table of another kind."""
    with reading(file, "a table of views", "Save it as UTF-8, with tabs between the columns."):
        lines = read_text(file).splitlines()
        # A title or notes may stand above the header.
        lines = list(dropwhile(lambda line: not ("filename" in line.lower() and "split" in line.lower()), lines))
        delimiter = next((mark for mark in "\t;," if lines and mark in lines[0]), "\t")
        header, *rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)] or [[]]
    columns = [name.lower() for name in header]
    if not {"filename", "split"} <= {*columns}:
        return {}
    if not any(map(any, rows)):
        raise InputError(f"{file}: it lists no photos. Copy it again, or remove it.")
    lists: dict[str, list[str]] = {}
    for row in (dict(zip(columns, row, strict=False)) for row in rows if any(row)):
        if (split := row.get("split", "").lower()) not in {"train", "val", "test"}:
            raise InputError(f"{file}: {row.get('filename')} has the split {split!r}. Write train, val or test.")
        # A photo without an id is not in the COLMAP model.
        if row.get("id", "unknown"):
            lists.setdefault(split, []).append(row["filename"])
    return lists


def read_keyframes(file: Path) -> list[int]:
    """Read frame numbers from MonoGS's plot/trj_final.json, a JSON list, or a text file with one on each line."""
    with reading(file, "a list of keyframes", "Give MonoGS's plot/trj_final.json, or one frame number on each line."):
        listed = read_json(file) if file.suffix.lower() == ".json" else read_text(file).split()
        return [int(number) for number in (listed["trj_id"] if isinstance(listed, dict) else listed)]
