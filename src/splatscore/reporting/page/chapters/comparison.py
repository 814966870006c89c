"""Candidates against a baseline: paired differences, and a forest plot over scenes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from splatscore.model.measures import region_of
from splatscore.reporting.comparisons import comparison_blocks
from splatscore.reporting.figures import interval_heading
from splatscore.reporting.page.charts import ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Section, Tile, chapter_of
from splatscore.reporting.wording import counted, estimate, joined, label, number, unit_of
from splatscore.results.analysis import Comparison, Comparisons
from splatscore.stats.trials import grouped

_MOST_CANDIDATES_SHOWN = 2
_MOST_METRICS_SHOWN = 3


def comparison_chapter(answer: Comparisons, pictures: Sequence[Part] = ()) -> Chapter:
    candidates, rows = [method.name for method in answer.methods[1:]], _leading(answer)
    tiled = rows if len(candidates) == 1 else [row for row in rows if row.metric == rows[0].metric]
    subject = joined(candidates) if len(candidates) < 4 else counted(len(candidates), "method")
    directions = {row.metric: answer.directions[row.metric] for row in rows}
    leading = comparison_blocks(replace(answer, directions=directions, comparisons=rows))
    in_sight = [*leading[:2], *(block for block in leading if isinstance(block, str))]
    rest = [block for block in comparison_blocks(answer) if block not in in_sight]
    return chapter_of(
        answer,
        title=f"{subject} against {answer.baseline}",
        headline=comparison_headline(answer),
        tiles=[_tile(row, answer) for row in tiled[:6]],
        sections=[
            Section("Pictures", pictures),
            Section(
                "Comparison", [*in_sight, Folded("Every score, with wins, losses and what could be detected", rest)]
            ),
            Section("Differences", difference_charts(answer)),
        ],
    )


def _leading(answer: Comparisons) -> list[Comparison]:
    """The rows that get charts. The tables have them all."""
    metrics = list(dict.fromkeys(row.metric for row in answer.comparisons))
    metrics = ([metric for metric in metrics if not region_of(metric)] or metrics)[:_MOST_METRICS_SHOWN]
    return [row for row in answer.comparisons if row.metric in metrics]


def _regional(answer: Comparisons) -> list[Comparison]:
    """The first score again, within each region."""
    rows = answer.comparisons
    return [row for row in rows if row.metric == f"{region_of(row.metric)}/{rows[0].metric}"]


def difference_charts(answer: Comparisons) -> list[Part]:
    rows = _leading(answer)
    by_candidate = grouped(rows, lambda row: row.candidate)
    overviews = [_overview(own, answer) for own in grouped(rows, lambda row: row.metric).values()]
    parts: list[Part] = [Charts(overviews)] if len(by_candidate) > 1 else []
    if regional := _regional(answer):
        rungs = [
            _rung(region_of(row.metric) + f" · {row.candidate}" * (len(by_candidate) > 1), row) for row in regional
        ]
        parts.append(Charts([RowChart(title=f"{_gain(rows[0], answer)} by region", rows=rungs)]))
    for place, (candidate, own) in enumerate(by_candidate.items()):
        charts = _differences(own, answer)
        folded = charts and place >= _MOST_CANDIDATES_SHOWN
        parts += [Folded(f"{candidate} against {answer.baseline}", charts)] if folded else charts
    return parts


def comparison_headline(answer: Comparisons) -> str:
    rows = _leading(answer)
    if not rows:
        return f"No method shares a score with {answer.baseline}."
    first = rows[0]
    scope = f" over {counted(first.count, first.unit)}" if first.unit != "none" else ""
    scope += "" if answer.held_out else ", on views that were trained on"
    if len(answer.methods) > 2:
        clauses = []
        for verdict, words in ("better", "better"), ("worse", "worse"), ("inconclusive", "not shown to differ"):
            if names := [row.candidate for row in rows if row.metric == first.metric and row.verdict == verdict]:
                clauses.append(f"{joined(names)} {'are' if names[1:] else 'is'} {words}")
        return f"Against {answer.baseline} on {label(first.metric)}{scope}, {', and '.join(clauses)}.{_caveat(answer)}"
    amount = f"{number(first.metric, abs(first.mean), unit=True)} {label(first.metric)}"
    if first.verdict == "inconclusive":
        change = f"{number(first.metric, first.mean, signed=True, unit=True)} {label(first.metric)}"
        sentence = f"{first.candidate} is not shown to differ from {answer.baseline}: {change}{scope} is inconclusive."
    else:
        sentence = f"{first.candidate} is {first.verdict} than {answer.baseline} by {amount}{scope}."
    return sentence + _caveat(answer)


def _caveat(answer: Comparisons) -> str:
    """The first verdicts that go against the first score's: in the regions that lost most, and then on other scores."""
    rows = _leading(answer)
    overall = {row.candidate: row.verdict for row in rows if row.metric == rows[0].metric}
    losses = sorted((row for row in _regional(answer) if row.verdict == "worse"), key=lambda row: row.mean)
    contrary = [
        f"{row.candidate} is {row.verdict} on {label(row.metric)}"
        for row in [*losses, *rows]
        if row.verdict not in {overall.get(row.candidate), "inconclusive"}
    ]
    return f" But {joined(contrary[:2])}." if contrary else ""


