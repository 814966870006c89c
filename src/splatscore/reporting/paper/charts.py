"""Draw any chart of the page as a vector PDF that is as wide as a paper's column."""

import io
import textwrap
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from splatscore.reporting.page.charts import Axis, Chart, HeatMap, Plot, RowChart, Series
from splatscore.reporting.page.colours import (
    SERIES_COLOURS,
    colour_key,
    coloured,
    scale_colours,
    scale_limit,
    scale_ticks,
)
from splatscore.reporting.paper.drawing import COLUMN_WIDTH, PDF_METADATA, file_stem, paper_style

_LETTERS = 58
"""How many letters of the usual size fit across a column."""
_LINE = 0.125
"""The height of a line of text, in inches."""
_STROKES = {"stems": (0.7, 0.45), "guide": (0.6, 0.45), "segments": (0.6, 0.45), "specks": (1.4, 0.75)}
"""The width and opacity of the styles that are not a plain line."""
_MARKERS = "os^Dv<>Ph*X"
"""Each colour has its own marker too, so that a chart can be read when it is printed in grey."""


def chart_files(charts: Iterable[Chart]) -> dict[str, bytes]:
    """Return a PDF of each chart, by file name. The names are numbered in order, and end in the chart's title."""
    return {
        f"{file_stem(f'chart-{number}-{chart.title.lower()}')}.pdf": chart_pdf(chart)
        for number, chart in enumerate(charts, 1)
    }


