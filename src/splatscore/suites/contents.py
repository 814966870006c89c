"""Hash the contents of files and folders. The hashes are stored, so a file is read again only after it changes."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import xxhash

from splatscore.compute.threads import spread
from splatscore.formats.files import hash_file, write_atomically
from splatscore.results.answer import plain

Stored = TypeVar("Stored")

_COARSEST_CLOCK_NS = 2_000_000_000
"""A file can change again within one tick of its file system's clock, and keep its times."""
_IGNORED = re.compile(r"\..*|__MACOSX.*|__pycache__|.*\.previous-\d+|.*\.(?:log|md)|.*events\.out\.tfevents.*")
"""Hidden files, caches, logs, notes, and the old models and renders that a suite has moved aside."""


def hash_value(value: Any) -> str:
    return _hash_json(plain(value))


def _hash_json(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def read_stored(path: Path, kind: type[Stored]) -> Stored | None:
    """Read what an earlier run stored. If the file is missing or damaged, return None, and the work is done again."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def stamp_of(status: os.stat_result) -> str:
    """Return a text that changes whenever the file is written or replaced."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def files_below(root: Path, excluded: Iterable[str] = ()) -> dict[str, os.stat_result]:
    """List the files by their path below `root`. If `root` is itself a file, its name is the empty string."""
    base, skipped, visited = os.path.normpath(root), set(excluded), set()

    def walk(folder: str) -> Iterator[os.DirEntry[str]]:
        # A link may lead back to a folder above it.
        if (real := os.path.realpath(folder)) in visited or not os.access(folder, os.R_OK):
            return
        visited.add(real)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            is_broken_link = entry.is_symlink() and not os.access(entry.path, os.F_OK)
            if entry.path not in skipped and not _IGNORED.fullmatch(entry.name) and not is_broken_link:
                yield from walk(entry.path) if entry.is_dir() else [entry] if entry.is_file() else []

    if not root.is_dir():
        return {"": root.stat()} if root.is_file() else {}
    return {entry.path[len(base) + 1 :]: entry.stat() for entry in walk(base)}


class Contents:
    """The hashes of files at one moment. Make a new one after any file may have changed."""

    def __init__(self, output: Path, products: Iterable[Path] = ()) -> None:
        """The suite's `output`, and the models and renders in `products`, do not count as part of a dataset."""
        self._store, self._output = output / "hashes", os.path.normpath(output)
        self._products = {os.path.normpath(path) for path in products}
        self._digests: dict[Path, str] = {}

    def digest(self, root: Path) -> str:
        """Return one hash of a file, or of the names and contents of a folder's files."""
        if root not in self._digests:
            self._digests[root] = _hash_json(self.files(root))
        return self._digests[root]

    def files(self, root: Path, suffixes: tuple[str, ...] = ("",)) -> dict[str, str]:
        """Return the hash of each file with one of the suffixes, named as in `files_below`."""
        base, now = os.path.normpath(root), time.time_ns()
        store = self._store / f"{_hash_json(base)}.json"
        known = read_stored(store, dict[str, tuple[str, str]]) or {}
        found = {name: s for name, s in files_below(root, self._excluded(base)).items() if name.endswith(suffixes)}
        stamps = {name: stamp_of(status) for name, status in found.items()}
        changed = [name for name, stamp in stamps.items() if name not in known or known[name][0] != stamp]
        fresh = dict(zip(changed, spread(lambda name: hash_file(root / name), changed), strict=True))
        hashes = {name: fresh.get(name) or known[name][1] for name in stamps}
        old_enough = {name for name, s in found.items() if now - max(s.st_mtime_ns, s.st_ctime_ns) > _COARSEST_CLOCK_NS}
        if old_enough & fresh.keys():
            write_atomically(store, json.dumps({name: (stamps[name], hashes[name]) for name in old_enough}))
        return hashes

    def covers(self, root: Path, path: Path) -> bool:
        """Return whether the digest of `root` includes `path`."""
        base, inner = os.path.normpath(root), os.path.normpath(path) + os.sep
        excluded = tuple(folder + os.sep for folder in self._excluded(base))
        return inner.startswith(base + os.sep) and not inner.startswith(excluded)

    def _excluded(self, base: str) -> list[str]:
        paths = [self._output, *(() if base in self._products else self._products)]
        return [path for path in paths if path.startswith(base + os.sep)]
