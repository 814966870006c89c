"""Find each run's ground truth: from `--truth`, or among the folders of the tree."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from splatscore.formats.files import PathLike, hash_file
from splatscore.formats.images import IMAGE_SUFFIXES
from splatscore.model.benchmarks import Size, dataset_named, scene_key
from splatscore.model.dataset import Dataset
from splatscore.model.errors import InputError
from splatscore.stats.run_scores import grouped
from splatscore.suites.discovery.search import Found
from splatscore.suites.discovery.words import DATASET_FILES, GENERIC, GROUND_TRUTH, is_generic
from splatscore.suites.patterns import fill_path, matches

_DEEPEST = 3


class GroundTruth:
    def __init__(self, given: Sequence[PathLike], in_tree: Sequence[Path]) -> None:
        """Each of `given` is a pattern with {scene}, one scene's dataset, or a folder that holds the scenes."""
        self._given = [pair for each in given for pair in _scenes_given(os.fspath(each))]
        beside = {path: None for path in in_tree if GROUND_TRUTH.fullmatch(path.name) and _holds_images(path)}
        self._by_parent = grouped(beside, lambda path: path.parent)
        self._in_tree = [pair for path in in_tree if path not in beside for pair in _scenes_in(path)]
        self.is_given = bool(given)
        self.only_scene = self._given[0][0] if len(self._given) == 1 else None
        self.scene_names = [name for name, _ in [*self._given, *self._in_tree] if not GENERIC.fullmatch(name)]

    def find(self, found: Found, dataset: str, scene: str, *, is_only_scene: bool) -> Path | None:
        """Return None for a run that has its own ground truth, or if there is none."""
        if self.is_given:
            return (
                self._given[0][1] if self.only_scene and is_only_scene else _nearest(self._given, found, dataset, scene)
            )
        if found.kind == "renders" and (beside := self._truth_beside(found)):
            return beside
        if saved_truth(found) or recorded_dataset(found):
            return None
        unnamed = [
            path for name, path in self._in_tree if GENERIC.fullmatch(name) and path.parent in found.path.parents
        ]
        named = _nearest(self._in_tree, found, dataset, scene)
        return named or max(unnamed, key=lambda path: len(path.parts), default=None)

    def fingerprints(self, found: Found) -> set[object]:
        """Return values that two runs share only if they show the same scene."""
        keys: set[object] = {"the only scene"} if self.only_scene else set()
        if found.scores:
            keys |= {found.scores.facts.get(fact) for fact in ("truth", "surface_truth", "pose_truth")}
        if (recorded := recorded_path(found)) and not (len(recorded.parts) < 3 and GENERIC.fullmatch(recorded.name)):
            keys.add(recorded)
        image = None
        if saved := saved_truth(found):
            image = saved.views[0].picture.path
        elif found.kind == "renders" and (beside := self._truth_beside(found)):
            image = min(_images_in(beside))
        with contextlib.suppress(InputError):
            keys.add(image and hash_file(image))
        return keys - {None}

    def _truth_beside(self, found: Found) -> Path | None:
        """Return the nearest folder such as `gt` that lies beside the renders, or beside a folder above them."""
        beside = [path for parent in found.path.parents for path in self._by_parent.get(parent, ())]
        # Mip-Splatting pairs test_preds_2 with gt_2.
        ending = found.path.name.rpartition("_")[2]
        return max(beside, key=lambda path: (len(path.parts), path.name.endswith(ending)), default=None)


def saved_truth(found: Found) -> Dataset | None:
    """Return a run's own copy of its ground truth."""
    return saved.truth if found.run and (saved := found.run.images.test) else None


def recorded_path(found: Found) -> Path | None:
    """Return the dataset that a run or a result names. It need not exist here."""
    if found.run:
        return found.run.dataset
    facts = found.scores.facts if found.scores else {}
    path = Path(text.replace("\\", "/")) if (text := facts.get("truth_path") or facts.get("trained_on")) else None
    return None if path is None or GROUND_TRUTH.fullmatch(path.name) else path


def recorded_dataset(found: Found) -> Path | None:
    """Return the dataset that a run names, if it is still there."""
    path = recorded_path(found) if found.run else None
    return path if path and os.access(path, os.R_OK) else None


def _scenes_given(text: str) -> list[tuple[str, Path]]:
    if "{" not in text:
        if not Path(text).exists():
            raise InputError(f"--truth {text}: no such file or folder. Check the path.")
        scenes = list(_scenes_in(Path(os.path.normpath(Path(text).absolute()))))
    else:
        values = {"scene": "{scene}", "dataset": "*", "images": Size().images}
        pattern = fill_path(text, values, Path.cwd())
        level = next((index for index, part in enumerate(pattern.parts) if "{scene}" in part), None)
        if level is None:
            raise InputError(f"--truth {text}: a pattern needs {{scene}}. Add it.")
        before, _, after = pattern.parts[level].partition("{scene}")
        paths = matches(Path(str(pattern).replace("{scene}", "*")))
        scenes = [(path.parts[level].removeprefix(before).removesuffix(after), path) for path in paths]
    if not scenes:
        raise InputError(f"--truth {text}: there is no dataset and no folder of images. Check the path.")
    return scenes


def _scenes_in(path: Path, depth: int = _DEEPEST) -> Iterator[tuple[str, Path]]:
    """Yield the name and the path of each dataset or folder of images."""
    if not os.access(path, os.R_OK):
        return
    names = {entry.name: entry.is_dir() for entry in path.iterdir()} if path.is_dir() else {}
    folders = sorted(name for name, is_folder in names.items() if is_folder and not name.startswith((".", "__")))
    is_dataset = path.is_file() or not DATASET_FILES.isdisjoint(names) or _holds_chunks(path)
    inner = [] if is_dataset or not depth else [pair for name in folders for pair in _scenes_in(path / name, depth - 1)]
    if inner:
        # In garden/colmap or garden/gt, the scene is garden.
        yield from ((path.name if is_generic(name) else name, folder) for name, folder in inner)
    elif is_dataset or _holds_images(path):
        yield path.name, path


def _nearest(scenes: Sequence[tuple[str, Path]], found: Found, dataset: str, scene: str) -> Path | None:
    """Choose among the folders of a scene's name: two datasets may both have a `room`."""
    key = scene_key(scene)
    paths = list(dict.fromkeys(path for name, path in scenes if scene_key(name) in {key, f"scan{key}"}))

    def closeness(path: Path) -> tuple[bool, int]:
        names = {dataset_named(part) or part for part in path.parts}
        return (dataset_named(dataset) or dataset) in names, len(Path(os.path.commonpath([path, found.path])).parts)

    best = sorted(paths, key=closeness, reverse=True)
    if best[1:] and closeness(best[0]) == closeness(best[1]):
        raise InputError(
            f"Both {best[0]} and {best[1]} could be the ground truth of {found.path}. "
            "Choose with a pattern, such as --truth 'data/{dataset}/{scene}'."
        )
    return best[0] if best else None


def _images_in(folder: Path) -> Iterator[Path]:
    return (Path(entry.path) for entry in os.scandir(folder) if entry.name.lower().endswith(IMAGE_SUFFIXES))


def _holds_chunks(folder: Path) -> bool:
    return any(folder.glob("*.torch")) or any(folder.glob("test/*.torch"))


def _holds_images(folder: Path) -> bool:
    return folder.is_dir() and any(_images_in(folder))
