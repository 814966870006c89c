"""Showing a command's answer."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from splatscore.cli.terminal import print_blocks, print_findings
from splatscore.formats.files import check_writable, json_text, write_atomically
from splatscore.formats.results import csv_text
from splatscore.model.errors import InputError
from splatscore.model.result import Answer
from splatscore.reporting.blocks import Block
from splatscore.reporting.documents import csv_of_tables, latex, markdown

Rows = Sequence[Sequence[object]]
_FORMAT_OF_SUFFIX = {".json": "json", ".csv": "csv", ".md": "markdown", ".markdown": "markdown", ".tex": "latex"}


def add_output(parser: ArgumentParser) -> None:
    """Give a command `--format` and `-o`, which `show` then obeys. Leave "save_as" out of its keywords."""
    group = parser.add_argument_group("output")
    group.add_argument(
        "--format",
        choices=["terminal", "json", "csv", "markdown", "latex"],
        type=str.lower,
        help="default: terminal, or for a file its extension",
    )
    group.add_argument("--output", "-o", dest="save_as", metavar="FILE", help="save as .json, .csv, .md or .tex")


def check_output(args: Namespace) -> None:
    """Fail before the work if `-o` cannot be obeyed."""
    if args.save_as:
        _saved_format(args)
        check_writable(args.save_as)


def show(args: Namespace, answer: Answer, blocks: Iterable[Block], rows: Rows | None = None) -> None:
    """Print the answer's findings on standard error, and then either its JSON or its blocks.

    `rows` is the answer as one tidy table with all its digits, which serves CSV better than the printed ones.
    """
    blocks = list(blocks)
    findings = getattr(answer, "findings", ())
    print_findings(finding for finding in findings if not args.quiet or finding.severity != "info")

    def text(form: str) -> str:
        if form == "json":
            return json_text(answer.to_dict())
        if form == "csv":
            return csv_of_tables(blocks) if rows is None else csv_text(rows)
        # A document travels without standard error, so it takes the warnings along.
        warnings = [f"Warning: {finding.message}" for finding in findings if finding.severity == "warning"]
        return (markdown if form == "markdown" else latex)([*blocks, *warnings])

    save_as = getattr(args, "save_as", None)
    if save_as:
        target = Path(save_as)
        if target.is_file() and any(_belongs_to(target, Path(given)) for given in getattr(answer, "inputs", ())):
            raise InputError(f"{save_as}: this is one of the inputs, which are never overwritten. Choose another name.")
        write_atomically(target, text(_saved_format(args)))
    asked = args.format if hasattr(args, "save_as") and not save_as else None
    if args.json or asked not in {None, "terminal"}:
        sys.stdout.write(text("json" if args.json else str(asked)))
    else:
        print_blocks(blocks)


def _saved_format(args: Namespace) -> str:
    if args.format not in {None, "terminal"}:
        return str(args.format)
    if form := _FORMAT_OF_SUFFIX.get(Path(args.save_as).suffix.lower()):
        return form
    raise InputError(f"{args.save_as}: the name does not say which format. End it in .json, .csv, .md or .tex.")


def _belongs_to(file: Path, given: Path) -> bool:
    """In a folder that was read, JSON that splatscore did not write is the trainer's or the dataset's."""
    if given.is_dir() and file.suffix.lower() == ".json" and file.resolve().is_relative_to(given.resolve()):
        return b'"format": "splatscore-' not in file.read_bytes()
    return given.exists() and file.samefile(given)
