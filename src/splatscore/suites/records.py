"""What each step of a cell was done from, so that a rerun does only what changed."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from splatscore.formats.files import json_text, write_atomically
from splatscore.results.answer import plain
from splatscore.suites.cell import Setting
from splatscore.suites.contents import Contents, hash_value, recall


@dataclass(frozen=True, kw_only=True)
class Record:
    key: str
    """Of everything that the step was told."""
    product: str
    finished: bool = True
    files: dict[str, str] = field(default_factory=dict)
    """Content hashes of what it read and wrote."""
    costs: dict[str, float] = field(default_factory=dict)


class Step:
    """Paths are noted relative to the suite's folder, which can then move without any work being lost."""

    def __init__(self, name: str, kept_in: Path, setting: Setting, told: Any, product: Path) -> None:
        self.folder, self.file = setting.folder, kept_in / f"{name}.record.json"
        prefix = json.dumps(f"{self.folder}{os.sep}")[1:-1]
        self.key = hash_value(json.dumps(plain(told), sort_keys=True).replace(prefix, ""))
        self.product, last = product, recall(self.file, Record)
        self.last = last if last and last.product == self.name_of(product) else None

    @property
    def costs(self) -> dict[str, float]:
        return self.last.costs if self.last else {}

    @property
    def is_done(self) -> bool:
        return bool(self.last and self.last.finished and self.last.key == self.key)

    def is_current(self, contents: Contents) -> bool:
        files = self.last.files if self.last else {}
        return self.is_done and all(contents.digest(self.folder / name) == digest for name, digest in files.items())

    def digests(self, contents: Contents, paths: Iterable[Path]) -> dict[str, str]:
        return {self.name_of(path): contents.digest(path) for path in paths}

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def note(self, files: dict[str, str], costs: dict[str, float] | None = None, *, finished: bool = True) -> None:
        product = self.name_of(self.product)
        self.last = Record(key=self.key, product=product, finished=finished, files=files, costs=costs or {})
        write_atomically(self.file, json_text(plain(self.last)))
