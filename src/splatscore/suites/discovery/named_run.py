"""A run that was found, and the method, dataset, scene and seed that have been read from its path."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from splatscore.suites.discovery.search import Found
from splatscore.suites.discovery.words import SEED, SEPARATORS, TIMESTAMP

_KIND_OF_FILE = re.compile(r"[_\-.](?:geometry|poses|profile|results?|scores|metrics|eval)$")


class NamedRun:
    """A run, with the names that have been taken from its path so far."""

    def __init__(self, found: Found) -> None:
        self.found, self.names = found, dict(found.stated)
        self.parts = list(found.parts)
        """What is left of each name in the path."""
        self.pattern = list(found.parts)
        self.version: list[str] = []
        """Timestamps and iterations. Of runs that differ only in these, the last is used."""
        self.timestamps: dict[int, str] = {}
        """By their level, which is the index of a name in the path."""
        self.scene_level: int | None = None
        self.seed_level: int | None = None
        self.is_whole_name = False
        """Whether the scene is the whole name of a folder or file."""
        if found.scores:
            self.parts[-1] = _KIND_OF_FILE.sub("", self.parts[-1])
        for level in range(1, len(self.parts)):
            if match := TIMESTAMP.search(self.parts[level]):
                self.version.append(match[0])
                self.timestamps[level] = match[0]
                self.cut(level, match[0], "*")
            if "seed" not in self.names and (match := SEED.search(self.parts[level])):
                self.names["seed"], self.seed_level = match[1], level
                self.cut(level, match[0], match[0].removesuffix(match[1]) + "{seed}")
        # The {scene} of a pattern may have matched `garden_seed0`.
        if "{scene}" in found.root and "seed" not in self.names and (match := SEED.search(self["scene"], 1)):
            scene = self["scene"].replace(match[0], "").strip(SEPARATORS)
            self.names |= {"scene": scene, "seed": match[1]}

    def __getitem__(self, role: str) -> str:
        return self.names.get(role, "")

    def cut(self, level: int, text: str, placeholder: str) -> None:
        """Remove `text` from one name of the path, and show it as `placeholder` in the layout."""
        word = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])|(?<!\d){re.escape(text)}$")
        before, *after = (side.strip(SEPARATORS) for side in word.split(self.parts[level], 1))
        self.parts[level] = "_".join(filter(None, [before, *after]))
        self.pattern[level] = word.sub(lambda _: placeholder, self.pattern[level], 1)

    def take(self, role: str, level: int, text: str | None = None) -> None:
        """Use one name of the path, or `text` in that name, as the run's method, dataset, scene or seed."""
        self.names[role] = text = text or self.parts[level]
        if role == "scene":
            self.scene_level, self.is_whole_name = level, text == self.parts[level]
        if role == "seed":
            self.seed_level = level
        self.cut(level, text, f"{{{role}}}")

    @property
    def layout(self) -> str:
        found = self.found
        if not found.root:
            return "scores in memory"
        if found.stated.keys() >= {"method", "scene"} and "{" not in found.root:
            return found.path.name
        if "{" in found.root:
            return found.root
        is_file = found.path.stem == found.parts[-1] and found.path.is_file()
        return str(PurePosixPath(found.root, *self.pattern[1:])) + (found.path.suffix if is_file else "")


def varying_levels(runs: Sequence[NamedRun]) -> list[int]:
    """List the levels at which the paths of the runs have different names."""
    depth = max((len(run.parts) for run in runs), default=0)
    return [level for level in range(1, depth) if len({run.parts[level] for run in runs if level < len(run.parts)}) > 1]
