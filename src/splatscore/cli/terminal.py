"""Printing. Answers go to standard output; progress and findings go to standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console

from splatscore.model.finding import Finding
from splatscore.reporting.blocks import Block
from splatscore.reporting.text import inert, write_blocks


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit with status 1, which means that a gate failed.
        raise BrokenPipeError


def _console(*, stderr: bool = False) -> Console:
    # A pipe has no width, and a table cut to 80 columns would lose digits.
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return _Console(stderr=stderr, highlight=False, width=None if is_terminal else 10_000)


def print_blocks(blocks: Iterable[Block]) -> None:
    write_blocks(blocks, _console())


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
