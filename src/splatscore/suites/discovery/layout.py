"""Tell from each run's path, and from its ground truth, which method, dataset, scene and seed it is.

Seeds and timestamps are known by their form. Scenes are known by evidence, in `scenes.py`. The names
that are then left, and that differ between runs, make up the method.
"""

import re
from collections.abc import Iterable, Sequence

from splatscore.model.benchmarks import BENCHMARKS, dataset_named, scene_key
from splatscore.stats.run_scores import grouped
from splatscore.suites.discovery.ground_truth import GroundTruth
from splatscore.suites.discovery.named_run import NamedRun, varying_levels
from splatscore.suites.discovery.scenes import find_scenes
from splatscore.suites.discovery.search import Found
from splatscore.suites.discovery.words import (
    ITERATION,
    KNOWN_SCENE_KEYS,
    USUAL_SEEDS,
    is_generic,
    is_method_name,
    word_sequences,
)


def name_runs(found: Sequence[Found], truth: GroundTruth) -> tuple[list[NamedRun], list[Found]]:
    """Return the runs with their names, and whatever fits no scene while other runs do."""
    runs = list(map(NamedRun, found))
    find_scenes(runs, truth)
    strays = [run.found for run in runs if "scene" not in run.names]
    runs = [run for run in runs if "scene" in run.names]
    _find_iterations(runs)
    _find_numbered_seeds(runs)
    _find_datasets(runs)
    _find_methods(runs)
    if logs := _logs(runs):
        # Their paths have taken part in naming the other runs, so those are named again.
        runs, strays = name_runs([each for each in found if each not in logs], truth)
        return runs, [*strays, *logs]
    _separate_experiments(runs)
    for run in runs:
        # A folder above the scenes that all runs share, and that names no method, is their dataset.
        left = [level for level in range(1, run.scene_level or 0) if not is_generic(run.parts[level])]
        if left and not run["dataset"]:
            run.take("dataset", left[-1])
    for role in "scene", "dataset":
        spellings: dict[str, str] = {}
        for run in runs:
            key = scene_key(run[role]) if role == "scene" else dataset_named(run[role]) or run[role].casefold()
            run.names[role] = spellings.setdefault(key, run[role])
    return runs, strays


def _logs(runs: Sequence[NamedRun]) -> list[Found]:
    """Return the files of scores that only log or summarise the runs in the same tree."""
    cells = {(run["method"], scene_key(run["scene"])) for run in runs if not run.found.may_be_log}
    scenes = {scene for _, scene in cells}
    methods = {method for method, _ in cells}

    def is_log(run: NamedRun) -> bool:
        method, scene = run["method"], scene_key(run["scene"])
        is_inside_method = method not in methods and method.partition("/")[0] in methods
        return (method, scene) in cells or is_inside_method or scene not in scenes | KNOWN_SCENE_KEYS

    return [run.found for run in runs if cells and run.found.may_be_log and is_log(run)]


def _separate_experiments(runs: Sequence[NamedRun]) -> None:
    """Give a row to each folder such as `run2` or `2024-05-01` that holds several scenes, if nothing else names it.

    Such folders are often different experiments, so their runs must not be averaged or replace one another.
    """

    def timestamp(run: NamedRun) -> str:
        return " ".join(text for level, text in run.timestamps.items() if level < (run.scene_level or 0))

    by_method = grouped([run for run in runs if "method" not in run.found.stated], lambda run: run["method"])
    for method, own in by_method.items():
        by_time = grouped(own, timestamp)
        cells = [{(run["scene"], run["seed"]) for run in alike} for alike in by_time.values()]
        has_repeats = sum(map(len, cells)) > len(set().union(*cells))
        if has_repeats and any(len({scene for scene, _ in each}) > 1 for each in cells):
            for run in own:
                run.names["method"] = f"{method} {timestamp(run)}".strip()
        elif len(by_method) == 1 and all(map(_is_in_numbered_folder, own)):
            for run in own:
                run.names |= {"method": run.found.parts[1], "seed": ""}
                run.pattern[1] = "{method}"


