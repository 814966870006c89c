"""Add to a feed-forward result the mean without its input frames, and the mean of each overlap class."""

from dataclasses import replace

from splatscore.metrics.means import by_scene, scene_of, summarise
from splatscore.model.finding import Finding
from splatscore.protocol.axes import Protocol
from splatscore.results.answer import plain
from splatscore.results.details import IndexDetails, SubsetMean
from splatscore.results.result import Result, ViewScores

_LEAST_SMALL_OVERLAP = 0.05
_OVERLAP_CLASSES = {"small": 0.3, "medium": 0.55, "large": 0.8, "larger": float("inf")}
"""The largest overlap in each of NoPoSplat's classes. It reports no class above 0.8."""


def overlap_class(overlap: float) -> str:
    # NoPoSplat tests the lower limit only for the first class, so less overlap falls through to the second.
    if overlap < _LEAST_SMALL_OVERLAP:
        return "medium"
    return next(name for name, most in _OVERLAP_CLASSES.items() if overlap <= most)


def with_index_summary(result: Result, protocol: Protocol) -> Result:
    if not (index := result.details.get("index")):
        return result

    def subset(views: list[ViewScores]) -> SubsetMean:
        return {"scenes": len(by_scene(views)), "views": len(views), "mean": plain(summarise(views, protocol))}

    listed, overlap, count = {*index["input_views"]}, index["overlap"], len(result.views)
    inputs = [view.name for view in result.views if view.name in listed]
    classes: dict[str, list[ViewScores]] = {name: [] for name in _OVERLAP_CLASSES}
    for view in result.views:
        if (scene := scene_of(view.name)) in overlap:
            classes[overlap_class(overlap[scene])].append(view)
    summary: IndexDetails = {
        "path": index["path"],
        "hash": index["hash"],
        "scenes": len(by_scene(result.views)),
        "input_views": inputs,
        "without_inputs": subset([view for view in result.views if view.name not in listed]),
        "by_overlap": {name: subset(views) for name, views in classes.items() if views},
    }
    findings = list(result.findings)
    if inputs:
        message = (
            f"{len(inputs):,} of the {count:,} target frames ({len(inputs) / count:.0%}) are also input frames, "
            "which a model can copy. The benchmark's mean includes them."
        )
        findings.append(Finding("targets-are-inputs", "info", message, {"count": len(inputs), "targets": count}))
    if tiny := [scene for scene in by_scene(classes["medium"]) if overlap[scene] < _LEAST_SMALL_OVERLAP]:
        message = f"NoPoSplat counts an overlap under 0.05 as medium, not small. Scenes affected: {len(tiny)}."
        findings.append(Finding("benchmark-rule", "info", message))
    # Most targets are held out and some are not, so neither answer would be true of the result.
    held_out = None if inputs else result.held_out
    return replace(result, held_out=held_out, details={**result.details, "index": summary}, findings=findings)
