"""Keeping outputs from replacing an input, or any file that belongs to a dataset or a run."""

import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import Path

import platformdirs
import xxhash

from splatscore.formats.datasets.layouts import SPLITS, is_dataset
from splatscore.formats.files import PathLike, check_writable, hash_file, reading, write_atomically
from splatscore.formats.runs.detect import is_run
from splatscore.model.errors import InputError

_CAMERA_FILES = ("transforms.json", *(f"transforms_{split}.json" for split in SPLITS))
_OTHER_GROUND_TRUTH = ("traj.txt", "groundtruth.txt", "ObsMask", "Points/stl")
"""These mark a folder of true poses or surfaces, which need not hold a dataset of images."""
_DOCUMENT_SUFFIXES = {".md", ".markdown", ".tex", ".html", ".htm", ".pdf"}
_DATASET_DOCUMENTS = ("readme", "license", "licence")


class Protection:
    """Decides which files a command may replace.

    A file is protected if it is an input, or lies in an input's folder, in a dataset or in a run. The last two are
    found from the file itself, so it does not matter how the user named the input. What splatscore wrote earlier may
    be replaced, unless it is an input.
    """

    def __init__(self, inputs: Iterable[object] = ()) -> None:
        """Inputs that are not paths, such as arrays, are ignored."""
        paths = (Path(given) for given in inputs if isinstance(given, str | os.PathLike))
        self._inputs = {path.resolve() for path in paths if os.path.exists(path)}  # noqa: PTH110
        self._owners: dict[Path, Path | None] = {}

    def check(self, output: PathLike) -> None:
        """Refuse an output that cannot be written, or that would replace a protected file."""
        check_writable(output)
        target = Path(output)
        if target.name in _CAMERA_FILES and not target.exists() and _holds_data(target.absolute().parent):
            raise InputError(f"{output}: a file of this name would be read as the dataset's cameras. Choose another.")
        if not (target.is_file() and target.stat().st_size):
            return
        if any(target.samefile(given) for given in self._inputs):
            raise InputError(f"{output}: this is one of the inputs, which are never overwritten. Choose another name.")
        if (owner := self._owner_of(target)) and not self._is_earlier_output(target, owner):
            raise InputError(
                f"{output}: this file belongs to {owner}. Inputs, datasets and runs are never overwritten. "
                "Choose another name."
            )

    def write(self, output: PathLike, content: bytes | str) -> None:
        self.check(output)
        write_atomically(output, content)
        self.remember(output)

    def remember(self, output: PathLike) -> None:
        """Record that splatscore wrote this file, so that a rerun may replace it even in a protected folder."""
        target = Path(output)
        if target.is_file() and self._owner_of(target):
            # Without the record, a rerun asks for another name. That is no reason to fail now.
            with contextlib.suppress(OSError):
                _record_file().parent.mkdir(parents=True, exist_ok=True)
                with _record_file().open("a") as record:
                    record.write(_record_key(target) + "\n")
            vars(self).pop("_recorded", None)

    def _owner_of(self, target: Path) -> Path | None:
        """The input folder, dataset or run that holds the file.

        Either path may pass through a link: from a run to its dataset, or from a dataset's image to another disk.
        """
        folders = (*Path(os.path.normpath(target.absolute())).parents, *target.resolve().parents)
        for folder in folders:
            if folder not in self._owners:
                self._owners[folder] = folder if folder.resolve() in self._inputs or _holds_data(folder) else None
            if self._owners[folder]:
                return folder
        return None

    def _is_earlier_output(self, file: Path, owner: Path) -> bool:
        with reading(file, "a file"), file.open("rb") as opened:
            start = opened.read(1 << 16)
        is_document = file.suffix.lower() in _DOCUMENT_SUFFIXES and not file.name.lower().startswith(_DATASET_DOCUMENTS)
        # A folder of results may hold a paper's tables. In a dataset or a run, a document must show that it is ours.
        if is_document and (not _holds_data(owner) or b'name="generator" content="splatscore' in start):
            return True
        is_result_table = start.startswith(b"view,") and b",signature" in start.partition(b"\n")[0]
        return is_result_table or b'"format": "splatscore-' in start or _record_key(file) in self._recorded

    @functools.cached_property
    def _recorded(self) -> set[str]:
        return set(_record_file().read_text().split()) if _record_file().is_file() else set()


def _holds_data(folder: Path) -> bool:
    with contextlib.suppress(OSError, InputError):
        return is_dataset(folder) or any((folder / name).exists() for name in _OTHER_GROUND_TRUTH) or is_run(folder)
    return False


def _record_file() -> Path:
    return platformdirs.user_cache_path("splatscore") / "outputs.txt"


def _record_key(file: Path) -> str:
    """The place counts as well as the content, since a render that is copied into a dataset belongs to it."""
    return xxhash.xxh3_64_hexdigest(os.fsencode(file.resolve()) + hash_file(file).encode())
