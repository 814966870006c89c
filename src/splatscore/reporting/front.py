"""A Pareto front as a table."""

import math

from splatscore.reporting.blocks import Block, Table
from splatscore.reporting.figures import best_cells, heading, scenes_note, titled
from splatscore.results.analysis import Front
from splatscore.stats.columns import format_value

_PLACE = {True: "yes", False: "no", None: "unknown"}


def front_blocks(answer: Front) -> list[Block]:
    count = len(answer.directions)
    table = Table(
        ["Method", *(heading(*item) for item in answer.directions.items()), "On the front", "Dominated by"],
        [
            [
                point.name,
                *(format_value(column, point.values.get(column, math.nan)) for column in answer.directions),
                _PLACE[point.on_front],
                ", ".join(point.dominated_by),
            ]
            for point in answer.points
        ],
        title=titled("Quality against cost", answer.held_out),
        text_columns=(0, count + 1, count + 2),
        strong=best_cells([point.values for point in answer.points], answer.directions, 1),
    )
    return [table, *scenes_note(answer.scenes)]


def front_rows(answer: Front) -> list[list[object]]:
    rows: list[list[object]] = [["method", *answer.directions, "on_front", "dominated_by"]]
    for point in answer.points:
        values = map(point.values.get, answer.directions)
        rows.append([point.name, *values, _PLACE[point.on_front], "; ".join(point.dominated_by)])
    return rows
