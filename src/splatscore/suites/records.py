"""Record the inputs of each step, so that a rerun repeats only the steps whose inputs changed."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from splatscore.formats.files import json_text, write_atomically
from splatscore.results.answer import plain
from splatscore.suites.contents import Contents, hash_value, read_stored


@dataclass(frozen=True, kw_only=True)
class Record:
    key: str
    """The hash of the step's command or settings."""
    product: str
    finished: bool = True
    skipped: bool = False
    """Whether there was nothing to do, as when saved renders are scored and so no model is rendered."""
    files: dict[str, str] = field(default_factory=dict)
    """The hashes of what the step read and wrote."""
    costs: dict[str, int | float] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """The `CommandInputs` of a render command."""
    images: list[str] = field(default_factory=list)
    """The images that a render command wrote, by their path below the product."""


class Step:
    """One stage of one cell, and the record of the last time that it ran.

    Paths are recorded relative to the suite's `folder`, so moving that folder loses no work.
    """

    def __init__(self, file: Path, folder: Path, settings: Any, product: Path) -> None:
        self.file, self.folder, self.product = file, folder, product
        prefix = json.dumps(f"{folder}{os.sep}")[1:-1]
        self.key = hash_value(json.dumps(plain(settings), sort_keys=True).replace(prefix, ""))
        last = read_stored(file, Record)
        self.last = last if last and last.product == self.name_of(product) else None

    @property
    def costs(self) -> dict[str, float]:
        return self.last.costs if self.last else {}

    @property
    def is_done(self) -> bool:
        """Whether the step has finished with these settings. Its files may have changed since."""
        return bool(self.last and self.last.finished and self.last.key == self.key)

    def is_current(self, contents: Contents) -> bool:
        files = self.last.files if self.last else {}
        return self.is_done and all(contents.digest(self.folder / name) == digest for name, digest in files.items())

    def digests(self, contents: Contents, paths: Iterable[Path]) -> dict[str, str]:
        return {self.name_of(path): contents.digest(path) for path in paths}

    def name_of(self, path: Path) -> str:
        return str(path).removeprefix(f"{self.folder}{os.sep}")

    def record(self, **fields: Any) -> None:
        self.last = Record(key=self.key, product=self.name_of(self.product), **fields)
        write_atomically(self.file, json_text(plain(self.last)))
