"""Training curves: their tables, and each run's score against steps and against time."""

import math
from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from splatscore.metrics.registry import format_score
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import Plot, Point, Series
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Section, by_metric, make_chapter
from splatscore.reporting.table_text import best_cells, blank_if_missing, scenes_note, titled
from splatscore.reporting.wording import heading, label, number
from splatscore.results.analysis import Budget, Curve, CurveFigures, Curves, CurveSummary
from splatscore.stats.columns import column_label
from splatscore.stats.run_scores import grouped

_SCENES_SHOWN = 3
_MOST_POINTS = 400


def curves_blocks(answer: Curves) -> list[Block]:
    blocks: list[Block] = []
    for metric, sign in answer.directions.items():
        summaries = [summary for summary in answer.summaries if summary.metric == metric]
        budgets = [budget for budget in answer.budgets if budget.metric == metric]
        longest = max(len(curve.steps) for curve in answer.curves if curve.metric == metric)
        blocks += [_steadiness(summaries, sign, min(answer.tail, longest)), _speed(summaries, sign, budgets)]
    if answer.flips:
        rows = [
            [
                "Mean of scenes" if flip.scene is None else flip.scene,
                column_label(flip.metric),
                flip.ahead_at_equal_steps,
                flip.ahead_at_equal_time,
            ]
            for flip in sorted(answer.flips, key=lambda flip: flip.scene is not None)
        ]
        columns = ["Scene", "Metric", "Ahead at equal steps", "Ahead at equal time"]
        blocks.append(Table(columns, rows, title="Pairs of methods that change places", text_columns=range(4)))
    return [*blocks, *scenes_note(answer.scenes)]


def curves_rows(answer: Curves) -> list[list[object]]:
    """A row for each run. The heading says that the best checkpoint was picked on the views that score it."""
    figures = [figure.name for figure in fields(CurveFigures)]
    names = ["method", "scene", "seed", "metric", "split", *figures, "best_step", "selected_step"]
    headings = [{"best": "best_picked_on_split", "selected": "selected_on_val"}.get(name, name) for name in names]
    return blank_if_missing([headings, *([getattr(curve, name) for name in names] for curve in answer.curves)])


def _table(
    summaries: Sequence[CurveSummary], sign: int, title: str, columns: dict[str, str], ranked: Sequence[str]
) -> Table:
    """`columns` maps a summary's figures to their headings. A figure that no method has is left out."""
    metric = summaries[0].metric
    shown = [name for name in columns if not all(math.isnan(getattr(summary, name)) for summary in summaries)]

    def text(summary: CurveSummary, name: str) -> str:
        value = getattr(summary, name)
        return format_score(metric, value) if math.isnan(value) or "target" not in name else f"{value:.0f}"

    strong = frozenset[tuple[int, int]]().union(
        *(
            best_cells([{metric: getattr(summary, name)} for summary in summaries], {metric: sign}, x)
            for x, name in enumerate(shown, 1)
            if name in ranked
        )
    )
    return Table(
        ["Method", *map(columns.__getitem__, shown)],
        [[summary.method, *(text(summary, name) for name in shown)] for summary in summaries],
        title=titled(f"{heading(metric, sign)}: {title}", summaries[0].split not in {"train", "all"}),
        strong=strong,
    )


def _steadiness(summaries: Sequence[CurveSummary], sign: int, tail: int) -> Table:
    # Scores that name no split are test scores if validation scores stand beside them.
    split = summaries[0].split or ("" if math.isnan(summaries[0].selected) else "test")
    columns = {
        "final": "Last",
        "auc": "AUC",
        "seed_std": "SD over seeds",
        "tail_std": f"SD of last {tail}",
        "decline": "Late decline",
        "selected": "Chosen on val",
        "best": f"Best on {split} (optimistic)" if split else "Best (optimistic)",
    }
    return _table(summaries, sign, "level and steadiness", columns, ["final", "auc", "selected"])


def _speed(summaries: Sequence[CurveSummary], sign: int, budgets: Sequence[Budget]) -> Table:
    def shared(figure: str, form: str, otherwise: str) -> str:
        values = {getattr(budget, figure) for budget in budgets}
        return form.format(values.pop()) if len(values) == 1 else otherwise

    target = shared("target", "{:.5g}", "each scene's shared best")
    columns = {
        "at_equal_steps": shared("last_step", "At step {:.0f}", "At equal steps"),
        "at_equal_time": shared("seconds", "At {:.0f} s", "At equal time"),
        "steps_to_target": "Steps to target",
        "seconds_to_target": "Seconds to target",
    }
    missed = any(math.isnan(summary.steps_to_target) for summary in summaries)
    title = f"speed, with a target of {target}" + (", which not every run reaches" if missed else "")
    return _table(summaries, sign, title, columns, ["at_equal_steps", "at_equal_time"])


def curves_chapter(answer: Curves) -> Chapter:
    metrics = list(dict.fromkeys(curve.metric for curve in answer.curves))

    def charts(metric: str) -> list[Part]:
        curves = [curve for curve in answer.curves if curve.metric == metric]
        by_scene = list(grouped(curves, lambda curve: curve.scene).values())
        means = _mean_curves(curves, len(by_scene)) if len(by_scene) > 1 else []
        drawn: list[Part] = [Charts(_plots(answer, own)) for own in [means, *by_scene] if own]
        rest = drawn[_SCENES_SHOWN:]
        return drawn[:_SCENES_SHOWN] + ([Folded(f"The other scenes ({len(rest)})", rest)] if rest else [])

    return make_chapter(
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
    for own in grouped(curves, lambda curve: (curve.method, curve.split)).values():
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
