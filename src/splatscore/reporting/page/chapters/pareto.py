"""What the quality costs."""

from splatscore.reporting.front import front_blocks
from splatscore.reporting.page.charts import Plot, Point, Series
from splatscore.reporting.page.parts import Chapter, Charts, Section, chapter_of
from splatscore.reporting.wording import heading, joined, label, number
from splatscore.results.analysis import Front
from splatscore.stats.columns import is_cost

_MOST_LABELS = 14


def pareto_chapter(answer: Front) -> Chapter:
    objectives = joined(map(label, answer.directions))
    names = joined(answer.front) if len(answer.front) <= 4 else str(len(answer.front))
    names = "all" if len(answer.front) == len(answer.points) > 1 else names
    verb = "is" if len(answer.front) == 1 else "are"
    return chapter_of(
        answer,
        title="Quality and cost",
        headline=f"Of {len(answer.points)} methods, {names or 'none'} {verb} on the Pareto front of {objectives}.",
        sections=[Section("Pareto front", [front_charts(answer), *front_blocks(answer)])],
    )


def front_charts(answer: Front) -> Charts:
    """The first measure of quality against each cost, or else against each other objective."""
    first, *others = sorted(answer.directions, key=is_cost)
    return Charts([_plot(answer, other, first) for other in list(filter(is_cost, others)) or others])


def _plot(answer: Front, x: str, y: str) -> Plot:
    groups: dict[bool | None, list[Point]] = {True: [], False: [], None: []}
    for method in answer.points:
        if {x, y} <= method.values.keys():
            tip = f"{method.name}: " + ", ".join(f"{label(key)} {number(key, method.values[key])}" for key in (y, x))
            named = len(answer.points) <= _MOST_LABELS or (method.on_front and len(answer.front) <= _MOST_LABELS)
            groups[method.on_front].append(Point(method.values[x], method.values[y], tip, method.name if named else ""))
    # With more objectives, a point of the front may look beaten in these two, and a line would mislead.
    planar = len(answer.directions) == 2
    series = [
        Series("", sorted(groups[True], key=lambda point: point.x) if planar else [], "guide"),
        Series("On the front", groups[True], "dots"),
        Series("Dominated", groups[False], "rings", "muted"),
        Series("Open, as a value is missing", groups[None], "rings", 1),
    ]
    return Plot(
        title=f"{heading(y, answer.directions[y])} against {label(x)}",
        series=[line for line in series if line.points],
        x_label=heading(x, answer.directions[x]),
    )
