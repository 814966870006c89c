"""Two kinds of chart, laid out in percentages so that the page can stretch them without stretching their text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from splatscore.model.arrays import Doubles

MOST_DOTS = 300
"""A longer line is drawn without a dot for each point."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def place(self, value: float) -> float:
        """From 0 to 100."""
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def axis_over(values: Iterable[float], *, whole: bool = False, pad: float = 0.06) -> Axis:
    """An axis with a few round ticks, which are whole numbers if asked."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    flat = math.isclose(low, high, abs_tol=1e-12)
    margin = (1 if whole else abs(high) * 0.05 or 1) if flat else (high - low) * pad
    low, high = low - margin, high + margin
    step = round_up((high - low) / 6)
    step = max(step, 1) if whole else step
    ticks = [index * step for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(low, high, [(tick, _tick_text(tick, step)) for tick in ticks])


def round_up(value: float, steps: Sequence[float] = (1, 2, 5, 10)) -> float:
    """The least of the steps, times a power of ten, that reaches a positive value."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in steps if step * power >= value * (1 - 1e-9))


def _tick_text(tick: float, step: float) -> str:
    size, suffix = (1e6, "M") if step >= 5e5 else (1e3, "k") if step >= 1e3 else (1, "")
    digits = max(0, -math.floor(math.log10(step / size) + 1e-9))
    return f"{tick / size:.{digits}f}{suffix}".replace("-", "−") if tick else "0"


def principal_plane(points: Doubles) -> tuple[Doubles, Doubles]:
    """The centre of (N, 3) points, and the (3, 2) axes along which they spread most."""
    centre = points.mean(axis=0)
    return centre, np.linalg.eigh((points - centre).T @ (points - centre)).eigenvectors[:, :0:-1]


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tip: str = ""
    label: str = ""
    """Written beside the point."""


@dataclass(frozen=True)
class Series:
    label: str
    """For the legend, which leaves out a series without one."""
    points: Sequence[Point]
    style: Literal["line", "curve", "guide", "dots", "rings", "specks", "stems", "segments"] = "line"
    """A line has dots, a curve has none and a guide is faint. Stems rise from zero; segments join points in pairs."""
    colour: int | str = 0
    """A place in the palette, or "better", "worse" or "muted"."""

    @cached_property
    def drawn(self) -> list[Point]:
        return [point for point in self.points if math.isfinite(point.x) and math.isfinite(point.y)]

    @property
    def has_dots(self) -> bool:
        if self.style in {"curve", "guide", "specks", "segments"}:
            return self.style == "curve" and len(self.drawn) == 1
        return self.style in {"dots", "rings"} or len(self.drawn) <= MOST_DOTS


@dataclass(frozen=True, kw_only=True)
class Plot:
    title: str
    series: Sequence[Series]
    x_label: str = ""
    caption: str = ""
    categories: Sequence[str] = ()
    """Names for x = 0, 1, …, in place of numbers."""
    band: tuple[float, float, float] | None = None
    """An estimate across the plot, as (low, value, high)."""
    zero: bool = False
    square: bool = False
    """Equal units on both axes, as a map needs."""

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        points = [point for series in self.series for point in series.drawn]
        xs = [point.x for point in points]
        ys = [*(point.y for point in points), *(self.band or ()), *([0.0] if self.zero else [])]
        if self.square and points:
            reach = max(max(xs) - min(xs), max(ys) - min(ys)) / 2 or 1
            xs, ys = ([(max(side) + min(side)) / 2 + sign * reach for sign in (-1, 1)] for side in (xs, ys))
        if self.categories:
            x = Axis(-0.4, len(self.categories) - 0.6, list(enumerate(self.categories)))
        else:
            whole = not self.square and all(float(value).is_integer() for value in xs)
            x = axis_over(xs, whole=whole, pad=0.06 if self.square or self.has_labels else 0.03)
        return x, axis_over(ys, pad=0.06 if self.square else 0.1)

    @property
    def has_labels(self) -> bool:
        return any(point.label for series in self.series for point in series.drawn)

    @cached_property
    def is_crowded(self) -> bool:
        """Then every series has small dots, so that a short one does not stand out."""
        return len({point.x for series in self.series if series.has_dots for point in series.drawn}) > 50

    def spot(self, point: Point) -> tuple[float, float]:
        """Percentages from the top left."""
        x, y = self.axes
        return x.place(point.x), round(100 - y.place(point.y), 2)

    def path(self, series: Series) -> str:
        spots = list(map(self.spot, series.drawn))
        if series.style == "specks":
            return "".join(f"M{x:.1f} {y:.1f}h0" for x, y in spots)
        if series.style == "segments":
            return "".join(f"{'ML'[index % 2]}{x:g} {y:g}" for index, (x, y) in enumerate(spots))
        if series.style == "stems":
            return "".join(f"M{x:g} {y:g}V{self.spot(Point(0, 0))[1]:g}" for x, y in spots)
        return "M" + " ".join(f"{x:g},{y:g}" for x, y in spots)

    def labels(self) -> list[tuple[float, float, str]]:
        """Where to write each point's label: beside it, or as much lower as keeps it off the others."""
        placed: list[tuple[float, float, str]] = []
        wanted = [(*self.spot(point), point.label) for series in self.series for point in series.drawn if point.label]
        for x, y, text in sorted(wanted, key=lambda label: label[1]):
            for other_x, other_y, _ in placed:
                if abs(x - other_x) < 25 and abs(y - other_y) < 5.5:
                    y = other_y + 5.5
            placed.append((x, y, text))
        return placed


@dataclass(frozen=True)
class Rung:
    """A bar from `low` to `high`, or, with a `point`, an interval around it."""

    label: str
    low: float
    high: float
    text: str
    point: float | None = None
    colour: int | str = "muted"
    strong: bool = False


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """Labelled rows on one horizontal axis: a forest plot, a waterfall or a bar chart."""

    title: str
    rungs: Sequence[Rung]
    x_label: str = ""
    caption: str = ""
    zero: bool = True
    wide: bool = True
    """Whether it takes a whole row of the page."""

    @cached_property
    def axis(self) -> Axis:
        values = [value for rung in self.rungs for value in (rung.low, rung.high, rung.point) if value is not None]
        return axis_over([*values, *([0.0] if self.zero else [])])

    def extent(self, rung: Rung) -> tuple[float, float] | None:
        """(left, width) in percent. An unbounded interval runs to the edge, and an unknown one is not drawn."""
        if math.isnan(rung.low) or math.isnan(rung.high):
            return None
        left, right = sorted(
            self.axis.place(min(max(end, self.axis.low), self.axis.high)) for end in (rung.low, rung.high)
        )
        return left, round(right - left, 2)
