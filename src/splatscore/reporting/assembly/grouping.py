"""Decide which results stand side by side on a page."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from splatscore.analysis.compare import compare
from splatscore.analysis.paths import distinct_names
from splatscore.formats.files import PathLike
from splatscore.metrics.registry import learn_metrics, region_of
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.wording import joined
from splatscore.protocol.signature import incomparable
from splatscore.reporting.answers.view_scores import leading_scores
from splatscore.reporting.assembly.loading import load_answer
from splatscore.results.analysis import Comparisons
from splatscore.results.answer import Answer
from splatscore.results.result import Result
from splatscore.results.suite import SuiteResult
from splatscore.scene.scene import Scene


@dataclass(eq=False)
class Group:
    """Results that are comparable with each other. The first is the baseline."""

    results: list[Result]
    scenes: list[Scene | None]
    """Each result's scene, if it is open already."""
    files: list[PathLike] = field(default_factory=list)
    """The files from which `report` can make this group again. It is empty if a result was never saved."""
    comparison: Comparisons | None = None
    scene: str = ""
    """The scene's name, if the group is one scene of a suite."""
    findings: list[Finding] = field(default_factory=list)


def arrange(
    answers: Sequence[Answer], files: Sequence[PathLike | None], scenes: Sequence[Scene]
) -> list[Answer | Group]:
    """Gather comparable results into groups, each with its comparison. Other answers keep their place.

    `files` holds the file that each answer was read from, or None.
    """
    results = [answer for answer in answers if isinstance(answer, Result)]
    by_name = {scene.name: scene for scene in scenes}
    opened = iter(scenes if len(scenes) == len(results) else [by_name.get(result.name) for result in results])
    entries: list[Answer | Group] = []
    groups: list[Group] = []
    for answer, file in zip(answers, files, strict=True):
        if not isinstance(answer, Result):
            entries += _with_scenes(answer) if isinstance(answer, SuiteResult) and not results else [answer]
            continue
        learn_metrics(answer.metrics)
        group = next((group for group in groups if not incomparable(group.results[0], answer)), None)
        if group is None:
            group = Group([], [])
            groups.append(group)
            entries.append(group)
        group.results.append(answer)
        group.scenes.append(next(opened))
        group.files += [file] if file else []
    for group in groups:
        group.results = _with_distinct_names(group.results)
        group.files = group.files if len(group.files) == len(group.results) else []
    for place, entry in enumerate(entries):
        if isinstance(entry, Comparisons):
            entries[place] = _group_of(entry, groups) or _without_results(entry)
    # A group that took its comparison's place is shown once, where either came first.
    entries = list({id(entry): entry for entry in entries}.values())
    for entry in entries:
        if isinstance(entry, Group) and entry.results[1:] and not entry.comparison:
            _compare(entry)
    return entries


def _with_distinct_names(results: Sequence[Result]) -> list[Result]:
    """Rename results that share a name, such as `renders`, in the way that `compare` does."""
    paths = [result.inputs.get("prediction", {}).get("path") for result in results]
    names = distinct_names([result.name for result in results], paths)
    return [replace(result, name=name) for result, name in zip(results, names, strict=True)]


def _group_of(comparison: Comparisons, groups: Sequence[Group]) -> Group | None:
    """Find the results that were compared: on the page, or else in the files that the comparison read."""
    for group in groups or _saved_group(comparison):
        order = [_place_of(method.mean, method.name, group.results) for method in comparison.methods]
        if not group.comparison and sorted(order) == list(range(len(group.results))):
            names = [method.name for method in comparison.methods]
            group.results = [replace(group.results[place], name=name) for place, name in zip(order, names, strict=True)]
            group.scenes, group.comparison = [group.scenes[place] for place in order], comparison
            group.files = [group.files[place] for place in order] if group.files else _result_files(comparison)
            return group
    return None


def _without_results(comparison: Comparisons) -> Comparisons:
    if len(comparison.methods[0].scenes) > 1 or not any(row.typical for row in comparison.comparisons):
        return comparison
    message = "The named views have no images, because the results that were compared were not found."
    note = Finding(
        "pictures-missing", "info", message, fix="Save each side's result with eval -o, and report those too."
    )
    return replace(comparison, findings=[*comparison.findings, note])


def _place_of(means: dict[str, float], name: str, results: Sequence[Result]) -> int:
    """Return the index of the result with these means, whatever the comparison called it, or −1."""
    alike = [
        place
        for place, result in enumerate(results)
        if (shared := means.keys() & result.mean.keys())
        and all(math.isclose(means[score], result.mean[score], rel_tol=1e-9) for score in shared)
    ]
    return min(alike, key=lambda place: results[place].name != name, default=-1)


def _result_files(comparison: Comparisons) -> list[PathLike]:
    """Return the files that were compared, if each side was one saved result."""
    saved: list[PathLike] = [path for path in comparison.inputs if Path(path).suffix.lower() == ".json"]
    return saved if len(saved) == len(comparison.inputs) == len(comparison.methods) else []


def _saved_group(comparison: Comparisons) -> list[Group]:
    results = _saved_results(_result_files(comparison))
    if not results or any(incomparable(results[0], other) for other in results[1:]):
        return []
    return [Group(results, [None] * len(results), _result_files(comparison))]


def _saved_results(paths: Sequence[PathLike]) -> list[Result]:
    """Read those of the files that still exist and hold a result."""
    results = []
    for path in paths:
        with contextlib.suppress(InputError):
            if isinstance(answer := load_answer(path), Result):
                results.append(answer)
    return results


def _with_scenes(suite: SuiteResult) -> list[Answer | Group]:
    """Return the suite, followed by a group for each scene that holds one seed of each method."""
    by_scene: dict[tuple[str, str], dict[str, Result]] = {}
    files: dict[tuple[str, str, str], PathLike] = {}
    for cell in sorted(suite.cells, key=lambda cell: cell.method != suite.baseline):
        methods = by_scene.setdefault((cell.dataset, cell.scene), {})
        if cell.result and cell.method not in methods:
            for result in _saved_results([cell.result]):
                methods[cell.method] = replace(result, name=cell.method)
                files[cell.dataset, cell.scene, cell.method] = cell.result
    seeds = ", first seed" if len({cell.seed for cell in suite.cells}) > 1 else ""
    groups = []
    for (dataset, scene), methods in by_scene.items():
        results = list(methods.values())
        if results := [result for result in results if not incomparable(results[0], result)]:
            saved = [files[dataset, scene, result.name] for result in results]
            groups.append(Group(results, [None] * len(results), saved, scene=scene + seeds))
    gone = {
        f"{c.method} on {c.scene}" for c in suite.cells if c.result and c.method not in by_scene[c.dataset, c.scene]
    }
    if gone:
        message = f"The saved results of {joined(sorted(gone))} have moved, so their views and images are missing."
        suite = replace(suite, findings=[*suite.findings, Finding("pictures-missing", "warning", message)])
    return [suite, *groups]


def _compare(group: Group) -> None:
    """Compare the results on the page's leading scores, and on the first of those in each region."""
    leading = leading_scores(group.results)
    regional = [score for score in group.results[0].mean if score == f"{region_of(score)}/{leading[0]}"]
    shared = [score for score in [*leading, *regional] if all(score in result.mean for result in group.results)]
    try:
        group.comparison = compare({result.name: result for result in group.results}, shared)
    except InputError as error:
        group.findings.append(
            Finding("not-compared", "warning", f"These results were not tested against each other. {error}")
        )
