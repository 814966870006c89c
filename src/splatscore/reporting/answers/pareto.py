"""A Pareto front: its table, quality against each cost, and rate-distortion curves with their BD-rate."""

import math

from splatscore.model.wording import joined, some
from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.page.charts import Chart, ChartRow, Plot, Point, RowChart, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, make_chapter
from splatscore.reporting.table_text import best_cells, blank_if_missing, scenes_note, score_cells, titled
from splatscore.reporting.wording import heading, label, number
from splatscore.results.analysis import BjontegaardDelta, Front
from splatscore.stats.columns import column_label, is_cost, with_unit

ON_FRONT = {True: "yes", False: "no", None: "unknown"}
_MOST_LABELS = 14


def pareto_blocks(answer: Front) -> list[Block]:
    count = len(answer.directions)
    table = Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "On the front", "Dominated by"],
        [
            [
                point.name,
                *score_cells(point.values, answer.directions, "n/a"),
                ON_FRONT[point.on_front],
                some(point.dominated_by),
            ]
            for point in answer.points
        ],
        title=titled("Quality against cost", answer.held_out),
        text_columns=(0, count + 1, count + 2),
        strong=best_cells([point.values for point in answer.points], answer.directions, 1),
    )
    return [table, *_bd_blocks(answer), *scenes_note(answer.scenes)]


def _bd_blocks(answer: Front) -> list[Block]:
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


def pareto_rows(answer: Front) -> list[list[object]]:
    """A row for each point. With a baseline, each also holds the BD figures of its method."""
    deltas = {(delta.candidate, delta.metric): delta for delta in answer.bd}
    metrics = list(dict.fromkeys(delta.metric for delta in answer.bd))
    extra = [f"bd_{figure}_{metric}" for metric in metrics for figure in ("rate_percent", "gain")]
    rows: list[list[object]] = [["method", *answer.directions, "on_front", "dominated_by", *extra]]
    for point in answer.points:
        values = map(point.values.get, answer.directions)
        own = [deltas.get((point.method, metric)) for metric in metrics]
        figures = [figure for delta in own for figure in ((delta.rate_percent, delta.gain) if delta else (None, None))]
        rows.append([point.name, *values, ON_FRONT[point.on_front], "; ".join(point.dominated_by), *figures])
    return blank_if_missing(rows)


def pareto_chapter(answer: Front) -> Chapter:
    return make_chapter(
        answer,
        title="Quality and cost",
        headline=_rate_sentence(answer) or _front_sentence(answer),
        sections=[
            Section("Rate and distortion", [Charts(_rate_charts(answer))]),
            Section("Pareto front", [front_charts(answer), *pareto_blocks(answer)]),
        ],
    )


def _front_sentence(answer: Front) -> str:
    names = joined(answer.front) if len(answer.front) <= 4 else str(len(answer.front))
    names = "all" if len(answer.front) == len(answer.points) > 1 else names
    verb = "is" if len(answer.front) == 1 else "are"
    noun = "settings" if answer.curves else "methods"
    objectives = joined(map(label, answer.directions))
    return f"Of {len(answer.points)} {noun}, {names or 'none'} {verb} on the Pareto front of {objectives}."


def _rate_changes(answer: Front, metric: str) -> list[BjontegaardDelta]:
    known = [row for row in answer.bd if row.metric == metric and not math.isnan(row.rate_percent)]
    return sorted(known, key=lambda row: row.rate_percent)


def _rate_sentence(answer: Front) -> str:
    if not answer.bd:
        return ""
    metric = answer.bd[0].metric
    if not (changes := _rate_changes(answer, metric)):
        return f"No curve shares a range of {label(metric)} with that of {answer.baseline}, so there is no BD-rate."
    best = changes[0]
    size = f"{abs(best.rate_percent):.1f}% {'smaller' if best.rate_percent <= 0 else 'larger'}"
    rank = f" That is the best of the {len(changes)} methods that have one." if len(changes) > 1 else ""
    return f"At equal {label(metric)}, {best.candidate} is {size} than {answer.baseline} (BD-rate).{rank}"


