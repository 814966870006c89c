"""A result as tables."""

from collections.abc import Mapping
from typing import Protocol

from splatscore.formats.results import result_rows as result_rows
from splatscore.metrics.means import by_scene
from splatscore.metrics.registry import format_score, known_metrics, label_of, metric_of, region_of
from splatscore.model.decision import Decision
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.feed_forward import feed_forward_blocks
from splatscore.reporting.pose_fit import pose_fit_blocks
from splatscore.reporting.recorded import recorded_blocks, size_blocks
from splatscore.reporting.regions import region_blocks
from splatscore.reporting.wording import counted, decision_label
from splatscore.results.result import Result, ViewScores


class _Decided(Protocol):
    @property
    def decisions(self) -> Mapping[str, Decision]: ...


def worst_first(result: Result) -> list[ViewScores]:
    """The views, by the first of the result's scores."""
    score = next(iter(result.mean))
    metric = metric_of(score)
    views = [view for view in result.views if score in view.scores]
    return sorted(views, key=lambda view: view.scores[score], reverse=bool(metric and not metric.higher_is_better))


def result_blocks(result: Result) -> list[Block]:
    """The means, the worst views, any regions and geometry, and the signature."""
    scores = [score for score in result.mean if _is_of_whole_images(score)]
    count = len(result.views)
    scenes = len(by_scene(result.views)) if result.protocol.get("mean_over") == "scenes" else 1
    units = counted(scenes, "scene") if scenes > 1 else counted(count, "view")
    rows = [[f"Mean of {units}", *(format_score(score, result.mean[score]) for score in scores)]]
    for rank, view in enumerate(worst_first(result)[:3] if count > 1 else []):
        label = f"{'Worst:' if rank == 0 else '      '} {view.name}"
        rows.append(
            [label, *(format_score(score, view.scores[score]) if score in view.scores else "" for score in scores)]
        )
    strong = frozenset((0, column) for column in range(len(scores) + 1))
    table = Table([result.name, *map(label_of, scores)], rows, strong=strong)
    return [
        table,
        *pose_fit_blocks(result),
        *feed_forward_blocks(result),
        *region_blocks(result),
        *size_blocks(result),
        *recorded_blocks(result),
        *decision_lines(result),
        f"Signature: {result.signature}",
    ]


def decision_lines(answer: _Decided) -> list[str]:
    """A line for each decision that has a text, such as "Background    white, assumed"."""
    texts = {decision_label(name): decision.text for name, decision in answer.decisions.items() if decision.text}
    width = max(map(len, texts), default=0)
    return [f"{label:<{width}}  {text}" for label, text in texts.items()]


def _is_of_whole_images(score: str) -> bool:
    return not region_of(score) and score.rpartition("/")[2] in known_metrics("image")
