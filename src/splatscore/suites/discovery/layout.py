"""Tell from each run's path, and from its ground truth, which method, dataset, scene and seed it is.

Seeds and timestamps are known by their form. Scenes are known by evidence, in the order of `_find_scenes`. The names
that are then left, and that differ between runs, make up the method.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from splatscore.model.benchmarks import BENCHMARKS, dataset_named, scene_key
from splatscore.model.errors import InputError
from splatscore.stats.run_scores import grouped
from splatscore.suites.discovery.ground_truth import GroundTruth, recorded_path
from splatscore.suites.discovery.search import Found
from splatscore.suites.discovery.words import (
    GENERIC,
    GROUND_TRUTH,
    ITERATION,
    KNOWN_SCENES,
    METHOD,
    RANDOM_NAME,
    SCENE,
    SEED,
    SEPARATORS,
    TIMESTAMP,
)

_KNOWN = frozenset(map(scene_key, KNOWN_SCENES))
_WORD = re.compile(r"[^_\-. ]+")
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
        self.scene_level: int | None = None
        self.is_whole_name = False
        """Whether the scene is the whole name of a folder or file."""
        if found.scores:
            self.parts[-1] = _KIND_OF_FILE.sub("", self.parts[-1])
        for level in range(1, len(self.parts)):
            if match := TIMESTAMP.search(self.parts[level]):
                self.version.append(match[0])
                self.cut(level, match[0], "*")
            if "seed" not in self.names and (match := SEED.search(self.parts[level])):
                self.names["seed"] = match[1]
                self.cut(level, match[0], match[0].removesuffix(match[1]) + "{seed}")

    def __getitem__(self, role: str) -> str:
        return self.names.get(role, "")

    def cut(self, level: int, text: str, placeholder: str) -> None:
        word = re.compile(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])|(?<!\d){re.escape(text)}$")
        before, *after = (side.strip(SEPARATORS) for side in word.split(self.parts[level], 1))
        self.parts[level] = "_".join(filter(None, [before, *after]))
        self.pattern[level] = word.sub(lambda _: placeholder, self.pattern[level], 1)

    def take(self, role: str, level: int, text: str | None = None) -> None:
        self.names[role] = text = text or self.parts[level]
        if role == "scene":
            self.scene_level, self.is_whole_name = level, text == self.parts[level]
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


def name_runs(found: Sequence[Found], truth: GroundTruth) -> tuple[list[NamedRun], list[Found]]:
    """Return the runs with their names, and whatever fits no scene while other runs do."""
    runs = list(map(NamedRun, found))
    _find_scenes(runs, truth)
    strays = [run.found for run in runs if "scene" not in run.names]
    runs = [run for run in runs if "scene" in run.names]
    _find_iterations(runs)
    _find_numbered_seeds(runs)
    _find_datasets(runs)
    _find_methods(runs)
    for run in runs:
        # A folder above the scenes that all runs share, and that names no method, is their dataset.
        left = [level for level in range(1, run.scene_level or 0) if not _says_nothing(run.parts[level])]
        if left and not run["dataset"]:
            run.take("dataset", left[-1])
    for role in "scene", "dataset":
        spellings: dict[str, str] = {}
        for run in runs:
            key = scene_key(run[role]) if role == "scene" else dataset_named(run[role]) or run[role].casefold()
            run.names[role] = spellings.setdefault(key, run[role])
    return runs, strays


def _find_scenes(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    recorded = [path.name for run in runs if (path := recorded_path(run.found))]
    named = {scene_key(name) for name in [*truth.scene_names, *recorded] if not _says_nothing(name)}
    named |= {scene_key(run["scene"]) for run in runs if run["scene"]}
    steps: list[Callable[[list[NamedRun]], None]] = [
        lambda left: _by_whole_name(left, named | _KNOWN),
        lambda left: _by_words(left, named),
        _by_random_name,
        lambda left: _by_words(left, _KNOWN if _name_several_known_scenes(left) else ()),
        lambda left: _by_shared_ground_truth(left, truth),
        lambda left: _by_words(left, _KNOWN),
        _by_recorded_dataset,
    ]
    for step in steps:
        if left := [run for run in runs if "scene" not in run.names]:
            step(left)
            _like_the_others(runs)
            _by_whole_name(
                [run for run in runs if "scene" not in run.names], {scene_key(run["scene"]) for run in runs} - {""}
            )
    left = [run for run in runs if "scene" not in run.names]
    if len(left) == len(runs):
        _by_elimination(left, truth)


def _by_whole_name(runs: Sequence[NamedRun], scenes: set[str]) -> None:
    """A method may be called `train`, so a path with two such names takes the level that has more of them."""

    def levels(run: NamedRun) -> list[int]:
        is_dtu = any(dataset_named(part) == "dtu" for part in [*run.parts, run["dataset"]])
        return [
            level
            for level, part in enumerate(run.parts)
            if (scene_key(part) in scenes or SCENE.fullmatch(part) or (is_dtu and f"scan{part}" in _KNOWN))
        ]

    is_flat = len(_varying_levels(runs)) < 2
    names = {(len(run.parts), level, run.parts[level]) for run in runs for level in levels(run)}
    counts = Counter((depth, level) for depth, level, _ in names)
    for run in runs:
        if found := levels(run):
            level = max(found, key=lambda level: (counts[len(run.parts), level], level))
            # A project's folder may be named after a scene, and yet hold several.
            if level or is_flat:
                run.take("scene", level)


def _by_words(runs: Sequence[NamedRun], scenes: Iterable[str]) -> None:
    """Find a scene inside a longer name, such as `garden_ours`."""
    keys = set(scenes)
    for run in runs:
        found = [
            (len(text), level, text)
            for level, part in enumerate(run.parts)
            for text in _word_runs(part)
            if level and scene_key(text) in keys
        ]
        if found:
            # The word `train` is a scene of Tanks and Temples, but also a part of many methods' names.
            _, level, text = max(found, key=lambda each: (each[2] != "train", each))
            run.take("scene", level, text)


def _name_several_known_scenes(runs: Sequence[NamedRun]) -> bool:
    known = [{scene_key(text) for part in run.parts[1:] for text in _word_runs(part)} & _KNOWN for run in runs]
    return all(known) and not set.intersection(*known)


def _by_random_name(runs: Sequence[NamedRun]) -> None:
    """Inria gives a run's folder a random name by default. Then only the dataset that it records tells its scene."""
    recorded = {
        run: path.name for run in runs if RANDOM_NAME.fullmatch(run.parts[-1]) and (path := recorded_path(run.found))
    }
    is_one_each = len({(*run.parts[:-1], scene) for run, scene in recorded.items()}) == len(recorded)
    for run, scene in recorded.items():
        run.names["scene"] = scene
        if is_one_each:
            run.cut(len(run.parts) - 1, run.parts[-1], "*")


