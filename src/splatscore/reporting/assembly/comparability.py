"""Tell apart the results on a page that do not stand side by side, and say why they are not comparable."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from splatscore.analysis.paths import distinct_parts
from splatscore.model.finding import Finding
from splatscore.model.wording import joined
from splatscore.protocol.axes import axes_of
from splatscore.protocol.signature import incomparable, scoring_differences
from splatscore.reporting.assembly.grouping import Group
from splatscore.results.answer import Answer
from splatscore.results.geometry import GeometryResult
from splatscore.results.poses import TrajectoryResult
from splatscore.results.result import Result


def group_titles(groups: Sequence[Group]) -> dict[Group, str]:
    """Name each group by its results. Add the scene, the preset or the file where the groups differ in it."""
    scenes = _short_names([_scene_path(group.results[0]) for group in groups])
    several_presets = len({group.results[0].preset for group in groups}) > 1
    titles = {}
    for group in groups:
        scene = f" on {scenes[_scene_path(group.results[0])]}" if len(scenes) > 1 else ""
        preset = f" under {group.results[0].preset}" if several_presets else ""
        titles[group] = group.scene or joined(result.name for result in group.results) + scene + preset
    counts = Counter(titles.values())
    for number, group in enumerate(groups, 1):
        if counts[titles[group]] > 1:
            titles[group] += f" ({Path(group.files[0]).name if group.files and not group.scene else number})"
    return titles


def _scene_path(result: Result) -> str:
    """Return the dataset's path. Ground truth that a trainer saved is in a folder such as gt, so its run is used."""
    truth, prediction = result.inputs.get("truth", {}), result.inputs.get("prediction", {})
    return (prediction.get("run") if truth.get("prepared") else None) or truth.get("path") or "arrays"


def _short_names(paths: Sequence[str]) -> dict[str, str]:
    """Name the paths by their last parts, or else by the first parts in which they differ."""
    paths = list(dict.fromkeys(paths))
    distinct = distinct_parts(paths)
    choices = [Path(path).name for path in paths], [part.partition("/")[0] for part in distinct]
    names = next((names for names in choices if len(set(names)) == len(paths) and all(names)), distinct)
    return {path: name or Path(path).name for path, name in zip(paths, names, strict=True)}


def not_comparable(entries: Sequence[Answer | Group], titles: Mapping[Group, str]) -> list[Finding]:
    """Say which scores on the page must not be read side by side. Warnings come before notes."""
    groups = [entry for entry in entries if isinstance(entry, Group) and not entry.scene]
    findings = [
        *_between_groups(groups, titles),
        *_between_protocols([entry for entry in entries if isinstance(entry, TrajectoryResult)]),
        *_between_protocols([entry for entry in entries if isinstance(entry, GeometryResult)]),
    ]
    return sorted(findings, key=lambda finding: finding.severity != "warning")


def _between_groups(groups: Sequence[Group], titles: Mapping[Group, str]) -> Iterator[Finding]:
    """Results of different scenes under one protocol are nothing wrong, so they get only a note."""
    for index, group in enumerate(groups[1:], 1):
        result = group.results[0]
        earlier = next((each for each in groups[:index] if _is_same_scene(each.results[0], result)), groups[0])
        other = earlier.results[0]
        if reasons := incomparable(other, result):
            is_mistake = (
                _is_same_scene(other, result)
                or other.preset != result.preset
                or bool(scoring_differences(other.protocol, result.protocol, result.mean))
            )
            fix = "Score both under one protocol, or use audit to see what the difference is worth."
            yield _finding(titles[group], titles[earlier], reasons, fix if is_mistake else None)


def _is_same_scene(a: Result, b: Result) -> bool:
    if a.truth_hash == b.truth_hash or _scene_path(a) == _scene_path(b):
        return True
    # The scenes of a benchmark may name their views alike, but then they also prepare the ground truth alike.
    has_same_views = {view.name for view in a.views} == {view.name for view in b.views}
    return has_same_views and any(a.protocol.get(axis) != b.protocol.get(axis) for axis in axes_of("truth"))


def _between_protocols(results: Sequence[TrajectoryResult | GeometryResult]) -> Iterator[Finding]:
    """One preset may have other settings for each scene, such as a threshold. That alone gives no warning."""
    for index, result in enumerate(results):
        for other in results[:index]:
            presets = [each.signature.partition("|")[0] for each in (result, other)]
            reasons = [
                f"{axis} ({other.protocol.get(axis)} against {result.protocol.get(axis)})"
                for axis in {**other.protocol, **result.protocol}
                if axis != "name" and other.protocol.get(axis) != result.protocol.get(axis)
            ]
            if reasons and (other.truth_hash == result.truth_hash or presets[0] != presets[1]):
                names = f"{result.name} under {presets[0]}", f"{other.name} under {presets[1]}"
                yield _finding(*names, reasons, "Score both under one protocol.")
                break


def _finding(later: str, earlier: str, reasons: list[str], fix: str | None) -> Finding:
    """The finding is a warning if there is something to fix. The reasons give the earlier result's value first."""
    message = f"The scores of {earlier} are not comparable with those of {later}. They differ in {joined(reasons)}."
    return Finding("not-comparable", "warning" if fix else "info", message, {"differences": reasons}, fix=fix)
