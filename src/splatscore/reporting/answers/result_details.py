"""The tables that only some results have: fitted cameras, subsets of an index, model sizes and recorded scores."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from splatscore.metrics.registry import format_score, label_of, region_of
from splatscore.reporting.answers.regions import region_blocks
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import score_cells
from splatscore.results.details import SubsetMean
from splatscore.results.result import Result

_LPIPS_WORDS = {
    ("lpips_net", "alex"): "uses AlexNet, not VGG",
    ("lpips_net", "vgg"): "uses VGG, not AlexNet",
    ("lpips_input", "unit"): "feeds the network [0, 1], not the [−1, 1] that it was fitted on",
    ("lpips_input", "signed"): "feeds the network [−1, 1], not [0, 1]",
}


def detail_blocks(result: Result) -> list[Block]:
    parts = _pose_fit_blocks, _feed_forward_blocks, region_blocks, size_blocks, recorded_blocks
    return [block for blocks_of in parts for block in blocks_of(result)]


def _pose_fit_blocks(result: Result) -> list[Block]:
    """How far `--fit-poses` moved the cameras. The list is empty for a result without a fit."""
    if not (fit := result.details.get("pose_fit")):
        return []
    views: Mapping[str, Mapping[str, Any]] = fit["views"]
    formats = {"rotation_degrees": ".3f", "translation": ".4g", "pixels": ".2f"}
    largest = sorted(views, key=lambda name: -views[name]["pixels"])[: 3 if len(views) > 1 else 0]
    rows = [["Median", *(format(np.median([v[key] for v in views.values()]), f) for key, f in formats.items())]]
    for rank, name in enumerate(largest):
        label = f"{'Largest:' if rank == 0 else '        '} {name}"
        rows.append([label, *(format(views[name][key], spec) for key, spec in formats.items())])
    pixels = (
        "the left half of each image. All scores are of the right half"
        if result.protocol.get("fit_poses") == "left-half"
        else "the scored pixels, so compare them only with other fitted scores"
    )
    return [
        Table(["Camera moved by", "Rotation (°)", "Translation", "Pixels"], rows),
        f"The scores marked (fit) use cameras that were fitted to {pixels}.",
    ]


def _feed_forward_blocks(result: Result) -> list[Block]:
    """Give no block for a result that was scored without an index."""
    if not (index := result.details.get("index")):
        return []
    subsets = {"All targets": SubsetMean(scenes=index["scenes"], views=len(result.views), mean=result.mean)}
    if index["input_views"] and index["without_inputs"]["views"]:
        subsets["Without input frames"] = index["without_inputs"]
    subsets |= {f"{name.capitalize()} overlap": subset for name, subset in index["by_overlap"].items()}
    if len(subsets) == 1:
        return []
    scores = [score for score in result.mean if not region_of(score)]
    rows = [
        [name, f"{subset['scenes']:,}", f"{subset['views']:,}", *score_cells(subset["mean"], scores)]
        for name, subset in subsets.items()
    ]
    return [Table(["Targets", "Scenes", "Views", *map(label_of, scores)], rows)]


def recorded_blocks(result: Result) -> list[Block]:
    """Show the run's own scores beside ours, if it recorded scores of these views."""
    if not (recorded := result.details.get("recorded")):
        return []
    ours, views = recorded.get("ours", {}), recorded["views"]
    scores = [score for score in result.mean if any(score in row for row in (recorded["mean"], *views.values()))]
    if not scores:
        return []

    def row(label: str, values: Mapping[str, Any]) -> list[str]:
        return [label, *score_cells(values, scores)]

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
    if "lpips_axes" in recorded and "lpips" in scores:
        rows.insert(len(rows) - bool(ours and views), row(f"Ours, under {result.preset}", result.mean))
    table = Table([f"As {recorded['preset']} scores it", *map(label_of, scores)], rows)
    return [table, *_why_lpips_differs(result, recorded)]


def _why_lpips_differs(result: Result, recorded: Mapping[str, Any]) -> list[str]:
    """Name the cause and the preset that matches. Both are stated as facts only if they were checked."""
    views = list(recorded["views"].values())
    theirs = (_mean(views) if views else recorded["mean"]).get("lpips")
    if theirs is None or "lpips" not in result.mean:
        return []
    preset, matches = recorded["preset"], recorded.get("lpips_matches")
    ours, theirs = (format_score("lpips", float(value)) for value in (result.mean["lpips"], theirs))
    opening = f"LPIPS is {ours} here and {theirs} in the run"
    if matches is False:
        return [
            f"{opening}. The {preset} preset does not reproduce it, so the run may compute it in another way. "
            f"To search for that way, run splatscore audit --match lpips={theirs}."
        ]
    axes = recorded.get("lpips_axes", {})
    if not (cause := " and ".join(filter(None, map(_LPIPS_WORDS.get, axes.items())))):
        return []
    if matches:
        return [f"{opening}, because {preset} {cause}. --protocol {preset} matches the run, as checked on one view."]
    return [f"{opening}, probably because {preset} {cause}. --protocol {preset} computes it in that way."]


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
    """Show the sizes of both models, if the ground truth was another model."""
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
