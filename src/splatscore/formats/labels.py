"""Read label maps and colour maps, and the table that names their parts."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from splatscore.formats.files import PathLike, read_json, read_toml, reading
from splatscore.formats.maps import StoredMap, grey_plane
from splatscore.formats.tables import read_table
from splatscore.model.arrays import Floats
from splatscore.model.errors import InputError

_CODES = 1 << 24
"""Ids and packed colours stay below this, so float32 carries them through a resize unchanged."""
_HEX_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
_EXAMPLE = 'Give each name an id, a list of ids, or a colour: {"wheel": 3, "door": [4, 5]} or {"glass": "#00ff00"}.'


@dataclass(frozen=True)
class LabelTable:
    parts: dict[str, list[int]]
    """Each part's ids, or its colours as 0xRRGGBB."""
    by_colour: bool

    def as_written(self) -> dict[str, list[Any]]:
        """Return the table in a form that `read_label_table` accepts."""
        return {
            name: [f"#{code:06x}" if self.by_colour else str(code) for code in codes]
            for name, codes in self.parts.items()
        }


def read_label_table(table: PathLike | Mapping[Any, Any]) -> LabelTable:
    """Read a mapping, or a JSON, TOML or CSV file. It may map names to labels or labels to names."""
    source = os.fspath(table) if isinstance(table, str | os.PathLike) else "label_names"
    parts: dict[str, list[int]] = {}
    kinds: dict[bool, str] = {}
    spellings: dict[str, str] = {}
    for key, value in _read_entries(Path(source)) if isinstance(table, str | os.PathLike) else _entries(table, source):
        name, labels = (value, key) if isinstance(value, str) and not _parse(value) else (key, value)
        if not (codes := _parse(labels)):
            raise InputError(f"{source}: the entry {key!r}, {value!r} has no label in it. {_EXAMPLE}")
        if not (name := unicodedata.normalize("NFC", str(name).strip())):
            raise InputError(f"{source}: the label {labels!r} has no name. {_EXAMPLE}")
        if (other := spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)) != name:
            raise InputError(f"{source}: {other!r} and {name!r} look like one part. Spell them alike, or rename one.")
        parts.setdefault(name, []).extend(code for code, _ in codes)
        kinds |= {is_colour: name for _, is_colour in codes}
    if not parts:
        raise InputError(f"{source}: it names no part. {_EXAMPLE}")
    if len(kinds) > 1:
        raise InputError(
            f"{source}: {kinds[True]!r} has a colour and {kinds[False]!r} an id, but a map holds one or the other. "
            'Three numbers in a list are a colour: write three ids as ["1", "2", "3"].'
        )
    return LabelTable(parts, by_colour=True in kinds)


def _entries(document: Any, source: object) -> Iterable[tuple[Any, Any]]:
    if not isinstance(document, Mapping):
        raise InputError(f"{source}: this is not a table of names. {_EXAMPLE}")
    return document.items()


def _read_entries(path: Path) -> Iterable[tuple[Any, Any]]:
    if path.suffix.lower() in {".json", ".toml"}:
        return _entries(read_json(path) if path.suffix.lower() == ".json" else read_toml(path), path)
    columns = read_table(path, lambda heading: heading.lower().replace("color", "colour")).columns
    choices = [names for names in (["id"], ["colour"], ["r", "g", "b"]) if columns.keys() >= {*names}]
    if "name" not in columns or len(choices) != 1:
        raise InputError(f"{path}: its header needs a column 'name', and just one of 'id', 'colour' or 'r,g,b'.")
    labels = zip(*(columns[name] for name in choices[0]), strict=True)
    return [(name, [",".join(cells)]) for name, cells in zip(columns["name"], labels, strict=True)]


def _parse(value: Any) -> list[tuple[int, bool]]:
    """Return (code, whether it is a colour) for each label in the value, or nothing if any part is not a label."""
    if isinstance(value, str):
        text = value.strip()
        if _HEX_COLOUR.fullmatch(text):
            return [(int(text[1:], 16), True)]
        numbers = [re.fullmatch(r"\s*([0-9]{1,8})(?:\.0*)?\s*", part) for part in text.strip("()[]").split(",")]
        whole = [int(number[1]) for number in numbers if number]
        # "1,001" could be one id or two, so one text may hold only one number or the three of a colour.
        return _parse(whole) if all(numbers) and len(whole) in (1, 3) else []
    if isinstance(value, list | tuple | np.ndarray):
        if len(value) == 3 and all(_is_whole(part) and part < 256 for part in value):
            return [(int(value[0]) << 16 | int(value[1]) << 8 | int(value[2]), True)]
        parsed = [_parse(part) for part in value]
        return [label for labels in parsed for label in labels] if all(parsed) else []
    return [(int(value), False)] if _is_whole(value) else []


def _is_whole(value: Any) -> bool:
    is_number = isinstance(value, int | float | np.integer) and not isinstance(value, bool)
    return is_number and 0 <= value < _CODES and value == int(value)


def read_labels(stored: StoredMap, table: LabelTable) -> Floats:
    """Read the (H, W) code of each pixel. The codes are those of `table.parts`."""
    suffix = stored.path.suffix.lower() if stored.path else ""
    if suffix in {".jpg", ".jpeg"}:
        raise InputError(f"{stored}: JPEG changes values, so its labels cannot be trusted. Export the maps as PNG.")
    samples = stored.read()
    if table.by_colour:
        if samples.shape[2] < 3 or samples.dtype not in (np.uint8, np.uint16):
            raise InputError(
                f"{stored}: the table gives colours, and this is not an 8-bit or 16-bit colour image. "
                'Name ids instead; three numbers in a list are a colour, so write three ids as ["1", "2", "3"].'
            )
        levels = samples if samples.dtype == np.uint8 else np.rint(samples / 257)
        return np.asarray(
            levels[..., 0] * np.float32(65536) + levels[..., 1] * np.float32(256) + levels[..., 2], np.float32
        )
    if stored.path and suffix == ".png" and samples.shape[2] >= 3:
        with reading(stored.path, "a label map"), PIL.Image.open(stored.path) as image:
            # In a palette PNG the ids are the indices, and the colours are only for display.
            if image.mode == "P":
                return np.asarray(image, np.float32)
    if (plane := grey_plane(samples)) is None:
        raise InputError(f'{stored}: the table gives ids, and this map is in colour. Name colours, such as "#00ff00".')
    return plane.astype(np.float32)
