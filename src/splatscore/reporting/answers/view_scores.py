"""The scores of each view, as plots and as a table that can be sorted."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from splatscore.metrics.registry import metric_of
from splatscore.model.wording import counted
from splatscore.reporting.page.charts import MOST_POINTS, Plot, Point, Series, histogram
from splatscore.reporting.page.parts import Charts, Part, ScoreCell, ViewTable
from splatscore.reporting.wording import heading, higher_is_better, label, number
from splatscore.results.answer import plain
from splatscore.results.result import Result
from splatscore.stats.run_scores import grouped

_MOST_LEADING = 6
_LEADING_GEOMETRY = ("depth_rmse", "normal_rmse")
"""Depth and normals have many scores. These two stand for the others."""
_MOST_ROWS = 1000
_ROWS_AT_EACH_END = 25
"""A table of more views than `_MOST_ROWS` holds only this many of the worst and of the best in each column."""


def leading_scores(results: Sequence[Result]) -> list[str]:
    """Return the scores that get a tile, a plot and a column. A score with fitted cameras follows its raw score."""
    scores = dict.fromkeys(score for result in results for score in result.mean)
    of_images = [score for score in scores if (metric := metric_of(score)) and metric.family == "image"]
    raw = [score for score in (*of_images, *_LEADING_GEOMETRY) if score in scores and "/" not in score] or list(scores)
    return [each for score in raw[:_MOST_LEADING] for each in (score, f"fit/{score}") if each in scores]


def ranked_views(result: Result, score: str) -> list[str]:
    """Return the names of the views that have the score, worst first."""
    values = {
        view.name: view.scores[score] for view in result.views if not math.isnan(view.scores.get(score, math.nan))
    }
    return sorted(values, key=values.__getitem__, reverse=not higher_is_better(score))


def view_parts(results: Sequence[Result], shown_views: Sequence[str]) -> list[Part]:
    """`shown_views` have images on the page, so they always get a row."""
    scores = leading_scores(results)
    plots = [_plot(results, score) for score in scores] if len(results[0].views) > 1 else []
    return [*([Charts(plots)] if plots else []), _table(results, scores, shown_views)]


def _plot(results: Sequence[Result], score: str) -> Plot:
    scores = [{view.name: view.scores[score] for view in result.views if score in view.scores} for result in results]
    times: Mapping[str, float] = results[0].details.get("times", {})
    names = [view.name for view in results[0].views]
    has_times = all(name in times for name in names) and len({times[name] for name in names}) > 1
    if len(names) > MOST_POINTS and not has_times:
        samples = [(result.name, list(values.values())) for result, values in zip(results, scores, strict=True)]
        return histogram(f"{heading(score)}: how many views have each score", heading(score), "views", samples)
    places = times if has_times else {name: place for place, name in enumerate(names, 1)}
    series = [
        Series(result.name, _points(score, values, places), colour=colour)
        for colour, (result, values) in enumerate(zip(results, scores, strict=True))
    ]
    notes = ["Views at the same time are averaged."] if len(set(places.values())) < len(places) else []
    if infinite := sum(len(line.points) - len(line.drawn) for line in series):
        notes.append(f"Not drawn: {counted(infinite, 'infinite score')}.")
    return Plot(
        title=heading(score),
        series=series,
        x_label="Time" if has_times else "View, in capture order",
        y_label=heading(score),
        caption=" ".join(notes),
    )


def _points(score: str, values: Mapping[str, float], places: Mapping[str, float]) -> list[Point]:
    points = []
    for place, names in sorted(grouped(values, places.__getitem__).items()):
        mean = fmean(values[name] for name in names)
        subject = names[0] if len(names) == 1 else f"Mean of {len(names)} views"
        points.append(Point(place, mean, f"{subject}: {number(score, mean, unit=True)}"))
    return points


def _table(results: Sequence[Result], scores: Sequence[str], shown_views: Sequence[str]) -> ViewTable:
    by_name = [{view.name: view.scores for view in result.views} for result in results]
    order = list(dict.fromkeys([*ranked_views(results[0], scores[0]), *by_name[0]]))
    methods = [result.name for result in results]
    notes = [f"Blue is better than {methods[0]} on that view, and orange is worse."] if len(results) > 1 else []
    if len(order) > _MOST_ROWS:
        rankings = [ranked_views(result, score) for result in results for score in scores]
        kept = {name for ranked in rankings for name in (*ranked[:_ROWS_AT_EACH_END], *ranked[-_ROWS_AT_EACH_END:])}
        kept.update(shown_views)
        notes.append(
            f"Of {len(order):,} views, the table holds only the {_ROWS_AT_EACH_END} worst and the {_ROWS_AT_EACH_END} "
            "best in each column. The saved result holds all of them."
        )
        order = [name for name in order if name in kept]

    def cells(name: str, score: str) -> list[ScoreCell]:
        values = [views[name].get(score, math.nan) for views in by_name]
        gains = [(value - values[0]) * (1 if higher_is_better(score) else -1) for value in values]
        tones = ["better" if gain > 0 else "worse" if gain < 0 else "" for gain in gains]
        return [
            ScoreCell(number(score, value), plain(round(value, 9)), tone)
            for value, tone in zip(values, tones, strict=True)
        ]

    return ViewTable(
        groups=[(heading(score), len(methods)) for score in scores] if len(methods) > 1 else [],
        columns=[
            (method if len(methods) > 1 else label(score), higher_is_better(score))
            for score in scores
            for method in methods
        ],
        rows=[(name, [cell for score in scores for cell in cells(name, score)]) for name in order],
        caption=" ".join(notes),
    )
