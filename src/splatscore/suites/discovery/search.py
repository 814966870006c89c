"""Find the runs, checkpoints, renders, saved scores and ground truth below the paths that the user gave."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from splatscore.analysis.score_files import readable_run
from splatscore.analysis.sources import SCORED_ANSWERS, ScoreReader, answer_kind, split_name
from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.formats.runs.detect import is_run
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.formats.tables import TABLE_SUFFIXES
from splatscore.model.benchmarks import scene_key
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.run import Run
from splatscore.protocol.splits import natural_key
from splatscore.results.result import Result
from splatscore.stats.run_scores import RunScores
from splatscore.suites.discovery.words import (
    DATASET_FILES,
    GROUND_TRUTH,
    KNOWN_SCENE_KEYS,
    KNOWN_SCENES,
    LINK_TO_LATEST,
    NOT_RENDERS,
    RENDERS,
    ROLES,
    is_method_name,
)
from splatscore.suites.patterns import matches
from splatscore.suites.ranking.columns import names_in_row

MAX_FOLDERS = 100_000
_SKIPPED = re.compile(
    r"\..*|__\w+|.*\.(?:previous-\d+|bak|old)|wandb|tensorboard|venv|node_modules|figures?|figs|plots?|videos?"
)
_PLACEHOLDER = re.compile(r"\{(\w*)\}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Found:
    """Something that has scores, or that can be scored."""

    path: Path
    kind: Literal["run", "renders", "checkpoint", "result", "geometry", "poses", "profile", "imported"]
    root: str = ""
    """The start of its path, or the pattern that matched it, as the layout shows it."""
    parts: tuple[str, ...] = ()
    """The names that may say what it is: the root's own name, and then the folders below the root."""
    stated: Mapping[str, str] = field(default_factory=dict)
    """The method, dataset, scene and seed, as far as a pattern or a table's columns give them."""
    scores: RunScores | None = None
    run: Run | None = None
    may_be_log: bool = False
    """Whether it is another tool's file of scores that the search came across, and that the user did not name."""


