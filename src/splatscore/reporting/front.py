"""A Pareto front as a table, with the BD-rate of its rate-distortion curves."""

import math

from splatscore.analysis.checks import some
from splatscore.metrics.registry import format_score
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.table_text import best_cells, blank_if_missing, heading, scenes_note, titled
from splatscore.results.analysis import Front
from splatscore.stats.columns import column_label, with_unit

_ON_FRONT = {True: "yes", False: "no", None: "unknown"}


def front_blocks(answer: Front) -> list[Block]:
    count = len(answer.directions)
    table = Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "On the front", "Dominated by"],
        [
            [
                point.name,
                *(format_score(column, point.values.get(column, math.nan)) for column in answer.directions),
                _ON_FRONT[point.on_front],
                some(point.dominated_by),
            ]
            for point in answer.points
        ],
        title=titled("Quality against cost", answer.held_out),
        text_columns=(0, count + 1, count + 2),
        strong=best_cells([point.values for point in answer.points], answer.directions, 1),
    )
    return [table, *bd_blocks(answer), *scenes_note(answer.scenes)]


def bd_blocks(answer: Front) -> list[Block]:
    if not answer.bd:
        return []
    rows = [
        [
            delta.candidate,
            column_label(delta.metric),
            "n/a" if math.isnan(delta.rate_percent) else f"{delta.rate_percent:+.2f}%",
            "n/a" if math.isnan(delta.gain) else with_unit(delta.metric, delta.gain, signed=True),
            delta.note or f"{delta.quality_overlap:.0%} in quality, {delta.rate_overlap:.0%} in size",
        ]
        for delta in answer.bd
    ]
    gain = "BD-PSNR" if {delta.metric for delta in answer.bd} == {"psnr"} else "Gain (BD-PSNR for PSNR)"
    title = f"Against {answer.baseline}: a negative BD-rate and a positive gain favour the method"
    note = (
        f"BD-rate is the mean change in size ({answer.rate}) at equal quality, and the gain is the mean change "
        "in quality at equal size. Both are over the range that the curves share (PCHIP)."
    )
    return [Table(["Method", "Metric", "BD-rate", gain, "Overlap"], rows, title=title, text_columns=(0, 1, 4)), note]


def front_rows(answer: Front) -> list[list[object]]:
    """A row for each point. With a baseline, each also holds the BD figures of its method."""
    deltas = {(delta.candidate, delta.metric): delta for delta in answer.bd}
    metrics = list(dict.fromkeys(delta.metric for delta in answer.bd))
    extra = [f"bd_{figure}_{metric}" for metric in metrics for figure in ("rate_percent", "gain")]
    rows: list[list[object]] = [["method", *answer.directions, "on_front", "dominated_by", *extra]]
    for point in answer.points:
        values = map(point.values.get, answer.directions)
        own = [deltas.get((point.method, metric)) for metric in metrics]
        figures = [figure for delta in own for figure in ((delta.rate_percent, delta.gain) if delta else (None, None))]
        rows.append([point.name, *values, _ON_FRONT[point.on_front], "; ".join(point.dominated_by), *figures])
    return blank_if_missing(rows)
