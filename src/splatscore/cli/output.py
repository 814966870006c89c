"""Showing a command's answer."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from splatscore.cli import options
from splatscore.cli.terminal import print_blocks, print_findings
from splatscore.formats.files import json_text
from splatscore.reporting.blocks import Block
from splatscore.results.answer import Answer


def add_output(parser: ArgumentParser) -> None:
    """Give a command `--format` and `-o`, which `keywords` and `show_analysis` then obey."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--format",
        choices=["terminal", "json", "csv", "markdown", "latex"],
        type=str.lower,
        help="default: terminal, or for a file its extension",
    )
    group.add_argument("--output", "-o", metavar="FILE", help="save as .json, .csv, .md or .tex")


def keywords(args: Namespace, *without: str) -> dict[str, Any]:
    """`--format` is the file's where there is one, and otherwise that of standard output."""
    return options.keywords(args, *without) | {"format": _asked_format(args) if args.output else None}


def show_analysis(args: Namespace, answer: Answer) -> None:
    from splatscore.reporting.exports import exported
    from splatscore.reporting.kinds import blocks_of

    if (form := _asked_format(args)) and not (args.output or args.json):
        _show_findings(args, answer)
        sys.stdout.write(exported(answer, form))
    else:
        show(args, answer, blocks_of(answer))


def show(args: Namespace, answer: Answer, blocks: Iterable[Block]) -> None:
    """Print the answer's findings on standard error, and then either its JSON or its blocks."""
    _show_findings(args, answer)
    if args.json:
        sys.stdout.write(json_text(answer.to_dict()))
    else:
        print_blocks(blocks)


def _asked_format(args: Namespace) -> str | None:
    return None if args.format == "terminal" else args.format


def _show_findings(args: Namespace, answer: Answer) -> None:
    findings = getattr(answer, "findings", ())
    print_findings(finding for finding in findings if not args.quiet or finding.severity != "info")
