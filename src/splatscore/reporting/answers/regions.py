"""Region, depth and normal scores as tables."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import median

from splatscore.metrics.registry import known_metrics, label_of
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import score_cells
from splatscore.results.result import Result

_WHOLE = "Whole image"


def region_blocks(result: Result) -> list[Block]:
    """Tables of a result's regions, depth and normals. There are none if it has only whole-image scores."""
    regions, mean = result.details.get("regions", {}), result.mean
    blocks: list[Block] = []
    if regions:
        names = present_in(known_metrics("image"), mean, regions)
        rows = [
            [
                f"{name} (box)" if facts["scored_on"] == "box" else name,
                f"{facts['share']:.2%}",
                *(str(facts[count]) for count in ("scored", "hidden", "too_small")),
                *region_cells(mean, name, names),
            ]
            for name, facts in regions.items()
        ]
        blocks.append(Table(["Region", "Pixels", "Views", "Hidden", "Too small", *map(label_of, names)], rows))
    for heading, metrics in ("Depth", known_metrics("depth")), ("Normals (degrees)", known_metrics("normal")):
        if names := present_in(metrics, mean, [""]):
            rows = [[region or _WHOLE, *region_cells(mean, region, names)] for region in ["", *regions]]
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


def in_region(region: str, name: str) -> str:
    return f"{region}/{name}" if region else name


def present_in(names: Iterable[str], scores: Collection[str], regions: Collection[str]) -> list[str]:
    return [name for name in names if any(in_region(region, name) in scores for region in regions)]


def region_cells(scores: Mapping[str, float], region: str, names: Sequence[str]) -> list[str]:
    return score_cells(scores, (in_region(region, name) for name in names))
