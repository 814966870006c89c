"""A comparison: its tables, the difference on each view, and a forest plot over scenes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from splatscore.metrics.registry import format_score, region_of
from splatscore.model.wording import counted, joined
from splatscore.reporting.answers.verdicts import comparison_headline, comparison_tiles, leading_rows, regional_rows
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import MOST_POINTS, Chart, ChartRow, Plot, Point, RowChart, Series, histogram
from splatscore.reporting.page.parts import Chapter, Charts, Folded, Part, Section, make_chapter
from splatscore.reporting.table_text import (
    best_cells,
    blank_if_missing,
    interval_heading,
    interval_note,
    interval_text,
    p_text,
    scenes_note,
    signed,
    titled,
)
from splatscore.reporting.wording import UNKNOWN_HELD_OUT, better_or_worse, estimate, heading, label
from splatscore.results.analysis import ComparedMethod, Comparison, Comparisons, ViewDelta
from splatscore.stats.columns import column_label
from splatscore.stats.run_scores import grouped

_MOST_COLUMNS = 8
_COMPARISON_FIELDS = (
    "candidate", "metric", "baseline_mean", "candidate_mean", "mean", "low", "high", "p_value", "p_corrected",
    "verdict", "unit", "count", "wins", "losses", "ties", "top_share", "detectable",
)  # fmt: skip
_MOST_CANDIDATES_SHOWN = 2
_MOST_FOREST_ROWS = 40


def comparison_blocks(answer: Comparisons) -> list[Block]:
    """The sentence, one table and the gate's outcome. The other tables come with `show_details`."""
    blocks: list[Block] = [*([answer.summary] if answer.summary else []), _verdicts_table(answer)]
    if answer.show_details:
        blocks += [_transposed_if_wide(_means_table(answer)), _evidence_table(answer), *_example_views(answer)]
        blocks += scenes_note(answer.methods[0].scenes)
    return [*blocks, *interval_note(answer.interval), *_gate_lines(answer)]


def _verdicts_table(answer: Comparisons) -> Table:
    several = len(answer.methods) > 2
    labels = ["Candidate", "Metric"] if several else ["Metric"]
    rows, strong = [], set()
    for y, item in enumerate(answer.comparisons):
        means = [format_score(item.metric, mean) for mean in (item.baseline_mean, item.candidate_mean)]
        rows.append(
            [
                *([item.candidate] if several else []),
                heading(item.metric, answer.directions[item.metric]),
                *means,
                signed(item.metric, item.mean),
                interval_text(item.metric, item.low, item.high),
                p_text(item.p_corrected),
                item.verdict if item.comparable else "not comparable",
            ]
        )
        if item.comparable and means[0] != means[1]:
            strong.add((y, len(labels) + (item.mean > 0)))
        if item.verdict != "inconclusive":
            strong.add((y, len(rows[-1]) - 1))
    candidate = "Its score" if several else answer.methods[1].name
    tests = [interval_heading(answer.confidence), "p (Holm)" if several else "p", "Verdict"]
    return Table(
        [*labels, answer.baseline, candidate, "Δ", *tests],
        rows,
        title=titled(f"Against {answer.baseline}: a positive Δ favours the candidate", answer.held_out),
        text_columns=(*range(len(labels)), len(labels) + 5),
        strong=frozenset(strong),
    )


def _means_table(answer: Comparisons) -> Table:
    methods = answer.methods
    title = "Means ± standard deviation between seeds" if any(method.seed_std for method in methods) else "Means"
    unranked = {item.metric for item in answer.comparisons if not item.comparable}
    ranked = [{metric: mean for metric, mean in method.mean.items() if metric not in unranked} for method in methods]
    return Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "Runs", "Protocol"],
        [[m.name, *(_mean_text(m, metric) for metric in answer.directions), str(m.runs), m.protocol] for m in methods],
        title=titled(title, answer.held_out),
        text_columns=(0, len(answer.directions) + 2),
        strong=best_cells(ranked, answer.directions, 1),
    )


def _evidence_table(answer: Comparisons) -> Table:
    rows = [
        [
            *_subject(item),
            "one score" if item.unit == "none" else f"{item.count} {'run' if item.unit == 'seed' else item.unit}s",
            *map(str, (item.wins, item.losses, item.ties)),
            format_score(item.metric, item.detectable),
            _share_text(item),
        ]
        for item in answer.comparisons
        if item.comparable
    ]
    columns = ["Candidate", "Metric", "Over", "Wins", "Losses", "Ties", "Smallest detectable Δ", "Where Δ comes from"]
    return Table(columns, rows, title="Evidence", text_columns=(0, 1, 2, 7))