def _by_shared_ground_truth(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    """Runs with the same ground truth show one scene, whose name is what only their paths have in common."""
    groups = _with_same_ground_truth(runs, truth)
    if len(groups) == 1 and (len(runs) > 1 or truth.only_scene):
        _name_single_scene(runs, truth)
        return

    def words(run: NamedRun) -> set[str]:
        return {text for part in run.parts for text in _word_runs(part) if not _says_nothing(text)}

    paths_with = Counter(text for run in runs for text in words(run))
    learned = set()
    for group in groups:
        if len({tuple(part for part in run.parts if not part.isdecimal()) for run in group}) < 2:
            continue
        common = [text for text in set.intersection(*map(words, group)) if paths_with[text] < len(runs)]
        if common:
            # A dataset's name is common to these paths too, but it is also in those of other scenes.
            learned.add(scene_key(min(common, key=lambda text: (paths_with[text], -len(text), text))))
        elif recorded := next(filter(None, (recorded_path(run.found) for run in group)), None):
            for run in group:
                run.names["scene"] = recorded.name
    for find in _by_whole_name, _by_words:
        find([run for run in runs if "scene" not in run.names], learned)


def _with_same_ground_truth(runs: Sequence[NamedRun], truth: GroundTruth) -> list[list[NamedRun]]:
    groups: list[tuple[set[object], list[NamedRun]]] = []
    for run in runs:
        keys, members = truth.fingerprints(run.found), [run]
        for other in [group for group in groups if group[0] & keys]:
            groups.remove(other)
            keys, members = keys | other[0], other[1] + members
        groups.append((keys, members))
    return [members for _, members in groups]


def _by_recorded_dataset(runs: Sequence[NamedRun]) -> None:
    """A folder `can` holds the scene if every run's dataset has a name such as `can-undistorted`."""
    recorded = [(run, set(_word_runs(path.name))) for run in runs if (path := recorded_path(run.found))]
    for level in range(1, min((len(run.parts) for run, _ in recorded), default=0)):
        if all(run.parts[level] in words and not _is_method(run.parts[level]) for run, words in recorded):
            for run, _ in recorded:
                run.take("scene", level)
            return


def _like_the_others(runs: Sequence[NamedRun]) -> None:
    """Give a run without a scene the layout of the runs at the same depth that have one."""
    named = [run for run in runs if run.scene_level]
    levels = Counter((len(run.parts), run.scene_level) for run in named if run.is_whole_name)
    beside_scene = {(len(run.parts), level, run.parts[level]) for run in runs if (level := run.scene_level)}
    longest_first = sorted(beside_scene, key=lambda each: (-len(each[2]), each))
    for run in runs:
        if "scene" in run.names:
            continue
        level = next((level for (depth, level), _ in levels.most_common() if depth == len(run.parts)), None)
        if level and run.parts[level]:
            run.take("scene", level)
            continue
        for depth, level, rest in longest_first:
            part = run.parts[level] if depth == len(run.parts) else ""
            scene = next((text for text in (part.removeprefix(rest), part.removesuffix(rest)) if text != part), "")
            if scene.strip(SEPARATORS) not in {"", scene}:
                run.take("scene", level, scene.strip(SEPARATORS))
                break


def _by_elimination(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    """Where one level plainly holds the methods, the other holds the scenes. Otherwise the user must say."""
    varying = _varying_levels(runs)

    def names(level: int) -> set[str]:
        return {run.parts[level] for run in runs if level < len(run.parts)}

    has_methods = all("method" in run.names for run in runs)
    methods = [level for level in varying if not has_methods and any(map(_is_method, names(level)))]
    rest = [
        level
        for level in varying
        if level not in methods and not all(dataset_named(name) or _says_nothing(name) for name in names(level))
    ]
    rest = [level for level in rest if not all(name.isdecimal() for name in names(level))] or rest[: not methods]
    is_one_method = len(varying) == 1 and all(
        truth.fingerprints(run.found) and all(map(_says_nothing, run.parts[varying[0] + 1 :])) for run in runs
    )
    if not rest:
        _name_single_scene(runs, truth)
    elif len(rest) == 1 and (methods or has_methods or is_one_method):
        for run in runs:
            if rest[0] < len(run.parts):
                run.take("scene", rest[0])
    else:
        raise _ambiguous(runs[0], rest if len(rest) > 1 else varying)


def _ambiguous(run: NamedRun, levels: Sequence[int]) -> InputError:
    def pattern(*roles: str) -> str:
        placed = dict(zip(levels[::-1], roles, strict=False))
        parts = [
            f"{{{placed[at]}}}" if at in placed else "*" if at in levels else part
            for at, part in enumerate(run.pattern)
        ]
        suffix = run.found.path.suffix if run.found.path.is_file() else ""
        return f"'{PurePosixPath(run.found.root, *parts[1:])}{suffix}'"

    return InputError(
        f"{run.found.root}: nothing shows which names are methods and which are scenes, as in {run.found.path}. "
        f"Give a pattern, such as {pattern('scene', 'method')} or {pattern('method', 'scene')}."
    )


def _name_single_scene(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    first, varying = runs[0], _varying_levels(runs)
    recorded = [path.name for run in runs if (path := recorded_path(run.found))]
    known = [text for part in first.parts for text in _word_runs(part) if scene_key(text) in _KNOWN - {"train"}]
    below = [part for level, part in enumerate(first.parts) if varying and level > varying[0] and level not in varying]
    names = [*known, *below, truth.only_scene or "", *recorded, *(first.parts[:1] if varying else [])]
    is_dataset_mean = all(run.found.kind == "imported" and "method" in run.found.stated for run in runs)
    name = next((name for name in names if not _says_nothing(name)), "scene")
    for run in runs:
        if name in run.parts:
            run.take("scene", run.parts.index(name))
        else:
            run.names["scene"] = "" if is_dataset_mean and not known else name


def _find_iterations(runs: Iterable[NamedRun]) -> None:
    """Only below the scene, since `iter_7000/garden` and `iter_30000/garden` are meant as two rows."""
    for run in runs:
        for level in range((run.scene_level or 0) + 1, len(run.parts)):
            match, above = ITERATION.fullmatch(run.parts[level]), run.found.parts[level - 1]
            if match and (above == "test" if match[0].startswith("ours") else run.scene_level or level > 1):
                run.version.append(match[1])
                run.cut(level, match[0], match[0].removesuffix(match[1]) + "*")


def _find_numbered_seeds(runs: Sequence[NamedRun]) -> None:
    """Bare numbers are seeds if they look like seeds. 7000 and 30000, or 3, 6 and 9, are settings of a method."""
    numbered = {
        run: (level, match)
        for run in runs
        for level, part in enumerate(run.parts)
        if level and "seed" not in run.names and (match := re.fullmatch(r"s?(\d+)", part))
    }
    numbers = sorted({int(match[1]) for _, match in numbered.values()})
    counts_up = bool(numbers) and numbers == list(range(numbers[0], numbers[0] + len(numbers))) and numbers[0] < 2
    if counts_up or 42 in numbers:
        for run, (level, _) in numbered.items():
            run.take("seed", level)


def _find_datasets(runs: Sequence[NamedRun]) -> None:
    for run in runs:
        found = [(level, part) for level, part in enumerate(run.parts) if dataset_named(part)]
        if level := run.scene_level:
            found += [(level, text) for text in _word_runs(run.parts[level]) if len(text) > 2 and dataset_named(text)]
        if found and "dataset" not in run.names:
            run.take("dataset", *found[0])
    for alike in grouped(runs, lambda run: f"{len(run.parts)} {run.scene_level}").values():
        for level in range(1, alike[0].scene_level or 0):
            if _holds_datasets(alike, level):
                for run in alike:
                    if run.parts[level]:
                        run.take("dataset", level)
    unnamed = [run for run in runs if not run["dataset"]]
    by_scene = {run["scene"]: run["dataset"] for run in runs if run["dataset"]}
    by_scene = _known_datasets({run["scene"] for run in unnamed} - by_scene.keys()) | by_scene
    for run in unnamed:
        run.names["dataset"] = by_scene.get(run["scene"], "")


def _holds_datasets(runs: Sequence[NamedRun], level: int) -> bool:
    """The folders at a level above the scenes are datasets if no scene is in two of them."""
    pairs = {(run["scene"], run["dataset"] or run.parts[level]) for run in runs}
    names = {name for _, name in pairs}
    if any(map(_is_method, names)) or any(run["dataset"] and run.parts[level] for run in runs):
        return False
    # Two folders with one scene each may just as well be two methods.
    is_more_than_that = len(_varying_levels(runs)) > 1 or len(names) < len(pairs)
    return len(names) > 1 and len(pairs) == len(dict(pairs)) and is_more_than_that


def _known_datasets(scenes: set[str]) -> dict[str, str]:
    """Assign scenes to the benchmarks that have most of them. One `kitchen` among unknown scenes is not enough."""
    are_all_known, assigned = all(scene_key(scene) in _KNOWN for scene in scenes), dict[str, str]()
    while True:
        held = [
            ([s for s in scenes - assigned.keys() if b.scene_named(s) and not s.isdecimal()], b)
            for b in BENCHMARKS.values()
        ]
        own, benchmark = max(held, key=lambda pair: len(pair[0]))
        if len(own) < (1 if are_all_known else 2):
            return assigned
        assigned |= dict.fromkeys(own, benchmark.dataset)


def _find_methods(runs: Sequence[NamedRun]) -> None:
    runs = [run for run in runs if "method" not in run.names]
    shared = set.intersection(*(set(run.parts) for run in runs)) if runs else set()

    def own_levels(run: NamedRun) -> list[int]:
        # The `*` of a pattern stands for a name to ignore, and comes before the empty part.
        first = run.found.parts.index("") if "{" in run.found.root else 1
        return [level for level, part in enumerate(run.parts) if level >= first and part and part not in shared]

    telling = {run: [level for level in own_levels(run) if not _says_nothing(run.parts[level])] for run in runs}
    are_several = any(telling.values())
    for run in runs:
        common = [level for level, part in enumerate(run.parts) if part and part in shared]
        useful = [level for level in common if not _says_nothing(run.parts[level])]
        # Beside `ours`, even `model` is a method. A single method is named after the folder that holds it.
        levels = telling[run] or (own_levels(run)[:1] if are_several else []) or useful[-1:] or common[:1]
        run.names["method"] = "/".join(run.parts[level] for level in levels) or run.found.path.parent.name or "method"
        for level in levels:
            run.cut(level, run.parts[level], "{method}")
    _prefer_saved_names(runs)


def _prefer_saved_names(runs: Sequence[NamedRun]) -> None:
    """Results that were saved as 001.json and so on may carry better names than their paths do."""
    saved = [run.found.scores.method if run.found.scores else "" for run in runs]
    cells = {(name, run["dataset"], run["scene"], run["seed"]) for name, run in zip(saved, runs, strict=True)}
    if all(saved) and len(cells) == len(runs) and len(set(saved)) < len({run["method"] for run in runs}) == len(runs):
        for name, run in zip(saved, runs, strict=True):
            run.names["method"] = name


def _varying_levels(runs: Sequence[NamedRun]) -> list[int]:
    depth = max((len(run.parts) for run in runs), default=0)
    return [level for level in range(1, depth) if len({run.parts[level] for run in runs if level < len(run.parts)}) > 1]


def _word_runs(name: str) -> Iterator[str]:
    """Yield every run of neighbouring words: for `a_b_c` these are a, a_b, a_b_c, b, b_c and c."""
    words = list(_WORD.finditer(name))
    for index, first in enumerate(words):
        yield from (name[first.start() : last.end()] for last in words[index:])


def _is_method(name: str) -> bool:
    return any(METHOD.fullmatch(word) for word in _WORD.findall(name))


def _says_nothing(name: str) -> bool:
    return not name or bool(GENERIC.fullmatch(name) or GROUND_TRUTH.fullmatch(name))