def _gain(row: Comparison, answer: Comparisons) -> str:
    """What a positive difference is, in words that hold for a score such as LPIPS too."""
    return f"{label(row.metric)} {'gain' if answer.directions[row.metric] > 0 else 'drop'}"


def _tile(row: Comparison, answer: Comparisons) -> Tile:
    ends = " to ".join(number(row.metric, end, signed=True) for end in (row.low, row.high))
    corrected = " after Holm's correction" * (row.verdict == "inconclusive" and row.p_value < 1 - answer.confidence)
    return Tile(
        f"{_gain(row, answer)} of {row.candidate}",
        number(row.metric, row.mean, signed=True),
        unit_of(row.metric),
        row.verdict + corrected + ("" if math.isnan(row.low) else f"; {interval_heading(answer.confidence)} {ends}"),
        "" if row.verdict == "inconclusive" else row.verdict,
    )


def _rung(name: str, row: Comparison, *, strong: bool = False) -> ChartRow:
    colour = "muted" if row.verdict == "inconclusive" else row.verdict
    return ChartRow(
        name, row.low, row.high, estimate(row.metric, row.mean, row.low, row.high), row.mean, colour, strong
    )


def _overview(rows: Sequence[Comparison], answer: Comparisons) -> RowChart:
    title = f"{_gain(rows[0], answer)} from {answer.baseline}"
    return RowChart(title=title, rows=[_rung(row.candidate, row) for row in rows], wide=False)


def _differences(rows: Sequence[Comparison], answer: Comparisons) -> list[Part]:
    if forests := [_forest(row, answer) for row in rows if len(row.scenes) > 1]:
        rest = [Folded(f"{rows[0].candidate} on the other scores", [Charts(forests[1:])])] if forests[1:] else []
        return [Charts(forests[:1]), *rest]
    plots = [_paired(row, answer) for row in rows if row.views]
    if not plots:
        return []
    key = f"Above zero, {rows[0].candidate} beats {answer.baseline} on that view."
    return [
        Charts(plots),
        f"{key} The dashed line is the mean, and the band its {interval_heading(answer.confidence)}.",
    ]


def _paired(row: Comparison, answer: Comparisons) -> Plot:
    points = [
        Point(place, view.delta, f"{view.name}: {number(row.metric, view.delta, signed=True, unit=True)}")
        for place, view in enumerate(row.views, 1)
    ]
    band = (row.low, row.mean, row.high) if math.isfinite(row.high - row.low) else (row.mean,) * 3
    return Plot(
        title=f"{_gain(row, answer)} of {row.candidate}",
        series=[
            Series("", [point for point in points if point.y > 0], "stems", "better"),
            Series("", [point for point in points if point.y <= 0], "stems", "worse"),
        ],
        x_label="View, in capture order",
        band=band if math.isfinite(row.mean) else None,
        zero=True,
    )


def _forest(row: Comparison, answer: Comparisons) -> RowChart:
    rungs = [
        ChartRow(
            scene.name,
            scene.low,
            scene.high,
            estimate(row.metric, scene.mean, scene.low, scene.high),
            scene.mean,
            "better" if scene.low > 0 else "worse" if scene.high < 0 else "muted",
        )
        for scene in row.scenes
    ]
    return RowChart(
        title=f"{_gain(row, answer)} of {row.candidate}, scene by scene",
        rows=[*rungs, _rung(f"All {len(row.scenes)} scenes", row, strong=True)],
        x_label=f"Right of zero, {row.candidate} beats {answer.baseline}",
    )
