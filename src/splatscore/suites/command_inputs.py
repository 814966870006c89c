"""Find the files that a train or render command reads, from its words, and tell whether they have changed."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.suites.cell import Cell, SharedSettings
from splatscore.suites.contents import Contents, files_below, hash_value
from splatscore.suites.patterns import matches

_DATASET_FILES = ("sparse", "images", "transforms.json", "transforms_train.json")
_CODE = (".py", ".sh", ".bash")
_ALL_FILES, _IMAGES, _FOLDERS = "*", "*.images", "*.folders"
"""The last part of a name that stands for a list: of a folder's files, of its images, or of its folders of images."""


class CommandInputs:
    """The hashes of a command's inputs at one moment, by their paths as records name them.

    Lists of files are hashed too, so that adding or removing a file counts as a change.
    """

    def __init__(self, stage: str, cell: Cell, shared: SharedSettings) -> None:
        self._folder = shared.folder
        self._contents = Contents(shared.output, cell.neighbours)
        paths = _named_paths(stage, cell, shared)
        datasets = [path for path in paths if path != shared.folder and _is_dataset(path, cell)]
        self.named = {path: self._hash_named(path) for path in paths if path not in datasets}
        self.hashes = {name: digest for hashes in self.named.values() for name, digest in hashes.items()}
        for dataset in [*datasets, *([cell.truth] if stage == "train" and cell.truth else [])]:
            files = self._hash_files(dataset)
            self.hashes |= files | _image_lists(files) | self._folder_lists(dataset, files)

    def match(self, recorded: Mapping[str, str]) -> bool:
        """Return whether the inputs are the recorded ones.

        Trainers add caches to datasets, and people clear them. So a missing file or folder counts only through the
        list of a folder that is still there.
        """
        return all(self.hashes.get(name, digest) == digest for name, digest in recorded.items())

    def not_written(self, after: "CommandInputs") -> dict[str, str]:
        """Return the hashes to record, without the files that the command itself writes.

        Code keeps its first hash, since an edit during a long training must count. In a folder that the command wrote
        to, such as one for logs, only code counts: other cells write there too.
        """
        written = {
            name for path, hashes in self.named.items() if after.named.get(path) != hashes for name in hashes
        } | {name for name, digest in self.hashes.items() if after.hashes.get(name) != digest}
        return {name: digest for name, digest in self.hashes.items() if name not in written or name.endswith(_CODE)}

    def completed(self, recorded: Mapping[str, str]) -> dict[str, str]:
        """Add what version 0.1.0 did not record: the lists of images, the program, and the files in named folders."""
        added = {
            name: digest
            for path, hashes in self.named.items()
            if os.access(path, os.X_OK)
            for name, digest in hashes.items()
            if not name.endswith(_ALL_FILES)
        }
        return added | _image_lists(recorded) | dict(recorded)

    def _hash_named(self, path: Path) -> dict[str, str]:
        if path == self._folder:
            # The suite's own folder holds results and datasets too.
            return self._hash_files(path, _CODE)
        files = self._hash_files(path)
        return files | {self._name_of(path / _ALL_FILES): hash_value(sorted(files))} if path.is_dir() else files

    def _folder_lists(self, dataset: Path, files: Iterable[str]) -> dict[str, str]:
        """Hash the folders inside each folder of images, so that adding `images/camera2` counts as a change."""
        inside: dict[str, set[str]] = {}
        for folder in {os.path.dirname(name) for name in files if _is_image(name)}:  # noqa: PTH120
            if dataset in (path := self._folder / folder).parents:
                inside.setdefault(path.relative_to(dataset).parts[0], set()).add(folder)
        return {self._name_of(dataset / top / _FOLDERS): hash_value(sorted(own)) for top, own in inside.items()}

    def _name_of(self, path: Path) -> str:
        return str(path).removeprefix(f"{self._folder}{os.sep}")

    def _hash_files(self, root: Path, suffixes: tuple[str, ...] = ("",)) -> dict[str, str]:
        files = self._contents.files(root, suffixes)
        return {self._name_of(root / name): digest for name, digest in files.items()}


def _is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def _image_lists(files: Iterable[str]) -> dict[str, str]:
    by_folder: dict[str, list[str]] = {}
    for file in filter(_is_image, files):
        folder, name = os.path.split(file)
        by_folder.setdefault(folder, []).append(name)
    return {f"{folder}{os.sep}{_IMAGES}": hash_value(sorted(names)) for folder, names in by_folder.items()}


def _named_paths(stage: str, cell: Cell, shared: SharedSettings) -> list[Path]:
    program, *arguments = cell.commands[stage]
    texts = [text for argument in arguments for text in _possible_paths(argument)]
    if arguments[:1] == ["-m"] and arguments[1:]:
        texts.append(arguments[1].replace(".", "/") + ".py")
    paths = [Path(os.path.normpath(shared.folder / text)) for text in texts if text]
    paths += [file for path in paths if "*" in path.name and path.suffix for file in matches(path)]
    # Unlike pathlib's, this test does not raise on an argument that is too long for a path.
    existing = (path for path in dict.fromkeys(paths) if os.path.exists(path))  # noqa: PTH110
    return [*_program_file(program, shared.folder), *(path for path in existing if _is_input(path, cell, shared))]


def _possible_paths(argument: str) -> Iterator[str]:
    """Yield an argument, what follows each "=" or "@" in it, and the words of a list or of a line for `sh -c`."""
    words = [*re.findall(r"""[^\s,;"']+""", argument), *re.findall(r"""[^\s,;:"'&|<>()[\]]+""", argument)]
    for word in dict.fromkeys([argument, *words]):
        yield from (word, word.removeprefix("@"))
        yield from (word[match.end() :] for match in re.finditer("=", word))


def _program_file(program: str, folder: Path) -> list[Path]:
    """Return the program if it is the user's own. Upgrading Python or an installed tool is no reason to train again."""
    is_bare = Path(program).name == program
    found = shutil.which(program if is_bare else folder / program)
    if not found or re.fullmatch(r"(?:python[\d.]*|(?:ba|z)?sh|env)(?:\.exe)?", Path(found).name):
        return []
    path = Path(os.path.normpath(found))
    is_own_script = path.suffix in _CODE and not shutil.which("python3", path=path.parent)
    return [path] if not is_bare or path.is_relative_to(folder) or is_own_script else []


def _is_dataset(path: Path, cell: Cell) -> bool:
    """Return whether a named folder holds training images. Trainers write caches into it, but it is still an input."""
    if not path.is_dir():
        return False
    is_of_scene = path.name == cell.scene and not cell.model.is_relative_to(path)
    return (is_of_scene and any(map(_is_image, files_below(path)))) or any(
        (path / name).exists() for name in _DATASET_FILES
    )


def _is_input(path: Path, cell: Cell, shared: SharedSettings) -> bool:
    """Leave out what the cell writes, and folders such as `runs` or `data` that hold the files of other cells too."""
    written = [Path(os.path.normpath(own)) for own in (cell.model, cell.prediction, shared.output)]
    if any(path.is_relative_to(own) for own in written):
        return False
    if path == shared.folder or not path.is_dir():
        return True
    truth = [Path(os.path.normpath(cell.truth))] if cell.truth else []
    if any(path.is_relative_to(own) for own in truth):
        return False
    is_shared = os.path.ismount(path) or path == Path(tempfile.gettempdir())
    holds_more = is_shared or any(inner.is_relative_to(path) for inner in [*written, *truth, shared.folder])
    return not holds_more or (_is_dataset(path, cell) and not shared.folder.is_relative_to(path))
