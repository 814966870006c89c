"""The chapter of `curves`: each run's score against steps and against time."""

import math
from dataclasses import replace

import numpy as np

from splatscore.reporting.curves import curves_blocks
from splatscore.reporting.page.charts import Plot, Point, Series
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Section, by_metric, chapter_of
from splatscore.reporting.wording import heading, label, number
from splatscore.results.analysis import Curve, Curves
from splatscore.stats.run_scores import grouped

_SCENES_SHOWN = 3
_MOST_POINTS = 400


def curves_chapter(answer: Curves) -> Chapter:
    metrics = list(dict.fromkeys(curve.metric for curve in answer.curves))

    def charts(metric: str) -> list[Part]:
        curves = [curve for curve in answer.curves if curve.metric == metric]
        by_scene = list(grouped(curves, lambda curve: curve.scene).values())
        means = _mean_curves(curves, len(by_scene)) if len(by_scene) > 1 else []
        drawn: list[Part] = [Charts(_plots(answer, own)) for own in [means, *by_scene] if own]
        rest = drawn[_SCENES_SHOWN:]
        return drawn[:_SCENES_SHOWN] + ([Folded(f"The other scenes ({len(rest)})", rest)] if rest else [])

    return chapter_of(
        answer,
        title="Training curves",
        headline=_headline(answer),
        sections=[Section("Curves", by_metric(metrics, charts)), Section("Tables", curves_blocks(answer))],
    )


def _mean_curves(curves: list[Curve], scene_count: int) -> list[Curve]:
    """Average each method's runs over seeds and then over scenes, as the headline does.

    There are no such curves unless each method has every scene, and logs the same steps in all of its runs.
    """
    means = []
    for own in grouped(curves, lambda curve: f"{curve.method} ({curve.split})").values():
        scenes = grouped(own, lambda curve: curve.scene).values()
        if len(scenes) < scene_count or any(curve.steps != own[0].steps for curve in own):
            return []
        by_scene = [np.mean([(curve.seconds, curve.values) for curve in seeds], axis=0) for seeds in scenes]
        seconds, values = np.mean(by_scene, axis=0).tolist()
        means.append(replace(own[0], scene=f"Mean of {scene_count} scenes", seconds=seconds, values=values))
    return means


def _headline(answer: Curves) -> str:
    first = answer.summaries[0]
    metric, sign = first.metric, answer.directions[first.metric]
    rivals = [row for row in answer.summaries if (row.metric, row.split) == (metric, first.split)]
    name = f"{first.split} {label(metric)}".strip()
    shared = [row for row in rivals if not math.isnan(row.at_equal_steps)]
    if len(shared) < 2:
        return f"{first.method} ends at a {name} of {number(metric, first.final, unit=True)}."
    best = max(shared, key=lambda row: sign * row.at_equal_steps)
    sentence = f"At equal steps, {best.method} leads with a {name} of {number(metric, best.at_equal_steps, unit=True)}."
    if timed := [row for row in rivals if not math.isnan(row.at_equal_time)]:
        quickest = max(timed, key=lambda row: sign * row.at_equal_time)
        sentence += " It leads at equal time too." if quickest is best else f" At equal time, {quickest.method} leads."
    return sentence


def _plots(answer: Curves, curves: list[Curve]) -> list[Plot]:
    """Draw a line for each run, so that the spread between seeds shows. A method has one colour in all scenes."""
    methods = list(dict.fromkeys((curve.method, curve.split) for curve in answer.curves))
    several_splits = len({curve.split for curve in curves}) > 1
    first = curves[0]
    plots = []
    for x_label in "Steps", "Seconds":
        series, named = [], set()
        for curve in curves:
            name = f"{curve.method} ({curve.split})" if several_splits else curve.method
            points = [Point(x, y) for x, y in zip(getattr(curve, x_label.lower()), curve.values, strict=False)]
            # A loss logged at every step has more points than the plot has pixels.
            points = points[:: -(1 + len(points) // _MOST_POINTS)]
            series.append(
                Series("" if name in named else name, points, "curve", methods.index((curve.method, curve.split)))
            )
            named.add(name)
        if any(line.drawn for line in series):
            y_label = heading(first.metric, answer.directions[first.metric])
            title = f"{first.scene}: " if first.scene else ""
            title += f"{y_label} against {x_label.lower()}"
            plots.append(Plot(title=title, series=series, x_label=x_label, y_label=y_label))
    return plots