class Search:
    """Collects what the sources hold."""

    def __init__(self, reader: ScoreReader, cache: Path, *, meshes: bool = False, feed_forward: bool = False) -> None:
        """With `feed_forward`, a folder of SCENE/color folders is one set of renders."""
        self.reader, self.meshes, self.feed_forward = reader, meshes, feed_forward
        self.found: list[Found] = []
        self.ground_truth: list[Path] = []
        self.roots: list[Path] = []
        """The files and folders that the user gave."""
        self.left_out: list[Found] = []
        self._cache, self._folders = cache.resolve(), 0

    def add(self, sources: Sequence[Any]) -> None:
        roots: list[tuple[Path, dict[str, str]]] = []
        for name, source in (pair for each in sources for pair in _named_sources(each)):
            stated = {"method": name} if name else {}
            if not isinstance(source, str | os.PathLike):
                self._add_from_memory(source, stated)
            elif _PLACEHOLDER.search(text := os.path.expanduser(source)) and not Path(text).exists():  # noqa: PTH111
                self._add_pattern(text, stated)
            elif paths := [Path(text)] if Path(text).exists() else matches(Path(text)):
                roots += [(path, stated) for path in paths]
            else:
                raise InputError(f"{source or 'An empty name'}: no such file or folder. Check the path.")
        if roots:
            self._add_roots(roots)

    def _add_roots(self, roots: Sequence[tuple[Path, dict[str, str]]]) -> None:
        absolute = [Path(os.path.normpath(path.absolute())) for path, _ in roots]
        common = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in absolute]))
        shown = os.path.relpath(common) if common.is_relative_to(Path.cwd()) else str(common)
        count = len(self.found)
        self.roots += absolute
        for path, (_, stated) in dict(zip(absolute, roots, strict=True)).items():
            parts = (common.name, *path.relative_to(common).parts)
            found = self._at(path, parts, is_named=len(roots) == 1 or path.suffix.lower() in {".csv", ".tsv"})
            self.found += [replace(each, root=shown, stated={**each.stated, **stated}) for each in found]
        if len(self.found) == count:
            raise InputError(
                f"{roots[0][0]}: it holds no runs, checkpoints, renders or saved scores. Give the folder of your runs."
            )

    def _add_pattern(self, pattern: str, stated: Mapping[str, str]) -> None:
        pattern, count = Path(pattern.replace("\\", "/")).as_posix(), len(self.found)
        expression = _expression_of(pattern)
        fixed = Path(re.split(r"[{*]", pattern)[0] + "_").parent.resolve().name
        for path in matches(Path(_PLACEHOLDER.sub("*", pattern))):
            match = expression.fullmatch(path.as_posix())
            if not match or _SKIPPED.fullmatch(path.name):
                continue
            groups = match.groupdict()
            if any(GROUND_TRUTH.fullmatch(text) for text in groups.values()):
                self.ground_truth.append(path.absolute())
                continue
            self.roots.append(path.absolute())
            named = {role: text for role, text in groups.items() if role in ROLES}
            stars = [text for name, text in groups.items() if name not in ROLES]
            for each in self._at(path.absolute(), (fixed, *stars, ""), is_named=False):
                self.found.append(replace(each, root=pattern, stated={**each.stated, **named, **stated}))
        if len(self.found) == count:
            raise InputError(f"{pattern}: no run, checkpoint, renders or saved scores match. Check the pattern.")

    def _add_from_memory(self, source: Any, given: Mapping[str, str]) -> None:
        for scores in self.reader.read(source):
            stated = {
                **names_in_row(scores),
                **({"method": source.name} if isinstance(source, Result) else {}),
                **given,
            }
            kind: Any = "result" if isinstance(source, Result) else "imported"
            self.found.append(Found(path=Path(scores.source), kind=kind, parts=("",), stated=stated, scores=scores))

    def _at(self, path: Path, parts: tuple[str, ...], *, is_named: bool) -> Iterator[Found]:
        """Yield what one path holds. If the user named it (`is_named`), a file that cannot be read is an error."""
        if path.is_dir():
            yield from self._in_folder(path, parts, ())
            return
        parts = (*parts[:-1], parts[-1] and path.stem)
        if self._is_model(path):
            yield Found(path=path, kind="checkpoint", parts=parts)
        elif is_named:
            yield from self._read(path, parts)
        else:
            yield from self._read_if_scores(path, parts)

    def _in_folder(self, folder: Path, parts: tuple[str, ...], above: tuple[Path, ...]) -> list[Found]:
        self._folders += 1
        if self._folders > MAX_FOLDERS:
            raise InputError(f"{above[0]}: it holds over {MAX_FOLDERS:,} folders. Give the folder of your runs.")
        if (real := folder.resolve()) in (*above, self._cache) or not os.access(folder, os.R_OK | os.X_OK):
            return []
        folders, files = _folders_and_files(folder)
        others = [folder / name for name in files if not name.lower().endswith(IMAGE_SUFFIXES)]
        has_images = len(others) < len(files)
        if "suite.json" in files and "cells" in folders:
            # A suite's output repeats the runs beside it, so it counts only if the user gave it.
            return [] if above else list(self._read(folder / "suite.json", parts))
        if (others or folders) and is_run(folder):
            saved = (each for file in others if _answer_kind(file) for each in self._read_if_scores(file, parts))
            # A damaged run still gets its cell, which then fails with the reason.
            return [Found(path=folder, kind="run", parts=parts, run=readable_run(folder)), *saved]
        if is_checkpoint(folder):
            return [Found(path=folder, kind="checkpoint", parts=parts)]
        if self.feed_forward and folders and (folder / folders[0] / "color").is_dir():
            return [Found(path=folder, kind="renders", parts=parts)]
        is_dataset = not DATASET_FILES.isdisjoint([*files, *folders])
        # A folder `reference` that holds runs is a method.
        is_truth = above and GROUND_TRUTH.fullmatch(folder.name) and not any(is_run(folder / name) for name in folders)
        if is_dataset or is_truth:
            self.ground_truth.append(folder)
            # nerfstudio's `outputs` and Inria's `output` often lie inside the dataset.
            folders = [name for name in folders if is_dataset and name.lower() in {"output", "outputs", "runs"}]
            has_images, others = False, []
        # Beside `truck`, a folder `train` is a scene and not a split.
        if "test" in folders and KNOWN_SCENE_KEYS.isdisjoint(scene_key(name) for name in folders if name != "train"):
            folders = [name for name in folders if name not in {"train", "val"}]
        found = [each for name in folders for each in self._in_folder(folder / name, (*parts, name), (*above, real))]
        other_images = _other_images(found, folder, has_images=has_images)
        self.left_out += [each for each in other_images if not NOT_RENDERS.fullmatch(each.path.name)]
        found = [each for each in found if each not in other_images]
        found += [
            Found(path=file, kind="checkpoint", parts=(*parts, file.stem)) for file in others if self._is_model(file)
        ]
        if has_images and not found:
            found.append(Found(path=folder, kind="renders", parts=parts))
        # Other files of scores may be logs or summaries of the runs beside them, so they count only where alone.
        answers = [file for file in others if _answer_kind(file)]
        readable = answers if found or answers else [file for file in others if file.suffix in {".json", ".csv"}]
        return found + [each for file in readable for each in self._read_if_scores(file, (*parts, file.stem))]

    def _is_model(self, file: Path) -> bool:
        if file.suffix.lower() in {".ply", ".glb", ".obj"}:
            from splatscore.formats.surfaces.shapes import holds_splats

            return self.meshes or holds_splats(file)
        return is_checkpoint(file)

    def _read_if_scores(self, file: Path, parts: tuple[str, ...]) -> list[Found]:
        if kind := _answer_kind(file):
            return list(self._read(file, parts)) if kind in SCORED_ANSWERS else []
        with contextlib.suppress(InputError):
            found = list(self._read(file, parts))
            # The column `quoted` marks a CSV file that `table` itself wrote.
            return [
                replace(each, may_be_log=True) for each in found if each.scores and "quoted" not in each.scores.facts
            ]
        return []

    def _read(self, file: Path, parts: tuple[str, ...]) -> Iterator[Found]:
        kind: Any = _answer_kind(file) or "imported"
        if kind == "suite":
            yield from self._read(file.with_name("cells.csv"), parts)
            return
        if kind == "imported" and file.suffix.lower() not in {".json", *TABLE_SUFFIXES}:
            raise InputError(f"{file}: this is not a checkpoint, a saved result or a table of scores. Leave it out.")
        for scores in self.reader.read(file):
            stated = names_in_row(scores) if file.suffix.lower() != ".json" else {}
            yield Found(path=file, kind=kind, parts=parts, stated=stated, scores=scores)


