"""Average the scores of many views. This module loads no kernel, so the commands that only read scores use it too."""

import math
from collections.abc import Sequence

from splatscore.metrics.registry import metric_of
from splatscore.protocol.axes import Protocol
from splatscore.results.result import ViewScores


def scene_of(view_name: str) -> str:
    """Give the scene of a view that is named SCENE/FRAME."""
    return view_name.rpartition("/")[0]


def by_scene(views: Sequence[ViewScores]) -> dict[str, list[ViewScores]]:
    scenes: dict[str, list[ViewScores]] = {}
    for view in views:
        scenes.setdefault(scene_of(view.name), []).append(view)
    return scenes


def summarise(views: Sequence[ViewScores], protocol: Protocol) -> dict[str, float]:
    """Average each score over the views that have it, or over their scenes if the protocol says so."""
    if protocol.mean_over == "views":
        return _mean_over_views(views, protocol)
    scenes = [ViewScores(name, _mean_over_views(group, protocol)) for name, group in by_scene(views).items()]
    return _mean_over_views(scenes, protocol)


def _mean_over_views(views: Sequence[ViewScores], protocol: Protocol) -> dict[str, float]:
    """A score that has pools is a ratio of sums. Any other is a plain mean."""
    means = {}
    for name in dict.fromkeys(name for view in views for name in view.scores):
        pools = [view.pools[name] for view in views if name in view.pools]
        if pools and (metric := metric_of(name)):
            ratio = math.fsum(error for error, _ in pools) / math.fsum(weight for _, weight in pools)
            means[name] = metric.from_pooled(ratio, protocol)
        else:
            values = [view.scores[name] for view in views if name in view.scores]
            means[name] = math.fsum(values) / len(values)
    return means