def front_charts(answer: Front) -> Charts:
    """Plot the first measure of quality against each cost or, if there is none, against each other objective."""
    first, *others = sorted(answer.directions, key=is_cost)
    return Charts([_front_plot(answer, other, first) for other in list(filter(is_cost, others)) or others])


def _is_in_bytes(column: str) -> bool:
    """Papers give sizes in MB, so a size in bytes is converted."""
    return column in {"bytes", "size_bytes", "bytes_on_disk"}


def _point(name: str, values: dict[str, float], x: str, y: str, text: str) -> Point:
    tip = f"{name}: " + ", ".join(f"{label(key)} {number(key, values[key])}" for key in (y, x))
    return Point(values[x] / 1e6 if _is_in_bytes(x) else values[x], values[y], tip, text)


def _plot(answer: Front, x: str, y: str, series: list[Series], subject: str = "") -> Plot:
    in_bytes = _is_in_bytes(x)
    return Plot(
        title=f"{heading(y, answer.directions.get(y))} against {'size' if in_bytes else label(x)}{subject}",
        series=[line for line in series if line.points],
        x_label="Size (MB) ↓" if in_bytes else heading(x, answer.directions.get(x)),
        y_label=heading(y, answer.directions.get(y)),
        log_x=is_cost(x),
    )


def _front_plot(answer: Front, x: str, y: str) -> Plot:
    groups: dict[bool | None, list[Point]] = {True: [], False: [], None: []}
    for method in answer.points:
        if {x, y} <= method.values.keys():
            named = len(answer.points) <= _MOST_LABELS or (method.on_front and len(answer.front) <= _MOST_LABELS)
            groups[method.on_front].append(_point(method.name, method.values, x, y, method.name if named else ""))
    # With more objectives, a point of the front may look beaten in these two, and a line would mislead.
    line = sorted(groups[True], key=lambda point: point.x) if len(answer.directions) == 2 else []
    series = [
        Series("", line, "guide"),
        Series("On the front", groups[True], "dots"),
        Series("Dominated", groups[False], "rings", "muted"),
        Series("Not ranked, because a value is missing", groups[None], "rings", 1),
    ]
    return _plot(answer, x, y, series)


def _rate_charts(answer: Front) -> list[Chart]:
    metrics = list(dict.fromkeys(curve.metric for curve in answer.curves))
    charts: list[Chart] = [_rate_plot(answer, metric) for metric in metrics]
    for metric in metrics:
        rows = [
            ChartRow(
                row.candidate,
                0,
                row.rate_percent,
                f"{row.rate_percent:+.1f}%".replace("-", "−"),
                colour="better" if row.rate_percent < 0 else "worse",
            )
            for row in _rate_changes(answer, metric)
        ]
        title = f"BD-rate against {answer.baseline}, at equal {label(metric)}"
        x_label = "Change of size in percent (negative is better)"
        charts += [RowChart(title=title, rows=rows, x_label=x_label, wide=False)] if rows else []
    return charts


def _rate_plot(answer: Front, metric: str) -> Plot:
    """Draw a curve for each method that has several settings, and a ring for each method that has one."""
    rate, methods = answer.rate, list(dict.fromkeys(curve.method for curve in answer.curves))
    curves = [curve for curve in answer.curves if curve.metric == metric]
    series = []
    for curve in curves:
        # One curve alone has no legend, so it is named at its end.
        texts = [curve.method if len(curves) == 1 and name == curve.points[-1] else "" for name in curve.points]
        points = [
            _point(name, {rate: x, metric: y}, rate, metric, text)
            for name, x, y, text in zip(curve.points, curve.rates, curve.values, texts, strict=True)
        ]
        series.append(Series(curve.method if len(curves) > 1 else "", points, colour=methods.index(curve.method)))
    on_curves = {name for curve in curves for name in curve.points}
    alone = [point for point in answer.points if point.name not in on_curves and {rate, metric} <= point.values.keys()]
    named = len(alone) + len(curves) <= _MOST_LABELS
    rings = [_point(point.name, point.values, rate, metric, point.name if named else "") for point in alone]
    series.append(Series("Only one setting", rings, "rings", "muted"))
    return _plot(answer, rate, metric, series, ", by method")
