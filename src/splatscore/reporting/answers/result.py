"""A result as tables. Its chapter is in `result_chapter.py`, which is not imported just to print a result."""

from typing import Any

from splatscore.formats.results import result_rows as result_rows
from splatscore.metrics.means import by_scene
from splatscore.metrics.registry import known_metrics, label_of, metric_of, region_of
from splatscore.model.wording import counted
from splatscore.reporting.answers.result_details import detail_blocks
from splatscore.reporting.blocks import Block
from splatscore.reporting.table_text import decision_lines, headline_table, score_cells
from splatscore.results.result import Result, ViewScores


def result_blocks(result: Result) -> list[Block]:
    """The means, the worst views, any regions and geometry, and the signature."""
    scores = [score for score in result.mean if _is_of_whole_images(score)]
    count = len(result.views)
    scenes = len(by_scene(result.views)) if result.protocol.get("mean_over") == "scenes" else 1
    units = counted(scenes, "scene") if scenes > 1 else counted(count, "view")
    rows = [[f"Mean of {units}", *score_cells(result.mean, scores)]]
    for rank, view in enumerate(_worst_first(result)[:3] if count > 1 else []):
        rows.append([f"{'Worst:' if rank == 0 else '      '} {view.name}", *score_cells(view.scores, scores)])
    return [
        headline_table([result.name, *map(label_of, scores)], rows),
        *detail_blocks(result),
        *decision_lines(result.decisions),
        f"Signature: {result.signature}",
    ]


def result_chapter(result: Result) -> Any:
    from splatscore.reporting.answers.result_chapter import results_chapter

    return results_chapter([result], None)


def _worst_first(result: Result) -> list[ViewScores]:
    """Sort the views by the first of the result's scores."""
    score = next(iter(result.mean))
    metric = metric_of(score)
    views = [view for view in result.views if score in view.scores]
    return sorted(views, key=lambda view: view.scores[score], reverse=bool(metric and not metric.higher_is_better))


def _is_of_whole_images(score: str) -> bool:
    return not region_of(score) and score.rpartition("/")[2] in known_metrics("image")