def _named_sources(source: Any) -> list[tuple[str, Any]]:
    """Return each method's name and source. The keys of a dict are methods, unless they are all known scenes."""
    is_dict = isinstance(source, Mapping) and "format" not in source
    if is_dict and not KNOWN_SCENE_KEYS.issuperset(scene_key(str(key)) for key in source):
        return [(str(name), value) for name, value in source.items()]
    return [split_name(source)]


def _folders_and_files(folder: Path) -> tuple[list[str], list[str]]:
    """List the names that the search looks at. A link such as `latest` only repeats a run beside it."""
    folders, files = [], []
    for entry in sorted(os.scandir(folder), key=lambda entry: natural_key(entry.name)):
        # A link that leads back to itself is neither a folder nor a file.
        with contextlib.suppress(OSError):
            if entry.is_file() and not entry.name.startswith("."):
                files.append(entry.name)
            elif entry.is_dir() and not _SKIPPED.fullmatch(entry.name):
                is_repeat = LINK_TO_LATEST.fullmatch(entry.name) and entry.is_symlink()
                if not (is_repeat and folder.resolve() in Path(entry).resolve().parents):
                    folders.append(entry.name)
    return folders, files


def _answer_kind(file: Path) -> str | None:
    """A file that cannot be read is passed over, since the user did not name it."""
    return answer_kind(file) if os.access(file, os.R_OK) else None


def _other_images(found: list[Found], folder: Path, *, has_images: bool) -> list[Found]:
    """Return the folders of depth maps and the like that lie beside a folder of renders, or inside one."""
    children = [each for each in found if each.kind == "renders" and each.path.parent == folder]
    others = [each for each in children if not RENDERS.fullmatch(each.path.name)]
    # Beside `base` and `ours`, the folders `rgb` and `depth` are the rows of an ablation.
    if len(others) < len(children) and not any(is_method_name(each.path.name) for each in others):
        return others
    return [each for each in others if has_images and NOT_RENDERS.fullmatch(each.path.name)]


def _expression_of(pattern: str) -> re.Pattern[str]:
    """Compile a pattern. In `{scene}_{method}`, a known scene such as `flame_steak` is tried first."""
    known = "|".join(re.escape(scene) for scene in sorted(KNOWN_SCENES, key=len, reverse=True))
    expression, seen = "", set()
    for index, piece in enumerate(re.split(r"(\{\w*\}|\*+)", pattern)):
        role = piece[1:-1]
        if piece.startswith("*"):
            expression += f"(?P<star{index}>[^/]*)"
        elif not _PLACEHOLDER.fullmatch(piece):
            expression += re.escape(piece)
        elif role not in ROLES:
            raise unknown_name("placeholder", piece, [f"{{{name}}}" for name in ROLES])
        elif role in seen:
            expression += f"(?P={role})"
        else:
            seen.add(role)
            first = {"scene": f"(?i:{known})|", "seed": r"\d+|", "method": "", "dataset": ""}[role]
            # Methods have separators in their names more often than scenes do.
            expression += f"(?P<{role}>{first}[^/]+{'' if role == 'method' else '?'})"
    return re.compile(expression)
