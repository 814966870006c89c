"""What each step of a cell was done from, so that a rerun does only what changed."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from splatscore.formats.files import json_text, write_atomically
from splatscore.jobs.suites.contents import Contents, hash_value, recall
from splatscore.jobs.suites.plan import Setting
from splatscore.model.result import plain


@dataclass(frozen=True, kw_only=True)
class Record:
    key: str
    """Of everything that the step was told."""
    finished: bool = True
    files: dict[str, str] = field(default_factory=dict)
    """Content hashes of what it read and wrote."""
    costs: dict[str, float] = field(default_factory=dict)


class Step:
    """Paths are noted relative to the suite's folder, which can then move without any work being lost."""

    def __init__(self, name: str, kept_in: Path, setting: Setting, told: Any) -> None:
        self.folder, self.file = setting.folder, kept_in / f"{name}.record.json"
        prefix = json.dumps(f"{self.folder}{os.sep}")[1:-1]
        self.key = hash_value(json.dumps(plain(told), sort_keys=True).replace(prefix, ""))
        self.last = recall(self.file, Record)

    @property
    def costs(self) -> dict[str, float]:
        return self.last.costs if self.last else {}

    def is_current(self, contents: Contents) -> bool:
        last = self.last
        if not (last and last.finished and last.key == self.key):
            return False
        return all(contents.digest(self.folder / name) == digest for name, digest in last.files.items())

    def digests(self, contents: Contents, paths: Iterable[Path]) -> dict[str, str]:
        return {self.name_of(path): contents.digest(path) for path in paths}

    def name_of(self, path: Path) -> str:
        return str(path.relative_to(self.folder) if path.is_relative_to(self.folder) else path)

    def note(self, files: dict[str, str], costs: dict[str, float] | None = None, *, finished: bool = True) -> None:
        self.last = Record(key=self.key, finished=finished, files=files, costs=costs or {})
        write_atomically(self.file, json_text(plain(self.last)))
