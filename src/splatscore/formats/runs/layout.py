"""What the trainers' folders have in common: numbered files, side-by-side canvases and paths that have moved."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from splatscore.formats.folders import dataset_of
from splatscore.formats.images import read_image
from splatscore.model.arrays import Image
from splatscore.model.dataset import Dataset, Picture
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.results.result import RESULT_FORMAT


def numbered(paths: Iterable[Path], pattern: str) -> dict[int, Path]:
    """The paths whose names match, by the number in the pattern's first group, in rising order."""
    matches = [(re.fullmatch(pattern, path.name), path) for path in paths]
    return dict(sorted((int(match[1]), path) for match, path in matches if match))


def pick_iteration(folder: Path, asked: int | None, available: Collection[int]) -> int | None:
    """The iteration asked for, or else the last. Trainers that count from zero save 7000 as 6999."""
    if asked is None or asked == -1:
        return max(available, default=None)
    for iteration in asked, asked - 1:
        if iteration in available:
            return iteration
    listed = ", ".join(map(str, sorted(available))) or "none"
    raise InputError(f"{folder}: there is no checkpoint or render of iteration {asked}. It has: {listed}.")


def position_name(index: int) -> str:
    """What a render is called that is known only by its place among the held-out views."""
    return f"{index:05d}"


def split_canvases(canvases: Mapping[int, Path]) -> tuple[dict[str, Picture], Dataset] | tuple[None, None]:
    """The renders and the truth in pictures that hold truth on the left and render on the right."""
    if not canvases:
        return None, None
    truth, renders = (
        {position_name(index): Picture(partial(_read_half, path, side), path) for index, path in canvases.items()}
        for side in (0, 1)
    )
    return renders, dataset_of(truth, next(iter(canvases.values())).parent, prepared=True, split="test")


def _read_half(path: Path, side: int) -> Image:
    canvas = read_image(path)
    if canvas.shape[1] % 2:
        raise InputError(
            f"{path}: {canvas.shape[1]} columns cannot be a truth and a render side by side. "
            "Use the trainer's own file."
        )
    return np.ascontiguousarray(np.split(canvas, 2, axis=1)[side])


def locate(recorded: object, run: Path) -> Path | None:
    """A path from a configuration. A relative one started wherever the trainer was run, most often above the run."""
    if not recorded:
        return None
    path = Path(str(recorded).replace("\\", "/"))
    if path.is_absolute() or PureWindowsPath(path).drive:
        return path
    starts = [*run.resolve().parents, Path()]
    return next((start / path for start in starts if is_there(start / path)), path)


def is_there(path: Path) -> bool:
    """A run's paths are often another user's, in folders that we may not even look into."""
    return os.access(path, os.R_OK)


def mentions(path: Path, text: bytes) -> bool:
    """For telling a trainer's configuration from any other file of that name, which need not even parse."""
    return is_there(path) and path.is_file() and text in path.read_bytes()


def read_if_sound(read: Callable[[Path], dict[str, Any]], path: Path, findings: list[Finding]) -> dict[str, Any]:
    """Recorded scores are only shown, so a file that a killed job left half written adds a finding and no error."""
    try:
        # A result that eval saved under such a name is not the trainer's.
        return read(path) if path.is_file() and not mentions(path, RESULT_FORMAT.encode()) else {}
    except InputError as error:
        findings.append(Finding("recorded-unread", "warning", f"The run's own scores are not shown. {error}"))
        return {}


def numbers_in(record: Mapping[str, Any]) -> dict[str, float]:
    """A trainer's scores under our names: `PSNR` is `psnr`, and `cc_psnr` is `cc/psnr`."""
    return {
        name.lower().replace("cc_", "cc/"): float(value)
        for name, value in record.items()
        if isinstance(value, int | float) and not isinstance(value, bool)
    }
