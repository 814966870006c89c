"""Region, depth and normal scores as tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median

from splatscore.metrics.registry import format_score, known_metrics, label_of, region_of
from splatscore.reporting.blocks import Block, Table
from splatscore.results.breakdown import Breakdown
from splatscore.results.result import Result

_WHOLE = "Whole image"
_MAIN_GEOMETRY_SCORES = ("depth_rmse", "depth_coverage", "normal_rmse")


def region_blocks(result: Result) -> list[Block]:
    """Tables of a result's regions, depth and normals. There are none if it has only whole-image scores."""
    regions, mean = result.details.get("regions", {}), result.mean
    blocks: list[Block] = []
    if regions:
        names = _present(known_metrics("image"), mean, regions)
        rows = [
            [
                f"{name} (box)" if facts["scored_on"] == "box" else name,
                f"{facts['share']:.2%}",
                *(str(facts[count]) for count in ("scored", "hidden", "too_small")),
                *_cells(mean, name, names),
            ]
            for name, facts in regions.items()
        ]
        blocks.append(Table(["Region", "Pixels", "Views", "Hidden", "Too small", *map(label_of, names)], rows))
    for heading, metrics in ("Depth", known_metrics("depth")), ("Normals (degrees)", known_metrics("normal")):
        if names := _present(metrics, mean, [""]):
            rows = [[region or _WHOLE, *_cells(mean, region, names)] for region in ["", *regions]]
            blocks.append(Table([heading, *map(label_of, names)], rows))
    return blocks + _depth_notes(result)


def _depth_notes(result: Result) -> list[Block]:
    details = result.details.get("depth", {})
    notes = []
    if drawn := details.get("rendered"):
        notes.append(f"Depth is the {drawn['kind']} depth, where opacity is at least {drawn['opacity_threshold']:g}.")
    if scale := details.get("truth", {}).get("scale"):
        notes.append(f"One step of the true depth is {scale:g}.")
    if fits := details.get("alignment", {}).get("fits"):
        scale, shift = (median(fit[part] for fit in fits.values()) for part in ("scale", "shift"))
        notes.append(
            f"Each view is aligned to the ground truth ({details['alignment']['kind']}), "
            f"with a median scale of {scale:.4g} and shift of {shift:.4g}. Errors are in the ground truth's units."
        )
    return [" ".join(notes)] if notes else []


def breakdown_blocks(breakdown: Breakdown) -> list[Block]:
    """One table by number of training views, and one by component."""
    rows = breakdown.rows
    scores = {score: 0.0 for row in rows for score in row.mean}
    regions = [region for region in dict.fromkeys(map(region_of, scores)) if region]
    labels = [[row.name, "?" if row.training_views is None else str(row.training_views)] for row in rows]
    names = _present([*known_metrics("image"), *_MAIN_GEOMETRY_SCORES], scores, [""])
    cells = [[*label, str(row.runs), *_cells(row.mean, "", names)] for label, row in zip(labels, rows, strict=True)]
    columns = ["Method", "Training views"]
    blocks: list[Block] = [Table([*columns, "Runs", *map(label_of, names)], cells, "By number of training views")]
    if regions:
        names = _present([*known_metrics("image"), *_MAIN_GEOMETRY_SCORES], scores, regions)
        cells = [
            [region, *label, *_cells(row.mean, region, names)]
            for region in regions
            for label, row in zip(labels, rows, strict=True)
        ]
        blocks.append(Table(["Component", *columns, *map(label_of, names)], cells, "By component", (0, 1)))
    return blocks


def breakdown_rows(breakdown: Breakdown) -> list[list[object]]:
    """Every score with all its digits, a row for each method, number of training views and region."""
    scores = dict.fromkeys(score for row in breakdown.rows for score in row.mean)
    names = list(dict.fromkeys(score.removeprefix(f"{region_of(score)}/") for score in scores))
    rows: list[list[object]] = [
        [row.name, row.training_views, row.runs, region, *(row.mean.get(_within(region, name)) for name in names)]
        for row in breakdown.rows
        for region in dict.fromkeys(map(region_of, row.mean))
    ]
    return [["method", "training_views", "runs", "region", *names], *rows]


def _within(region: str, name: str) -> str:
    return f"{region}/{name}" if region else name


def _present(names: Iterable[str], scores: Mapping[str, float], regions: Collection[str]) -> list[str]:
    return [name for name in names if any(_within(region, name) in scores for region in regions)]


def _cells(scores: Mapping[str, float], region: str, names: Sequence[str]) -> list[str]:
    values = [scores.get(_within(region, name)) for name in names]
    return ["" if value is None else format_score(name, value) for name, value in zip(names, values, strict=True)]
