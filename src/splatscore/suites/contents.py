"""Hashes of files' content, remembered so that a file is read again only once it has been touched."""

import json
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import xxhash

from splatscore.compute.threads import spread
from splatscore.formats.files import hash_file, write_atomically
from splatscore.formats.folders import list_files
from splatscore.results.answer import plain

Stored = TypeVar("Stored")

_COARSEST_CLOCK_NS = 2_000_000_000
"""A file can change again within one tick of its file system's clock and keep its times."""


def hash_value(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(plain(value), sort_keys=True).encode())


def recall(path: Path, kind: type[Stored]) -> Stored | None:
    """What an earlier run noted. A note that is absent or damaged only means that the work is done again."""
    try:
        return msgspec.convert(json.loads(path.read_bytes()), kind)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


class Contents:
    def __init__(self, output: Path, products: Iterable[Path]) -> None:
        """The suite's own `output`, and the `products` of its methods, are no part of a dataset that they lie in."""
        self.memory, self.output = output / "hashes", os.path.normpath(output)
        self.products = {os.path.normpath(path) for path in products}
        self.digests: dict[Path, str] = {}

    def digest(self, root: Path) -> str:
        """One hash of a file, or of a folder's names and content, as this object first saw it."""
        if root not in self.digests:
            self.digests[root] = hash_value(self.files(root))
        return self.digests[root]

    def files(self, root: Path) -> dict[str, str]:
        """The hash of each file, by its path below `root`. A file by itself has the empty path."""
        base, now = os.path.normpath(root), time.time_ns()
        note = self.memory / f"{hash_value(base)}.json"
        known = recall(note, dict[str, tuple[str, str]]) or {}
        stamps, settled = {}, set()
        for path in self._below(base) if root.is_dir() else [base]:
            if os.path.isfile(path):  # noqa: PTH113
                name, status = path[len(base) + 1 :], os.stat(path)  # noqa: PTH116
                stamps[name] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
                if now - max(status.st_mtime_ns, status.st_ctime_ns) > _COARSEST_CLOCK_NS:
                    settled.add(name)
        touched = [name for name, stamp in stamps.items() if name not in known or known[name][0] != stamp]
        fresh = dict(zip(touched, spread(lambda name: hash_file(root / name), touched), strict=True))
        hashes = {name: fresh.get(name) or known[name][1] for name in stamps}
        if settled & fresh.keys():
            write_atomically(note, json.dumps({name: (stamps[name], hashes[name]) for name in settled}))
        return hashes

    def covers(self, root: Path, path: Path) -> bool:
        """Whether the digest of `root` takes in `path`."""
        base, inner = os.path.normpath(root), os.path.normpath(path) + os.sep
        return inner.startswith(base + os.sep) and not inner.startswith(self._apart(base))

    def _below(self, base: str) -> list[str]:
        apart, paths = self._apart(base), map(str, list_files(Path(base), [""]))
        return [path for path in paths if not (path + os.sep).startswith(apart) and not _is_commentary(path)]

    def _apart(self, base: str) -> tuple[str, ...]:
        paths = [self.output, *(() if base in self.products else self.products)]
        return tuple(path + os.sep for path in paths if path.startswith(base + os.sep))


def _is_commentary(path: str) -> bool:
    return path.endswith((".log", ".md")) or "events.out.tfevents" in os.path.basename(path)  # noqa: PTH119
