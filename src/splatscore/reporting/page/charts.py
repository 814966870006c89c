"""The descriptions of charts. The page's templates and the PDF writer both draw from them.

Positions are percentages of the plot area, so that the page can stretch a chart without stretching its text.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from splatscore.model.arrays import Array, Doubles

PALETTE_SIZE = 8
MOST_DOTS = 300
"""A line with more points is drawn without a dot for each point."""
MOST_POINTS = 1000
"""More views than this are shown as a histogram, and not one by one."""
_LETTER_WIDTH, _LINE_HEIGHT = 1.9, 5.2
"""The size of a label's letter, in percent of a plot that is as narrow as a paper's column."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    def place(self, value: float) -> float:
        """Return the position of a value, from 0 at the low end to 100 at the high end."""
        low, high, value = map(math.log if self.log else float, (self.low, self.high, value))
        return round(100 * (value - low) / (high - low), 2)


def axis_over(values: Iterable[float], *, whole: bool = False, pad: float = 0.06) -> Axis:
    """Make an axis that holds the values and has a few round ticks. With `whole`, the ticks are integers."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    flat = math.isclose(low, high, abs_tol=1e-12)
    margin = (1 if whole else abs(high) * 0.05 or 1) if flat else (high - low) * pad
    low, high = low - margin, high + margin
    step = round_up((high - low) / 6)
    step = max(step, 1) if whole else step
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, [(tick, _tick_text(tick, step)) for tick in ticks])


def _log_axis_over(values: Sequence[float], pad: float) -> Axis:
    margin = (max(values) / min(values)) ** pad
    low, high = min(values) / margin, max(values) * margin
    powers = [10.0**power for power in range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)]
    for steps in (1, 2, 5), (1, 3), (1,):
        ticks = [step * power for power in powers for step in steps if low <= step * power <= high]
        if len(ticks) <= 7:
            break
    return Axis(low, high, [(tick, _tick_text(tick, tick)) for tick in ticks[:: 1 + len(ticks) // 8]], log=True)


def round_up(value: float, steps: Sequence[float] = (1, 2, 5, 10)) -> float:
    """Round a positive value up to one of the steps times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in steps if step * power >= value * (1 - 1e-9))


def _tick_text(tick: float, step: float) -> str:
    size, suffix = (1e6, "M") if step >= 5e5 else (1e3, "k") if step >= 1e3 else (1, "")
    digits = max(0, -math.floor(math.log10(step / size) + 1e-9))
    return f"{tick / size:.{digits}f}{suffix}".replace("-", "−") if tick else "0"


def principal_plane(points: Doubles) -> tuple[Doubles, Doubles]:
    """Return the centre of (N, 3) points, and the (3, 2) axes along which they spread most.

    The axes are turned within their plane to follow the two nearest world axes. A path in the x-z plane is then drawn
    with x to the right and z upwards, as other tools draw it, and is never mirrored by chance.
    """
    centre = points.mean(axis=0)
    directions = np.linalg.eigh((points - centre).T @ (points - centre))[1]
    normal, plane = directions[:, 0], directions[:, 1:]
    left, _, right = np.linalg.svd(np.delete(plane, np.abs(normal).argmax(), axis=0).T)
    return centre, plane @ left @ right


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tip: str = ""
    """The text that the page shows when the mouse is over the point."""
    label: str = ""
    """The text that is written beside the point."""


@dataclass(frozen=True)
class Series:
    label: str
    """The name in the legend. A series without a name is left out of the legend."""
    points: Sequence[Point]
    style: Literal["line", "curve", "halo", "guide", "dots", "rings", "specks", "stems", "segments"] = "line"
    """A line has dots, a curve has none and a guide is faint. Stems rise from zero. Segments join points in pairs.

    A halo is a wide, pale curve. It stays visible under another curve that follows it closely.
    """
    colour: int | str = 0
    """An index into the palette, or "better", "worse" or "muted"."""

    @cached_property
    def drawn(self) -> list[Point]:
        return [point for point in self.points if math.isfinite(point.x) and math.isfinite(point.y)]

    @property
    def dashes(self) -> int:
        """The kind of line, from 0 (solid) to 2. It changes each time that the palette starts again."""
        return self.colour // PALETTE_SIZE % 3 if isinstance(self.colour, int) else 0

    @property
    def has_dots(self) -> bool:
        if self.style in {"curve", "halo", "guide", "specks", "segments"}:
            return self.style == "curve" and len(self.drawn) == 1
        return self.style in {"dots", "rings"} or len(self.drawn) <= MOST_DOTS