def _example_views(answer: Comparisons) -> list[Block]:
    rows = [
        [*_subject(item), *(_view_text(item, view) for view in (item.typical, item.gain, item.regression))]
        for item in answer.comparisons
        if item.typical and item.comparable
    ]
    columns = ["Candidate", "Metric", "Typical (median)", "Gain (90%)", "Regression (10%)"]
    return [Table(columns, rows, title="Views to look at, by quantile of Δ", text_columns=range(5))] if rows else []


def _gate_lines(answer: Comparisons) -> list[str]:
    if not (gate := answer.gate):
        return []
    margins = ", ".join(f"{column_label(metric)} {value:g}" for metric, value in gate.margins.items())
    return [f"Gate failed: {failure}" for failure in gate.failures] or [f"Gate passed (margins: {margins})."]


def _transposed_if_wide(table: Table) -> Table:
    """Swap a table's rows and columns, where regions or depth would make it too wide to read."""
    if len(table.columns) <= max(_MOST_COLUMNS, len(table.rows) + 1):
        return table
    headings, *rows = zip(table.columns, *table.rows, strict=True)
    strong = frozenset((x - 1, y + 1) for y, x in table.strong)
    return Table(["", *headings[1:]], rows, title=table.title, strong=strong)


def comparison_rows(answer: Comparisons) -> list[list[object]]:
    rows = [
        [answer.baseline, *(getattr(item, name) for name in _COMPARISON_FIELDS), answer.held_out]
        for item in answer.comparisons
    ]
    return blank_if_missing([["baseline", *_COMPARISON_FIELDS, "held_out"], *rows])


def _subject(item: Comparison) -> tuple[str, str]:
    return item.candidate, column_label(item.metric)


def _share_text(item: Comparison) -> str:
    if math.isnan(item.top_share):
        return "n/a"
    unit = "view" if item.unit == "view" else "scene"
    subject = f"One {unit} accounts" if len(item.top) == 1 else f"{len(item.top)} {unit}s account"
    # A share above 1 means that the others move the other way. Its size only shows how small the net change is.
    return f"{subject} for {'the whole difference' if item.top_share >= 1 else f'{item.top_share:.0%} of it'}"


def _mean_text(method: ComparedMethod, metric: str) -> str:
    spread = f" ± {format_score(metric, method.seed_std[metric])}" if metric in method.seed_std else ""
    return format_score(metric, method.mean[metric]) + spread


def _view_text(item: Comparison, view: ViewDelta | None) -> str:
    if not view:
        return "none"
    scene = f"{view.scene}/" if view.scene and len(item.scenes) > 1 else ""
    return f"{scene}{view.name} ({signed(item.metric, view.delta)})"


def comparison_chapter(answer: Comparisons, times: Mapping[str, float] | None = None) -> Chapter:
    """`times` holds each view's time, for a dynamic scene."""
    candidates, rows = [method.name for method in answer.methods[1:]], leading_rows(answer)
    subject = joined(candidates) if len(candidates) < 4 else counted(len(candidates), "method")
    directions = {row.metric: answer.directions[row.metric] for row in rows}
    shown = comparison_blocks(replace(answer, directions=directions, comparisons=rows, show_details=False))
    detailed = replace(_naming_views_with_images(answer), show_details=True)
    folded = [block for block in comparison_blocks(detailed) if block not in shown]
    # A comparison's notes limit its verdict, so they stand beside it and are not folded with other notes.
    notes = [finding for finding in answer.findings if finding.severity == "info"]
    caveats = [f"{note.message} {note.fix or ''}".strip() for note in notes]
    return make_chapter(
        replace(answer, findings=[finding for finding in answer.findings if finding not in notes]),
        title=f"{subject} against {answer.baseline}",
        headline=comparison_headline(answer),
        tiles=comparison_tiles(answer),
        caveats=[*caveats, *([UNKNOWN_HELD_OUT] if answer.held_out is None else [])],
        sections=[
            Section("Comparison", [*shown, *([Folded("Every score, with the evidence", folded)] if folded else [])]),
            Section("Differences", difference_charts(answer, times)),
        ],
    )


def _naming_views_with_images(answer: Comparisons) -> Comparisons:
    """Keep the named views of the first metric, which get images. Drop a "gain" that is a loss, and the reverse."""
    first = next((row.metric for row in answer.comparisons if row.typical), None)
    rows = [
        replace(
            row,
            typical=row.typical if row.metric == first else None,
            gain=row.gain if row.metric == first and row.gain and row.gain.delta > 0 else None,
            regression=row.regression if row.metric == first and row.regression and row.regression.delta < 0 else None,
        )
        for row in answer.comparisons
    ]
    return replace(answer, comparisons=rows)


