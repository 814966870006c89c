"""Candidates against a baseline: paired differences, and a forest plot over scenes."""

import math
from collections.abc import Sequence

from splatscore.reporting.comparisons import comparison_blocks
from splatscore.reporting.page.charts import Ladder, Plot, Point, Rung, Series
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Section, Tile, chapter_of
from splatscore.reporting.wording import counted, estimate, joined, label, number, unit_of
from splatscore.stats.answers import Comparison, Comparisons

_MOST_CANDIDATES_SHOWN = 3
_MOST_METRICS_SHOWN = 3


def comparison_chapter(answer: Comparisons) -> Chapter:
    metrics = list(dict.fromkeys(row.metric for row in answer.comparisons))
    candidates = [method.name for method in answer.methods[1:]]
    shown = [row for row in answer.comparisons if row.metric in metrics[:_MOST_METRICS_SHOWN]]
    tiled = shown if len(candidates) == 1 else [row for row in shown if row.metric == metrics[0]]
    differences: list[Part] = []
    for place, candidate in enumerate(candidates):
        rows = [row for row in shown if row.candidate == candidate]
        parts = _differences(rows, answer)
        folded = parts and place >= _MOST_CANDIDATES_SHOWN
        differences += [Folded(f"{candidate} against {answer.baseline}", parts)] if folded else parts
    overview = [_overview(metric, shown, answer) for metric in metrics[:_MOST_METRICS_SHOWN] if len(candidates) > 1]
    return chapter_of(
        answer,
        title=f"{joined(candidates) if len(candidates) < 4 else counted(len(candidates), 'method')} against {answer.baseline}",
        headline=_headline(answer, shown),
        tiles=[_tile(row, answer) for row in tiled[:6]],
        sections=[
            Section("Comparison", comparison_blocks(answer)),
            Section("Differences", [Charts(overview), *differences] if overview else differences),
        ],
    )


def _headline(answer: Comparisons, rows: Sequence[Comparison]) -> str:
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
        return f"Against {answer.baseline}, on {label(first.metric)}{scope}: {'; '.join(clauses)}."
    amount = f"{number(first.metric, abs(first.mean), unit=True)} {label(first.metric)}"
    if first.verdict == "inconclusive":
        change = f"{number(first.metric, first.mean, signed=True, unit=True)} {label(first.metric)}"
        sentence = f"{first.candidate} is not shown to differ from {answer.baseline}: {change}{scope} is inconclusive."
    else:
        sentence = f"{first.candidate} is {first.verdict} than {answer.baseline} by {amount}{scope}."
    others = [
        f"{row.verdict} on {label(row.metric)}" for row in rows if row.verdict not in {first.verdict, "inconclusive"}
    ]
    return sentence + (f" But it is {joined(others)}." if others else "")


def _tile(row: Comparison, answer: Comparisons) -> Tile:
    ends = " to ".join(number(row.metric, end, signed=True) for end in (row.low, row.high))
    return Tile(
        f"{label(row.metric)} gain of {row.candidate}",
        number(row.metric, row.mean, signed=True),
        unit_of(row.metric),
        row.verdict + ("" if math.isnan(row.low) else f"; {percent(answer.confidence)} interval {ends}"),
        "" if row.verdict == "inconclusive" else row.verdict,
    )


def percent(confidence: float) -> str:
    return f"{100 * confidence:g}%"


def _rung(name: str, row: Comparison, *, strong: bool = False) -> Rung:
    colour = "muted" if row.verdict == "inconclusive" else row.verdict
    return Rung(name, row.low, row.high, estimate(row.metric, row.mean, row.low, row.high), row.mean, colour, strong)


def _overview(metric: str, rows: Sequence[Comparison], answer: Comparisons) -> Ladder:
    return Ladder(
        title=f"{label(metric)} gain over {answer.baseline}, with {percent(answer.confidence)} intervals",
        rungs=[_rung(row.candidate, row) for row in rows if row.metric == metric],
    )


def _differences(rows: Sequence[Comparison], answer: Comparisons) -> list[Part]:
    if forests := [_forest(row, answer) for row in rows if len(row.scenes) > 1]:
        rest = [Folded(f"{rows[0].candidate} on the other scores", [Charts(forests[1:])])] if forests[1:] else []
        return [Charts(forests[:1]), *rest]
    plots = [_paired(row) for row in rows if row.views]
    if not plots:
        return []
    key = f"Above zero, {rows[0].candidate} beats {answer.baseline} on that view."
    return [
        Charts(plots),
        f"{key} The dashed line is the mean, and the band its {percent(answer.confidence)} interval.",
    ]


def _paired(row: Comparison) -> Plot:
    points = [
        Point(place, view.delta, f"{view.name}: {number(row.metric, view.delta, signed=True, unit=True)}")
        for place, view in enumerate(row.views, 1)
    ]
    band = (row.low, row.mean, row.high) if math.isfinite(row.high - row.low) else (row.mean,) * 3
    return Plot(
        title=f"{label(row.metric)} gain of {row.candidate}",
        series=[
            Series("", [point for point in points if point.y > 0], "stems", "better"),
            Series("", [point for point in points if point.y <= 0], "stems", "worse"),
        ],
        x_label="View, in capture order",
        band=band if math.isfinite(row.mean) else None,
        zero=True,
    )


def _forest(row: Comparison, answer: Comparisons) -> Ladder:
    rungs = [
        Rung(
            scene.name,
            scene.low,
            scene.high,
            estimate(row.metric, scene.mean, scene.low, scene.high),
            scene.mean,
            "better" if scene.low > 0 else "worse" if scene.high < 0 else "muted",
        )
        for scene in row.scenes
    ]
    return Ladder(
        title=f"{label(row.metric)} gain of {row.candidate}, scene by scene",
        rungs=[*rungs, _rung(f"All {len(row.scenes)} scenes", row, strong=True)],
        x_label=f"← {answer.baseline} is better · {row.candidate} is better →",
    )
