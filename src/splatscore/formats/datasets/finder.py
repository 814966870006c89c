"""Find the files that a dataset lists, even after it has moved to another machine or operating system."""

import functools
import os
import posixpath
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from splatscore.formats.folders import list_files, view_name
from splatscore.formats.images import IMAGE_SUFFIXES

_ABSOLUTE = re.compile(r"([A-Za-z]:)?/")


def portable(listed: str) -> str:
    """Spell a listed path with forward slashes and no leading `./`."""
    return posixpath.normpath(listed.replace("\\", "/"))


def is_absolute(listed: str) -> bool:
    return bool(_ABSOLUTE.match(listed))


def split_common_folder(listed: Sequence[str]) -> tuple[str, list[str]]:
    """Give the deepest folder that holds all these portable paths, and each path below it."""
    folder, slash, _ = os.path.commonprefix(list(listed)).rpartition("/")  # noqa: RUF071
    return folder or slash, [path[len(folder + slash) :] for path in listed]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class _Listing:
    """One folder's entries. Listing it once is far quicker than asking for each file, above all over a network."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.names = set(os.listdir(folder))  # noqa: PTH208
        except (OSError, ValueError):
            self.names = set()

    @functools.cached_property
    def _loose(self) -> dict[tuple[str, str], list[str]]:
        index: dict[tuple[str, str], list[str]] = {}
        for name in sorted(self.names):
            index.setdefault(("name", _folded(name)), []).append(name)
            if name.lower().endswith(IMAGE_SUFFIXES):
                index.setdefault(("stem", _folded(view_name(name))), []).append(name)
        return index

    def named(self, name: str) -> list[str]:
        """Find the entry of that name, or else those that differ from it in case or in how accents are stored."""
        return [name] if name in self.names else self._loose.get(("name", _folded(name)), [])

    def pictures(self, name: str) -> list[str]:
        """Find the image of that name, or else those that differ in extension. Blender leaves out its `.png`."""
        exact = self.named(name if name.lower().endswith(IMAGE_SUFFIXES) else f"{name}.png")
        return exact or self._loose.get(("stem", _folded(view_name(name))), [])


class Finder:
    """Looks up paths below a dataset's root. `is_undistorted` says that the camera file is named so."""

    def __init__(self, root: Path, *, is_undistorted: bool = False) -> None:
        self.root, self.is_undistorted = root, is_undistorted
        self._listing = functools.cache(self._list)

    def _list(self, folder: str) -> _Listing:
        path = self.root / folder
        if is_absolute(folder) and not path.is_dir():
            # The dataset was made elsewhere, so some tail of the old path lies below the root.
            parts = folder.split("/")
            tails = (self._listing("/".join(parts[start:])) for start in range(1, len(parts) + 1))
            return next((tail for tail in tails if tail.names), _Listing(path))
        parent, _, name = folder.rpartition("/")
        if name and not path.is_dir() and len(names := self._listing(parent).named(name)) == 1:
            path = self._listing(parent).folder / names[0]
        return _Listing(path)

    def folder(self, listed: str) -> Path | None:
        """Find a folder. The result is None if it is absent or empty."""
        listing = self._listing(listed)
        return listing.folder if listing.names else None

    def file(self, listed: str) -> Path:
        """Give the path of a file, or the path that it should have if it is absent."""
        folder, _, name = listed.rpartition("/")
        listing = self._listing(folder)
        return listing.folder / (listing.named(name) or [name])[0]

    def pictures(self, folder: str, listed: str) -> list[Path]:
        """Find every file that could be the listed image."""
        parent, _, name = posixpath.join(folder, listed).rpartition("/")
        listing = self._listing(parent)
        return [listing.folder / found for found in listing.pictures(name)]

    def all_pictures(self, folder: str) -> list[str]:
        """List the images below a folder, in the order in which trainers count them."""
        path = self.folder(folder)
        return sorted(file.relative_to(path).as_posix() for file in list_files(path)) if path else []

    def counterparts(self, folder: str, listed: Sequence[str], originals: str) -> list[list[Path]]:
        """Find the copy of each listed image in a folder other than `originals`.

        LLFF's small copies and DTU's masks are renamed, so if no name agrees they are matched by sorted position.
        """
        found = [self.pictures(folder, name) for name in listed]
        if any(found) or folder == originals or not (path := self.folder(folder)):
            return found
        # The originals may include photos that have no pose.
        order, copies = self.all_pictures(originals) or sorted(listed), self.all_pictures(folder)
        if len(order) != len(copies):
            return found
        paired = {_folded(view_name(name)): [path / copy] for name, copy in zip(order, copies, strict=True)}
        return [paired.get(_folded(view_name(name)), []) for name in listed]