@dataclass(frozen=True)
class PlacedLabel:
    """A point's label. The point is at (x, point_y) and the text at (x, y), in percent from the top left."""

    text: str
    x: float
    y: float
    point_y: float
    on_left: bool

    @property
    def span(self) -> tuple[float, float]:
        width = 2.5 + _LETTER_WIDTH * len(self.text)
        return (self.x - width, self.x) if self.on_left else (self.x, self.x + width)


@dataclass(frozen=True, kw_only=True)
class Plot:
    """Series of points on two axes."""

    title: str
    series: Sequence[Series]
    x_label: str = ""
    y_label: str = ""
    """The name of the y axis in a PDF. The page has no room for it, so the title must say it too."""
    caption: str = ""
    categories: Sequence[str] = ()
    """Names for x = 0, 1, …, which replace the numbers."""
    band: tuple[float, float, float] | None = None
    """An estimate that is drawn across the plot, as (low, value, high)."""
    zero: bool = False
    """Whether the y axis includes zero."""
    square: bool = False
    """Whether both axes have the same scale, as a map needs."""
    log_x: bool = False
    """Whether the x axis is logarithmic. It stays linear unless the values are positive and span a factor of 5."""

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        points = [point for series in self.series for point in series.drawn]
        xs = [point.x for point in points]
        ys = [*(point.y for point in points), *(self.band or ()), *([0.0] if self.zero else [])]
        if self.square and points:
            reach = max(max(xs) - min(xs), max(ys) - min(ys)) / 2 or 1
            xs, ys = ([(max(side) + min(side)) / 2 + sign * reach for sign in (-1, 1)] for side in (xs, ys))
        pad = 0.06 if self.square or self.has_labels else 0.03
        if self.categories:
            x = Axis(-0.4, len(self.categories) - 0.6, list(enumerate(self.categories)))
        elif self.log_x and xs and 0 < 5 * min(xs) <= max(xs):
            x = _log_axis_over(xs, pad)
        else:
            x = axis_over(xs, whole=not self.square and all(float(value).is_integer() for value in xs), pad=pad)
        return x, axis_over(ys, pad=0.06 if self.square else 0.1)

    @property
    def legend(self) -> list[Series]:
        """The named series, if there is more than one to tell apart."""
        named = [series for series in self.series if series.label]
        return named if len(named) > 1 else []

    @property
    def has_labels(self) -> bool:
        return any(point.label for series in self.series for point in series.drawn)

    @property
    def is_tall(self) -> bool:
        """Whether the plot needs more height, for its labels or to keep many series apart."""
        return self.has_labels or len(self.legend) > PALETTE_SIZE

    @cached_property
    def is_crowded(self) -> bool:
        """Whether there are so many dots that all of them are drawn small."""
        return len({point.x for series in self.series if series.has_dots for point in series.drawn}) > 50

    def position(self, point: Point) -> tuple[float, float]:
        """Return where a point is drawn, in percent from the top left."""
        x, y = self.axes
        return x.place(point.x), round(100 - y.place(point.y), 2)

    def strokes(self, series: Series) -> list[list[tuple[float, float]]]:
        """Return the lines that draw a series, each as a list of positions. A speck is a line of length zero."""
        positions = list(map(self.position, series.drawn))
        if series.style == "specks":
            return [[position] * 2 for position in positions]
        if series.style == "segments":
            return [positions[index : index + 2] for index in range(0, len(positions), 2)]
        if series.style == "stems":
            return [[(x, y), (x, 100 - self.axes[1].place(0))] for x, y in positions]
        return [] if series.style in {"dots", "rings"} or not positions else [positions]

    def labels(self) -> list[PlacedLabel]:
        """Place each label once, as near to its point as the other labels and points allow."""
        points = {(*self.position(point), point.label): None for line in self.series for point in line.drawn}
        placed: list[PlacedLabel] = []

        def collisions(label: PlacedLabel) -> float:
            left, right = label.span
            on_labels = sum(
                left < other.span[1] and other.span[0] < right and abs(label.y - other.y) < _LINE_HEIGHT - 0.1
                for other in placed
            )
            on_points = sum(left + 1 < x < right - 1 and abs(label.y - y) < _LINE_HEIGHT / 2 for x, y, _ in points)
            outside = max(0, -left, right - 100, -label.y, label.y - 98)
            return 10 * on_labels + 2 * on_points + outside + 0.2 * abs(label.y - label.point_y)

        for x, y, text in sorted((point for point in points if point[2]), key=lambda point: point[1]):
            choices = [
                PlacedLabel(text, x, round(y + lines * _LINE_HEIGHT, 2), y, on_left)
                for lines in range(-4, 7)
                for on_left in (x > 55, x <= 55)
            ]
            placed.append(min(choices, key=collisions))
        return placed


