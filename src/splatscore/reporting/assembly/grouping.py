"""Which results stand side by side, and which of their views get pictures."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from splatscore.analysis.compare import compare
from splatscore.analysis.paths import distinct_names
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.measures import region_of
from splatscore.protocol.signature import incomparable
from splatscore.reporting.assembly.loading import load_answer
from splatscore.reporting.page.chapters.results import leading_scores
from splatscore.reporting.scores import worst_first
from splatscore.reporting.wording import joined, label
from splatscore.results.analysis import Comparisons
from splatscore.results.answer import Answer
from splatscore.results.result import Result
from splatscore.results.suite import SuiteResult
from splatscore.scene.scene import Scene


@dataclass
class Group:
    """Comparable results, the baseline first."""

    results: list[Result]
    scenes: list[Scene | None]
    comparison: Comparisons | None = None
    scene: str = ""
    """Its name, where it is one scene of a suite."""
    findings: list[Finding] = field(default_factory=list)


def arrange(answers: Sequence[Answer], scenes: Sequence[Scene]) -> list[Answer | Group]:
    """The answers in their order, with results gathered into groups and joined by the comparison that is theirs."""
    results = [answer for answer in answers if isinstance(answer, Result)]
    by_name = {scene.name: scene for scene in scenes}
    opened = iter(scenes if len(scenes) == len(results) else [by_name.get(result.name) for result in results])
    entries: list[Answer | Group] = []
    groups: list[Group] = []
    for answer in answers:
        if not isinstance(answer, Result):
            entries += _with_scenes(answer) if isinstance(answer, SuiteResult) and not results else [answer]
            continue
        group = next((group for group in groups if not incomparable(group.results[0], answer)), None)
        if group is None:
            group = Group([], [], findings=[_apart(groups[0].results[0], answer)] if groups else [])
            groups.append(group)
            entries.append(group)
        group.results.append(answer)
        group.scenes.append(next(opened))
    for group in groups:
        group.results = _named_apart(group.results)
    for place, entry in enumerate(entries):
        if isinstance(entry, Comparisons):
            entries[place] = _group_of(entry, groups) or _without_results(entry)
    # A group that took its comparison's place is shown once, where either came first.
    entries = list({id(entry): entry for entry in entries}.values())
    for entry in entries:
        if isinstance(entry, Group) and entry.results[1:] and not entry.comparison:
            _compare(entry)
    return entries


def _apart(first: Result, other: Result) -> Finding:
    reasons = incomparable(first, other)
    same_truth = first.inputs.get("truth", {}).get("path") == other.inputs.get("truth", {}).get("path")
    return Finding(
        "not-comparable",
        "warning" if same_truth else "info",
        f"The scores of {other.name} are not comparable with those of {first.name}: they differ in {joined(reasons)}.",
        {"differences": reasons},
        fix="Score both under one protocol, or see what the difference is worth with audit." if same_truth else None,
    )


def _named_apart(results: Sequence[Result]) -> list[Result]:
    """Results of one name, such as `renders`, are told apart as `compare` tells them."""
    paths = [result.inputs.get("prediction", {}).get("path") for result in results]
    names = distinct_names([result.name for result in results], paths)
    return [replace(result, name=name) for result, name in zip(results, names, strict=True)]


def _group_of(comparison: Comparisons, groups: Sequence[Group]) -> Group | None:
    """The results that were compared: those on the page, or else those in the files that the comparison read."""
    for group in groups or _saved_group(comparison):
        order = [_place_of(method.mean, method.name, group.results) for method in comparison.methods]
        if not group.comparison and sorted(order) == list(range(len(group.results))):
            names = [method.name for method in comparison.methods]
            group.results = [replace(group.results[place], name=name) for place, name in zip(order, names, strict=True)]
            group.scenes, group.comparison = [group.scenes[place] for place in order], comparison
            return group
    return None


def _without_results(comparison: Comparisons) -> Comparisons:
    if len(comparison.methods[0].scenes) > 1 or not any(row.typical for row in comparison.comparisons):
        return comparison
    message = "The named views have no pictures, as the results that were compared are not at hand."
    note = Finding(
        "pictures-missing", "info", message, fix="Save one result a side with eval -o, and report those too."
    )
    return replace(comparison, findings=[*comparison.findings, note])


def _place_of(means: dict[str, float], name: str, results: Sequence[Result]) -> int:
    """Of the result with these means, whatever the comparison called it; −1 if there is none."""
    alike = [
        place
        for place, result in enumerate(results)
        if (shared := means.keys() & result.mean.keys())
        and all(math.isclose(means[score], result.mean[score], rel_tol=1e-9) for score in shared)
    ]
    return min(alike, key=lambda place: results[place].name != name, default=-1)


def _saved_group(comparison: Comparisons) -> list[Group]:
    results = _saved_results(comparison.inputs) if len(comparison.inputs) == len(comparison.methods) else []
    if not results or any(incomparable(results[0], other) for other in results[1:]):
        return []
    return [Group(results, [None] * len(results))]


def _saved_results(paths: Sequence[str | Path]) -> list[Result]:
    """Those of the files that are still there, and hold results."""
    results = []
    for path in paths:
        with contextlib.suppress(InputError):
            if isinstance(answer := load_answer(path), Result):
                results.append(answer)
    return results


def _with_scenes(suite: SuiteResult) -> list[Answer | Group]:
    """The suite, and then a group for each scene, with one seed of each method."""
    by_scene: dict[tuple[str, str], dict[str, Result]] = {}
    for cell in sorted(suite.cells, key=lambda cell: cell.method != suite.baseline):
        methods = by_scene.setdefault((cell.dataset, cell.scene), {})
        if cell.result and cell.method not in methods:
            for result in _saved_results([cell.result]):
                methods[cell.method] = replace(result, name=cell.method)
    seeds = ", first seed" * (len({cell.seed for cell in suite.cells}) > 1)
    groups = []
    for (_, scene), methods in by_scene.items():
        results = list(methods.values())
        if results := [result for result in results if not incomparable(results[0], result)]:
            groups.append(Group(results, [None] * len(results), scene=scene + seeds))
    gone = {
        f"{c.method} on {c.scene}" for c in suite.cells if c.result and c.method not in by_scene[c.dataset, c.scene]
    }
    if gone:
        message = f"The saved results of {joined(sorted(gone))} have moved, so their views and pictures are missing."
        suite = replace(suite, findings=[*suite.findings, Finding("pictures-missing", "warning", message)])
    return [suite, *groups]


def _compare(group: Group) -> None:
    """On the scores that lead the page, and on the first of those in each region. `compare` itself tests the rest."""
    leading = leading_scores(group.results)
    regional = [score for score in group.results[0].mean if score == f"{region_of(score)}/{leading[0]}"]
    shared = [score for score in [*leading, *regional] if all(score in result.mean for result in group.results)]
    try:
        group.comparison = compare(*group.results, metrics=shared)
    except InputError as error:
        group.findings.append(
            Finding("not-compared", "warning", f"These results were not tested against each other. {error}")
        )


def pictured_views(group: Group) -> tuple[dict[str, str], str]:
    """Why each view is shown, by name and most telling first, and the rule in words."""
    ranked = [view.name for view in worst_first(group.results[0])]
    score = label(next(iter(group.results[0].mean)))
    rows = [row for row in group.comparison.comparisons if row.typical] if group.comparison else []
    if not rows:
        last = len(ranked) - 1
        places = (0, "Worst"), (last, "Best"), (last // 2, "Median"), (1, "Second worst"), (2, "Third worst")
        roles: dict[str, str] = {}
        for place, role in places:
            roles.setdefault(ranked[min(place, last)], role)
        whose = f" for {group.results[0].name}" * (len(group.results) > 1)
        return roles, f"the worst, the best, the median and the next two worst, by {score}{whose}"
    rows = [row for row in rows if row.metric == rows[0].metric]
    candidates: dict[str, dict[str, list[str]]] = {}
    for row in rows:
        for role, view in ("Typical", row.typical), ("Gain", row.gain), ("Regression", row.regression):
            assert view
            candidates.setdefault(view.name, {}).setdefault(role, []).append(row.candidate)
    roles = {
        name: "; ".join(role + f" for {joined(names)}" * (len(rows) > 1) for role, names in by_role.items())
        for name, by_role in candidates.items()
    }
    rule = f"the median (typical), 90% (gain) and 10% (regression) quantiles of the {label(rows[0].metric)} gain"
    if len(rows) == 1:
        roles.setdefault(ranked[0], f"Worst of {group.results[0].name}")
        rule += ", and the baseline's worst"
    return roles, rule