def chart_pdf(chart: Chart) -> bytes:
    file = io.BytesIO()
    with paper_style():
        figure = Figure((COLUMN_WIDTH, 1), layout="constrained")
        if isinstance(chart, Plot):
            height = _draw_plot(figure, chart)
        else:
            height = _draw_rows(figure, chart) if isinstance(chart, RowChart) else _draw_heat_map(figure, chart)
        if not isinstance(chart, Plot) or chart.title != chart.y_label:
            lines = textwrap.wrap(chart.title, _LETTERS * 7 // 8)
            figure.suptitle("\n".join(lines), size=8)
            height += 0.14 * len(lines)
        figure.set_figheight(height)
        figure.savefig(file, format="pdf", metadata=PDF_METADATA)
    return file.getvalue()


def _colour(colour: int | str) -> str:
    return SERIES_COLOURS[colour_key(colour)][0]


def _set_x_axis(axes: Axes, axis: Axis, label: str) -> None:
    letters = max(8, _LETTERS // max(1, len(axis.ticks)))
    texts = [textwrap.fill(text, letters) for _, text in axis.ticks]
    axes.set_xticks([axis.place(value) for value, _ in axis.ticks], texts)
    axes.set(xlim=(0, 100), xlabel=textwrap.fill(label + (" (log scale)" if axis.log else ""), _LETTERS - 8))
    axes.spines[["top", "right"]].set_visible(False)


def _series_style(plot: Plot, series: Series) -> Line2D:
    """Return a line without points that has the look of the series."""
    index = series.colour if isinstance(series.colour, int) else 0
    return Line2D(
        [],
        [],
        color=_colour(series.colour),
        linestyle=("-", "--", ":")[series.dashes] if series.style in {"line", "curve", "halo"} else "none",
        linewidth=4 if series.style == "halo" else 1.1,
        alpha=0.45 if series.style == "halo" else None,
        marker=_MARKERS[index % len(_MARKERS)] if series.has_dots or series.style == "specks" else "none",
        markersize=1.6 if plot.is_crowded else 3.4,
        markeredgewidth=0.8,
        fillstyle="none" if series.style == "rings" else "full",
    )


def _draw_plot(figure: Figure, plot: Plot) -> float:
    """Draw in the percentages that the page uses, and return the height that the figure needs."""
    axes, (x, y) = figure.subplots(), plot.axes
    _set_x_axis(axes, x, plot.x_label)
    axes.set_yticks([100 - y.place(value) for value, _ in y.ticks], [text for _, text in y.ticks])
    axes.set(ylim=(100, 0), ylabel=textwrap.fill(plot.y_label, 34), box_aspect=1 if plot.square else None)
    axes.grid(axis="y")
    if plot.zero:
        axes.axhline(100 - y.place(0), color=_colour("muted"), linewidth=0.6)
    if plot.band:
        low, value, high = (100 - y.place(level) for level in plot.band)
        axes.axhspan(low, high, color="black", alpha=0.08, linewidth=0)
        axes.axhline(value, color="black", linestyle="--", linewidth=0.7)
    for series in plot.series:
        if series.style in _STROKES:
            width, opacity = _STROKES[series.style]
            strokes = LineCollection(plot.strokes(series), colors=_colour(series.colour), linewidths=width)
            strokes.set(alpha=opacity, capstyle="round", snap=False)
            axes.add_collection(strokes, autolim=False)
        if series.drawn and (series.has_dots or series.style not in _STROKES):
            line = _series_style(plot, series)
            line.set_data(np.transpose(list(map(plot.position, series.drawn))))
            axes.add_line(line)
    for label in plot.labels():
        text_x = label.x + (-2.5 if label.on_left else 2.5)
        side = "right" if label.on_left else "left"
        axes.text(text_x, label.y, label.text, size=6, ha=side, va="center", in_layout=False)
        if label.y != label.point_y:
            axes.plot([label.x, text_x], [label.point_y, label.y], color=_colour("muted"), linewidth=0.4)
    return (3.2 if plot.square else 2.5 if plot.is_tall else 2.1) + _add_legend(figure, plot)


def _add_legend(figure: Figure, plot: Plot) -> float:
    """Put the legend under the plot, where it hides no data, and return its height."""
    if not plot.legend:
        return 0
    names = [textwrap.fill(series.label, _LETTERS - 8) for series in plot.legend]
    columns = min(len(names), max(1, _LETTERS // (max(map(len, names)) + 6)))
    handles = [_series_style(plot, series) for series in plot.legend]
    # A legend would leave out a name that starts with an underscore, so the names are set afterwards.
    legend = figure.legend(handles, ["name"] * len(names), loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return 0.125 * -(-sum(1 + name.count("\n") for name in names) // columns) + 0.05


def _draw_rows(figure: Figure, chart: RowChart) -> float:
    """Write each row's name and value above its bar, so that the bars can use the whole width of the column."""
    axes, top = figure.subplots(), 0.0
    _set_x_axis(axes, chart.axis, chart.x_label)
    axes.grid(axis="x")
    if chart.zero:
        axes.axvline(chart.axis.place(0), color=_colour("muted"), linewidth=0.5, zorder=1)
    for index, row in enumerate(chart.rows):
        colour, lines = _colour(row.colour), textwrap.wrap(row.label, max(12, _LETTERS - 6 - len(row.text))) or [""]
        for x, side, text in (1, "left", "\n".join(lines)), (99, "right", row.text):
            weight = "bold" if row.strong else "normal"
            axes.text(x, top + 0.25, text, ha=side, va="top", size=6.5, weight=weight, in_layout=False)
        # Stripes show which name belongs to which bar.
        if index % 2 == 0:
            axes.axhspan(top, top + len(lines) + 1, color="#f1f1ee", linewidth=0, zorder=0)
        top += len(lines) + 1
        if extent := chart.extent(row):
            thickness = 0.6 if row.point is None else 0.08
            axes.barh(top - 0.5, extent[1], thickness, extent[0], color=colour, edgecolor=colour, linewidth=0.4)
        if (dot := chart.dot(row)) is not None:
            axes.plot(dot, top - 0.5, "D" if row.strong else "o", color=colour, markersize=3.6)
    axes.set(ylim=(max(top, 1), 0), yticks=[])
    axes.spines["left"].set_visible(False)
    return _LINE * top + 0.55


def _draw_heat_map(figure: Figure, heat_map: HeatMap) -> float:
    limit, count = scale_limit(heat_map), len(heat_map.panels)
    columns = min(count, 2)
    rows = -(-count // columns)
    height, width = heat_map.panels[0].values.shape[:2]
    row_height = COLUMN_WIDTH / columns * height / width + (_LINE if count > 1 else 0)
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=[*[row_height] * rows, 0.1])
    for index, (panel, image) in enumerate(zip(heat_map.panels, coloured(heat_map, limit), strict=True)):
        axes = figure.add_subplot(grid[divmod(index, columns)])
        axes.imshow(image, interpolation="none")
        axes.set_axis_off()
        axes.set_title(panel.label if count > 1 else "", size=7)
    scale = figure.add_subplot(grid[-1, :])
    scale.imshow(scale_colours(heat_map)[None], aspect="auto", extent=(0, 2, 0, 1), interpolation="none")
    scale.set(yticks=[], xticks=range(3), xticklabels=scale_ticks(heat_map, limit))
    return float(rows * row_height) + 0.4
