"""The table of a feed-forward result: its mean without input frames, and by overlap class."""

from splatscore.metrics.registry import format_score, label_of, region_of
from splatscore.reporting.blocks import Block, Table
from splatscore.results.details import SubsetMean
from splatscore.results.result import Result


def feed_forward_blocks(result: Result) -> list[Block]:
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
        [
            name,
            f"{subset['scenes']:,}",
            f"{subset['views']:,}",
            *(format_score(score, float(subset["mean"][score])) if score in subset["mean"] else "" for score in scores),
        ]
        for name, subset in subsets.items()
    ]
    return [Table(["Targets", "Scenes", "Views", *map(label_of, scores)], rows)]
