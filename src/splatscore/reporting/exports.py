"""The answers of the statistics commands as JSON, CSV, Markdown and LaTeX."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from splatscore.formats.files import json_text
from splatscore.formats.results import csv_text
from splatscore.reporting.blocks import Block
from splatscore.reporting.comparisons import ablation_blocks, ablation_rows, comparison_blocks, comparison_rows
from splatscore.reporting.curves import curves_blocks, curves_rows
from splatscore.reporting.documents import latex, markdown, warning_blocks
from splatscore.reporting.front import front_blocks, front_rows
from splatscore.reporting.regions import breakdown_blocks, breakdown_rows
from splatscore.reporting.split import split_blocks, split_rows
from splatscore.results.analysis import Ablation, Comparisons, Curves, Front, SplitCheck
from splatscore.results.answer import Answer
from splatscore.results.breakdown import Breakdown


class Layout(NamedTuple):
    blocks: Callable[[Any], Iterable[Block]]
    rows: Callable[[Any], Sequence[Sequence[object]]]
    """One tidy table with every digit, which serves CSV better than the printed ones."""


LAYOUTS: dict[type[Answer], Layout] = {
    Comparisons: Layout(comparison_blocks, comparison_rows),
    Ablation: Layout(ablation_blocks, ablation_rows),
    Curves: Layout(curves_blocks, curves_rows),
    Front: Layout(front_blocks, front_rows),
    SplitCheck: Layout(split_blocks, split_rows),
    Breakdown: Layout(breakdown_blocks, breakdown_rows),
}


def exported(answer: Any, form: str) -> str:
    layout = LAYOUTS[type(answer)]
    if form == "json":
        return json_text(answer.to_dict())
    if form == "csv":
        return csv_text(layout.rows(answer))
    return (markdown if form == "markdown" else latex)([*layout.blocks(answer), *warning_blocks(answer.findings)])