def _is_in_numbered_folder(run: NamedRun) -> bool:
    is_above_scene = run.seed_level == 1 and (run.scene_level or 0) > 1
    return is_above_scene and not run.parts[1] and "seed" not in run.found.parts[1].lower()


def _find_iterations(runs: Iterable[NamedRun]) -> None:
    """Read an iteration only below the scene, since `iter_7000/garden` and `iter_30000/garden` are two rows."""
    for run in runs:
        for level in range((run.scene_level or 0) + 1, len(run.parts)):
            match, above = ITERATION.fullmatch(run.parts[level]), run.found.parts[level - 1]
            if match and (above == "test" if match[0].startswith("ours") else run.scene_level or level > 1):
                run.version.append(match[1])
                run.cut(level, match[0], match[0].removesuffix(match[1]) + "*")


def _find_numbered_seeds(runs: Sequence[NamedRun]) -> None:
    """Read bare numbers such as 0, 1 and 2 as seeds. 7000 and 30000, or 3, 6 and 9, are settings of a method."""
    numbered = {
        run: (level, match)
        for run in runs
        for level, part in enumerate(run.parts)
        if level and "seed" not in run.names and (match := re.fullmatch(r"s?(\d+)", part))
    }
    numbers = sorted({int(match[1]) for _, match in numbered.values()})
    counts_up = bool(numbers) and numbers == list(range(numbers[0], numbers[0] + len(numbers))) and numbers[0] < 2
    if counts_up or USUAL_SEEDS.intersection(numbers):
        for run, (level, _) in numbered.items():
            run.take("seed", level)


def _find_datasets(runs: Sequence[NamedRun]) -> None:
    for run in runs:
        found = [(level, part) for level, part in enumerate(run.parts) if dataset_named(part)]
        if level := run.scene_level:
            longest_first = sorted(word_sequences(run.parts[level]), key=len, reverse=True)
            found += [(level, text) for text in longest_first if len(text) > 2 and dataset_named(text)]
        if found and "dataset" not in run.names:
            run.take("dataset", *found[0])
    for alike in grouped(runs, lambda run: (len(run.parts), run.scene_level)).values():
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
    if any(map(is_method_name, names)) or any(run["dataset"] and run.parts[level] for run in runs):
        return False
    # Two folders with one scene each may just as well be two methods.
    is_more_than_that = len(varying_levels(runs)) > 1 or len(names) < len(pairs)
    return len(names) > 1 and len(pairs) == len(dict(pairs)) and is_more_than_that


def _known_datasets(scenes: set[str]) -> dict[str, str]:
    """Assign scenes to the benchmarks that have most of them. One `kitchen` among unknown scenes is not enough."""
    are_all_known, assigned = all(scene_key(scene) in KNOWN_SCENE_KEYS for scene in scenes), dict[str, str]()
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

    informative = {run: [level for level in own_levels(run) if not is_generic(run.parts[level])] for run in runs}
    are_several = any(informative.values())
    for run in runs:
        common = [level for level, part in enumerate(run.parts) if part and part in shared]
        useful = [level for level in common if not is_generic(run.parts[level])]
        # Beside `ours`, even `model` is a method. A single method is named after the folder that holds it.
        levels = informative[run] or (own_levels(run)[:1] if are_several else []) or useful[-1:] or common[:1]
        run.names["method"] = "/".join(run.parts[level] for level in levels) or run.found.path.parent.name or "method"
        for level in levels:
            run.cut(level, run.parts[level], "{method}")
    _prefer_saved_names(runs)


def _prefer_saved_names(runs: Sequence[NamedRun]) -> None:
    """Use the names inside saved results, where their files have names such as 001.json."""
    saved = [run.found.scores.method if run.found.scores else "" for run in runs]
    cells = {(name, run["dataset"], run["scene"], run["seed"]) for name, run in zip(saved, runs, strict=True)}
    if all(saved) and len(cells) == len(runs) and len(set(saved)) < len({run["method"] for run in runs}) == len(runs):
        for name, run in zip(saved, runs, strict=True):
            run.names["method"] = name
