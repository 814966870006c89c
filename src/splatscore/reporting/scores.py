"""A result as tables."""

from splatscore.model.measures import format_score, label_of, measure_of
from splatscore.model.result import Result, ViewScores
from splatscore.reporting.blocks import Block, Table


def worst_first(result: Result) -> list[ViewScores]:
    """The views, by the first of the result's scores."""
    score = next(iter(result.mean))
    measure = measure_of(score)
    views = [view for view in result.views if score in view.scores]
    return sorted(views, key=lambda view: view.scores[score], reverse=bool(measure and not measure.higher_is_better))


def result_blocks(result: Result) -> list[Block]:
    """The means, the worst views and the signature."""
    scores = list(result.mean)
    count = len(result.views)
    rows = [
        [f"Mean of {count} view{'s' * (count != 1)}", *(format_score(score, result.mean[score]) for score in scores)]
    ]
    for rank, view in enumerate(worst_first(result)[:3] if count > 1 else []):
        label = f"{'Worst:' if rank == 0 else '      '} {view.name}"
        rows.append(
            [label, *(format_score(score, view.scores[score]) if score in view.scores else "" for score in scores)]
        )
    strong = frozenset((0, column) for column in range(len(scores) + 1))
    return [Table([result.name, *map(label_of, scores)], rows, strong=strong), f"Signature: {result.signature}"]
