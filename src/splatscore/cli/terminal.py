"""Printing. Answers go to standard output; progress and findings go to standard error."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from splatscore.model.result import Finding
from splatscore.reporting.blocks import Block, Table

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def inert(text: str, style: str = "") -> Text:
    """Text that neither rich nor the terminal will take as markup, whatever a file was called."""
    return Text(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), style)


def _console(*, stderr: bool = False) -> Console:
    # A pipe has no width, and a table cut to 80 columns would lose digits.
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, highlight=False, width=None if is_terminal else 10_000)


def print_blocks(blocks: Iterable[Block]) -> None:
    console = _console()
    for block in blocks:
        if isinstance(block, Table):
            if block.title:
                # As the table's own title, it would be wrapped to the table's width.
                console.print(inert(block.title, "bold"), soft_wrap=True)
            console.print(_rich_table(block))
        else:
            console.print(inert(block), soft_wrap=True)


def _rich_table(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD)
    for index, column in enumerate(table.columns):
        is_text = index in table.text_columns
        drawn.add_column(inert(column), justify="left" if is_text else "right", overflow="fold")
    for y, row in enumerate(table.rows):
        drawn.add_row(*(inert(cell, "bold" if (y, x) in table.strong else "") for x, cell in enumerate(row)))
    return drawn


def print_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        style = "bold yellow" if finding.severity == "warning" else "cyan"
        advice = f" Fix: {finding.fix}" if finding.fix else ""
        print_notice(f"{finding.severity} [{finding.code}]", finding.message + advice, style)


def print_notice(label: str, message: str, style: str) -> None:
    _console(stderr=True).print(inert(label, style), inert(message), soft_wrap=True)


def progress_bar(items: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    with Progress(*columns, console=_console(stderr=True), transient=True, refresh_per_second=4) as progress:
        yield from progress.track(items, total)
