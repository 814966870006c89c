"""A run's recorded scores beside ours, and the sizes of two models that were scored against each other."""

from collections.abc import Mapping
from typing import Any

from splatscore.model.measures import format_score, label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.results.result import Result


def recorded_blocks(result: Result) -> list[Block]:
    """Nothing, unless the run recorded scores of these views."""
    if not (recorded := result.details.get("recorded")):
        return []
    ours, views = recorded.get("ours", {}), recorded["views"]
    scores = [score for score in result.mean if any(score in row for row in (recorded["mean"], *views.values()))]
    if not scores:
        return []

    def row(label: str, values: Mapping[str, Any]) -> list[str]:
        return [label, *(format_score(s, float(values[s])) if values.get(s) is not None else "" for s in scores)]

    count, rows = recorded["count"], []
    if recorded["mean"]:
        rows.append(row(f"Recorded, mean of {count}" if count else "Recorded", recorded["mean"]))
    if views and (len(views) != count or not recorded["mean"]):
        rows.append(row(f"Recorded, these {len(views)}", _mean(list(views.values()))))
    if ours:
        rows.append(row("Ours", ours["mean"]))
    if ours and views:
        gaps = _largest_gaps(views, ours["views"])
        rows.append(["Largest gap in a view", *(f"{gaps[score]:.1e}" if score in gaps else "" for score in scores)])
    return [Table([f"As {recorded['preset']} scores it", *map(label_of, scores)], rows)]


def _mean(views: list[Mapping[str, Any]]) -> dict[str, float]:
    known = [score for score in views[0] if all(view.get(score) is not None for view in views)]
    return {score: sum(float(view[score]) for view in views) / len(views) for score in known}


def _largest_gaps(recorded: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, float]:
    gaps: dict[str, float] = {}
    for name, scores in recorded.items():
        for score, value in ours[name].items():
            if scores.get(score) is not None and value is not None:
                gap = 0 if value == scores[score] else abs(float(value) - float(scores[score]))
                gaps[score] = max(gap, gaps.get(score, 0))
    return gaps


def size_blocks(result: Result) -> list[Block]:
    """Nothing, unless the truth was another model."""
    if not (sizes := result.details.get("sizes")):
        return []
    whole = sizes["truth"]["bytes"]
    rows = [
        [
            size["name"] or side,
            f"{size['splats']:,}",
            str(size["sh_degree"]),
            f"{size['bytes']:,}" if size["bytes"] else "",
            f"{size['bytes'] / whole:.1%}" if size["bytes"] and whole else "",
        ]
        for side, size in sizes.items()
    ]
    cameras = result.details["cameras"]
    source = "a generated orbit" if cameras["from"] == "orbit" else cameras["from"] or "a dataset"
    seen = f"Seen from {len(result.views)} cameras of {source}, at {cameras['size'][0]}×{cameras['size'][1]}."
    return [Table(["Model", "Splats", "SH degree", "Bytes", "Share"], rows), seen]
