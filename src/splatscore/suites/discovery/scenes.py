"""Find the scene of each run. `find_scenes` tries the strongest evidence first."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath

from splatscore.model.benchmarks import dataset_named, scene_key
from splatscore.model.errors import InputError
from splatscore.stats.run_scores import grouped
from splatscore.suites.discovery.ground_truth import GroundTruth, recorded_path
from splatscore.suites.discovery.named_run import NamedRun, varying_levels
from splatscore.suites.discovery.words import (
    KNOWN_SCENE_KEYS,
    RANDOM_NAME,
    SCENE,
    SEPARATORS,
    is_generic,
    is_method_name,
    word_sequences,
)


def find_scenes(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    recorded = [path.name for run in runs if (path := recorded_path(run.found))]
    named = {scene_key(name) for name in [*truth.scene_names, *recorded] if not is_generic(name)}
    named |= {scene_key(run["scene"]) for run in runs if run["scene"]}
    steps: list[Callable[[list[NamedRun]], None]] = [
        lambda left: _by_whole_name(left, named | KNOWN_SCENE_KEYS),
        lambda left: _by_words(left, named),
        _by_random_name,
        lambda left: _by_words(left, KNOWN_SCENE_KEYS if _name_several_known_scenes(left) else ()),
        lambda left: _by_shared_ground_truth(left, truth),
        lambda left: _by_words(left, KNOWN_SCENE_KEYS),
        _by_recorded_dataset,
    ]
    for step in steps:
        if left := [run for run in runs if "scene" not in run.names]:
            step(left)
            _by_scene_of_similar_run(runs, truth)
            _by_layout_of_others(runs)
            _by_whole_name(
                [run for run in runs if "scene" not in run.names], {scene_key(run["scene"]) for run in runs} - {""}
            )
    left = [run for run in runs if "scene" not in run.names]
    if len(left) == len(runs):
        _by_elimination(left, truth)


def _by_whole_name(runs: Sequence[NamedRun], scenes: set[str]) -> None:
    """Find a scene that is a whole name in the path.

    A method may be called `train`, so a path with two such names takes the level that has more of them.
    """

    def levels(run: NamedRun) -> list[int]:
        is_dtu = any(dataset_named(part) == "dtu" for part in [*run.parts, run["dataset"]])
        return [
            level
            for level, part in enumerate(run.parts)
            if (scene_key(part) in scenes or SCENE.fullmatch(part) or (is_dtu and f"scan{part}" in KNOWN_SCENE_KEYS))
        ]

    is_flat = len(varying_levels(runs)) < 2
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
            for text in word_sequences(part)
            if level and scene_key(text) in keys
        ]
        if found:
            # The word `train` is a scene of Tanks and Temples, but also a part of many methods' names.
            _, level, text = max(found, key=lambda each: (each[2] != "train", each))
            run.take("scene", level, text)


def _name_several_known_scenes(runs: Sequence[NamedRun]) -> bool:
    known = [
        {scene_key(text) for part in run.parts[1:] for text in word_sequences(part)} & KNOWN_SCENE_KEYS for run in runs
    ]
    return all(known) and not set.intersection(*known)


def _by_random_name(runs: Sequence[NamedRun]) -> None:
    """Take the scene from the recorded dataset, where the run's folder has Inria's default, a random name."""
    recorded = {
        run: path.name for run in runs if RANDOM_NAME.fullmatch(run.parts[-1]) and (path := recorded_path(run.found))
    }
    is_one_each = len({(*run.parts[:-1], scene) for run, scene in recorded.items()}) == len(recorded)
    for run, scene in recorded.items():
        run.names["scene"] = scene
        if is_one_each:
            run.cut(len(run.parts) - 1, run.parts[-1], "*")


def _by_shared_ground_truth(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    """Group the runs by their ground truth, and name each scene after what only that group's paths share."""
    groups = _with_same_ground_truth(runs, truth)
    if len(groups) == 1 and (len(runs) > 1 or truth.only_scene):
        _name_single_scene(runs, truth)
        return

    def words(run: NamedRun) -> set[str]:
        return {text for part in run.parts for text in word_sequences(part) if not is_generic(text)}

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
    recorded = [(run, set(word_sequences(path.name))) for run in runs if (path := recorded_path(run.found))]
    for level in range(1, min((len(run.parts) for run, _ in recorded), default=0)):
        if all(run.parts[level] in words and not is_method_name(run.parts[level]) for run, words in recorded):
            for run, _ in recorded:
                run.take("scene", level)
            return


def _by_scene_of_similar_run(runs: Sequence[NamedRun], truth: GroundTruth) -> None:
    """Give `garden_retry` the scene of `garden`, unless it has other ground truth."""
    by_scene = grouped([run for run in runs if run["scene"]], lambda run: scene_key(run["scene"]))
    for run in runs:
        words = {scene_key(text) for part in run.parts[1:] for text in word_sequences(part)} if not run["scene"] else ()
        for key in sorted(by_scene.keys() & words, key=lambda key: (-len(key), key)):
            own = truth.fingerprints(run.found)
            has_same_truth = any(own & truth.fingerprints(other.found) for other in by_scene[key])
            if has_same_truth or (not own and key in map(scene_key, truth.scene_names)):
                _by_words([run], [key])
                break


def _by_layout_of_others(runs: Sequence[NamedRun]) -> None:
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
    """Take the scenes from the one level that does not hold methods. If there is none, ask for a pattern."""
    varying = varying_levels(runs)

    def names(level: int) -> set[str]:
        return {run.parts[level] for run in runs if level < len(run.parts)}

    has_methods = all("method" in run.names for run in runs)
    methods = [level for level in varying if not has_methods and any(map(is_method_name, names(level)))]
    rest = [
        level
        for level in varying
        if level not in methods and not all(dataset_named(name) or is_generic(name) for name in names(level))
    ]
    rest = [level for level in rest if not all(name.isdecimal() for name in names(level))] or rest[: not methods]
    is_one_method = len(varying) == 1 and all(
        truth.fingerprints(run.found) and all(map(is_generic, run.parts[varying[0] + 1 :])) for run in runs
    )
    if not rest:
        _name_single_scene(runs, truth)
    elif len(rest) == 1 and (methods or has_methods or is_one_method):
        for run in runs:
            if rest[0] < len(run.parts):
                run.take("scene", rest[0])
    else:
        raise _ambiguous_layout_error(runs[0], rest if len(rest) > 1 else varying)


def _ambiguous_layout_error(run: NamedRun, levels: Sequence[int]) -> InputError:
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
    first, varying = runs[0], varying_levels(runs)
    recorded = [path.name for run in runs if (path := recorded_path(run.found))]
    known = [
        text for part in first.parts for text in word_sequences(part) if scene_key(text) in KNOWN_SCENE_KEYS - {"train"}
    ]
    below = [part for level, part in enumerate(first.parts) if varying and level > varying[0] and level not in varying]
    names = [*known, *below, truth.only_scene or "", *recorded, *(first.parts[:1] if varying else [])]
    is_dataset_mean = all(run.found.kind == "imported" and "method" in run.found.stated for run in runs)
    name = next((name for name in names if not is_generic(name)), "scene")
    for run in runs:
        if name in run.parts:
            run.take("scene", run.parts.index(name))
        else:
            run.names["scene"] = "" if is_dataset_mean and not known else name