def histogram(title: str, x_label: str, noun: str, samples: Sequence[tuple[str, Sequence[float]]]) -> Plot:
    """Describe how the values of each named sample are spread. Use it where there are too many to draw each."""
    finite = [np.array([value for value in values if math.isfinite(value)]) for _, values in samples]
    edges = np.histogram_bin_edges(np.concatenate(finite), 40)
    series = []
    for colour, ((name, _), values) in enumerate(zip(samples, finite, strict=True)):
        heights = np.pad(np.histogram(values, edges)[0].repeat(2), 1)
        series.append(Series(name, list(map(Point, edges.repeat(2).tolist(), heights.tolist())), "curve", colour))
    return Plot(title=title, series=series, x_label=x_label, y_label=f"Number of {noun}", zero=True)


@dataclass(frozen=True)
class ChartRow:
    """A bar from `low` to `high`. With a `point`, it is an interval around that point."""

    label: str
    low: float
    high: float
    text: str
    point: float | None = None
    colour: int | str = "muted"
    strong: bool = False


@dataclass(frozen=True, kw_only=True)
class RowChart:
    """Labelled rows on one horizontal axis: a forest plot, a waterfall or a bar chart."""

    title: str
    rows: Sequence[ChartRow]
    x_label: str = ""
    caption: str = ""
    zero: bool = True
    """Whether the axis includes zero."""
    wide: bool = True
    """Whether the chart takes the whole width of the page."""

    @cached_property
    def axis(self) -> Axis:
        values = [value for row in self.rows for value in (row.low, row.high, row.point) if value is not None]
        return axis_over([*values, *([0.0] if self.zero else [])])

    def extent(self, row: ChartRow) -> tuple[float, float] | None:
        """Return (left, width) in percent, or None for an unknown interval. An unbounded one runs to the edge."""
        if math.isnan(row.low) or math.isnan(row.high):
            return None
        left, right = sorted(
            self.axis.place(min(max(end, self.axis.low), self.axis.high)) for end in (row.low, row.high)
        )
        return left, round(right - left, 2)

    def dot(self, row: ChartRow) -> float | None:
        """Return the position of a row's point, or None if it has no finite one."""
        return self.axis.place(row.point) if row.point is not None and math.isfinite(row.point) else None


@dataclass(frozen=True, eq=False)
class Panel:
    label: str
    values: Array
    """An (H, W, 3) image, or an (H, W) map that is NaN where it has no value."""
    detail: str = ""
    shading: Array | None = None
    """(H, W) factors from 0 to 1 that darken a map's colours, so that the shape of a surface shows."""


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Maps of one quantity that share a colour scale."""

    title: str
    caption: str
    panels: Sequence[Panel]
    ends: tuple[str, str] | None = None
    """What negative and positive values mean, for a scale that has zero in its middle."""
    limit: float | None = None
    """The end of the scale. By default it is a round number above 99% of the values."""


Chart = Plot | RowChart | HeatMap