def difference_charts(answer: Comparisons, times: Mapping[str, float] | None = None) -> list[Part]:
    rows = [row for row in leading_rows(answer) if row.comparable]
    by_candidate = grouped(rows, lambda row: row.candidate)
    several = len(by_candidate) > 1
    overviews = [_overview(own, answer) for own in grouped(rows, lambda row: row.metric).values()]
    parts: list[Part] = [Charts(overviews)] if several else []
    if regional := regional_rows(answer):
        by_region = [
            _chart_row(region_of(row.metric) + (f" · {row.candidate}" if several else ""), row) for row in regional
        ]
        title = f"{label(answer.comparisons[0].metric)} against {answer.baseline}, by region"
        parts.append(
            Charts([RowChart(title=title, rows=by_region, x_label=_axis_label(answer.comparisons[0], answer))])
        )
    for place, (candidate, own) in enumerate(by_candidate.items()):
        charts = _candidate_charts(own, answer, times or {})
        is_folded = charts and place >= _MOST_CANDIDATES_SHOWN
        parts += [Folded(f"{candidate} against {answer.baseline}", charts)] if is_folded else charts
    return parts


def _title(row: Comparison, answer: Comparisons) -> str:
    return f"{label(row.metric)}: {row.candidate} against {answer.baseline}"


def _axis_label(row: Comparison, answer: Comparisons) -> str:
    """Say which score is subtracted from which. A "Δ LPIPS" of −0.06 would be read as a fall, but it is a rise."""
    order = "candidate − baseline" if answer.directions[row.metric] > 0 else "baseline − candidate"
    return f"{label(row.metric)}, {order} (positive is better)"


def _chart_row(name: str, row: Comparison, *, strong: bool = False) -> ChartRow:
    colour = "muted" if row.verdict == "inconclusive" else row.verdict
    text = estimate(row.metric, row.mean, row.low, row.high)
    return ChartRow(name, row.low, row.high, text, row.mean, colour, strong)


def _overview(rows: Sequence[Comparison], answer: Comparisons) -> RowChart:
    return RowChart(
        title=f"{label(rows[0].metric)} against {answer.baseline}",
        rows=[_chart_row(row.candidate, row) for row in rows],
        x_label=_axis_label(rows[0], answer),
        wide=False,
    )


def _candidate_charts(rows: Sequence[Comparison], answer: Comparisons, times: Mapping[str, float]) -> list[Part]:
    if by_scene := [Charts(_scene_charts(row, answer)) for row in rows if len(row.scenes) > 1]:
        rest = [Folded(f"{rows[0].candidate} on the other scores", by_scene[1:])] if by_scene[1:] else []
        return [by_scene[0], *rest]
    plots = [_view_plot(row, answer, times) for row in rows if row.views]
    return [Charts(plots)] if plots else []


def _view_plot(row: Comparison, answer: Comparisons, times: Mapping[str, float]) -> Plot:
    if len(row.views) > MOST_POINTS:
        return histogram(
            _title(row, answer), _axis_label(row, answer), "views", [("", [view.delta for view in row.views])]
        )
    has_times = all(view.name in times for view in row.views) and len(set(times.values())) > 1
    points = [
        Point(
            times[view.name] if has_times else place,
            view.delta,
            f"{view.name}: {better_or_worse(row.metric, view.delta)}",
        )
        for place, view in enumerate(row.views, 1)
    ]
    band = (row.low, row.mean, row.high) if math.isfinite(row.high - row.low) else (row.mean,) * 3
    return Plot(
        title=_title(row, answer),
        series=[
            Series("", [point for point in points if point.y > 0], "stems", "better"),
            Series("", [point for point in points if point.y <= 0], "stems", "worse"),
        ],
        x_label="Time" if has_times else "View, in capture order",
        y_label=_axis_label(row, answer),
        caption=f"Above zero, {row.candidate} is better. The dashed line is the mean, "
        f"and the band is its {interval_heading(answer.confidence)}.",
        band=band if math.isfinite(row.mean) else None,
        zero=True,
    )


def _scene_charts(row: Comparison, answer: Comparisons) -> list[Chart]:
    """Return a forest plot. Where there are too many scenes for one, a histogram takes the place of their rows."""
    title, overall = _title(row, answer), _chart_row(f"All {len(row.scenes):,} scenes", row, strong=True)
    if len(row.scenes) > _MOST_FOREST_ROWS:
        return [
            RowChart(title=title, rows=[overall], x_label=_axis_label(row, answer), wide=False),
            histogram(
                f"{title}, by scene", _axis_label(row, answer), "scenes", [("", [scene.mean for scene in row.scenes])]
            ),
        ]
    rows = [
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
    return [RowChart(title=f"{title}, by scene", rows=[*rows, overall], x_label=_axis_label(row, answer))]
