"""The headings, cells and notes that the tables of several answers share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from splatscore.metrics.registry import format_score
from splatscore.model.decision import Decision
from splatscore.model.wording import joined_few
from splatscore.reporting.blocks import Entry, Table

_BOOTSTRAPS = {
    "percentile": "percentile bootstrap over views",
    "block": "block bootstrap over consecutive views",
    "scenes": "bootstrap over scenes",
    "nested": "bootstrap over scenes and seeds",
}
_MOST_SCENES_NAMED = 20


def signed(metric: str, value: float) -> str:
    return format_score(metric, value, signed=True)


def interval_text(metric: str, low: float, high: float) -> str:
    return "n/a" if math.isnan(low) else f"[{signed(metric, low)}, {signed(metric, high)}]"


def interval_heading(confidence: float) -> str:
    return f"{confidence * 100:g}% interval"


def interval_note(kind: str) -> list[str]:
    if kind not in _BOOTSTRAPS:
        return []
    return [
        f"The intervals are a {_BOOTSTRAPS[kind]}, which is too narrow for few or correlated units. "
        "The p-values and verdicts still come from the calibrated test."
    ]


def p_text(p: float) -> str:
    return "n/a" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def scenes_note(scenes: Sequence[str]) -> list[str]:
    names = joined_few(scenes, _MOST_SCENES_NAMED)
    return [f"Means are over {len(scenes):,} scenes: {names}."] if len(scenes) > 1 else []


def titled(title: str, held_out: bool | None) -> str:
    """Add a warning to a table's title if its scores are known to include training views."""
    return f"{title} (fit to training views, not test quality)" if held_out is False else title


def best_cells(
    rows: Sequence[Mapping[str, float]], directions: Mapping[str, int], first_column: int
) -> frozenset[tuple[int, int]]:
    """Return the (row, column) of each best value, and of the values that are printed the same."""
    cells = set()
    for x, (column, sign) in enumerate(directions.items(), first_column):
        values = {y: row[column] for y, row in enumerate(rows) if not math.isnan(row.get(column, math.nan))}
        if len(values) > 1:
            best = format_score(column, (max if sign > 0 else min)(values.values()))
            cells |= {(y, x) for y, value in values.items() if format_score(column, value) == best}
    return frozenset(cells)


def blank_if_missing(rows: Sequence[Sequence[object]]) -> list[list[object]]:
    """Replace each NaN by None, which a CSV file holds as an empty cell."""
    return [[None if isinstance(cell, float) and math.isnan(cell) else cell for cell in row] for row in rows]


def decision_label(name: str) -> str:
    return "Views" if name == "split" else name.replace("_", " ").capitalize()


def decision_lines(decisions: Mapping[str, Decision]) -> list[Entry]:
    """A line for each decision that has a text, such as "Background    white, assumed"."""
    texts = {decision_label(name): decision.text for name, decision in decisions.items() if decision.text}
    width = max(map(len, texts), default=0)
    return [Entry(label, text, width) for label, text in texts.items()]


def score_cells(values: Mapping[str, Any], scores: Iterable[str], missing: str = "") -> list[str]:
    """Format some scores. An infinite value may be the text "Infinity", as in a result's details."""
    return [missing if values.get(score) is None else format_score(score, float(values[score])) for score in scores]


def headline_table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    """A table whose first row holds the answer's main scores, and is bold."""
    return Table(columns, rows, strong=frozenset((0, column) for column in range(len(columns))))
