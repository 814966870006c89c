"""Showing a command's answer."""

import sys
from argparse import Namespace
from collections.abc import Iterable

from splatscore.cli.terminal import print_blocks, print_findings
from splatscore.formats.files import json_text
from splatscore.model.result import Answer
from splatscore.reporting.blocks import Block


def show(args: Namespace, answer: Answer, blocks: Iterable[Block]) -> None:
    """Print the answer's findings on standard error, and then either its JSON or its blocks."""
    print_findings(
        finding for finding in getattr(answer, "findings", ()) if not args.quiet or finding.severity != "info"
    )
    if args.json:
        sys.stdout.write(json_text(answer.to_dict()))
    else:
        print_blocks(blocks)
