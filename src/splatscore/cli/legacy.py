"""Runs the commands that still have a hand-written parser."""

import argparse
import logging
import os
import sys
from importlib import import_module

_WITH_REPORT = {"audit", "compare", "ablate", "curves", "pareto", "split", "geometry", "profile"}


def run(argv: list[str]) -> int:
    command = import_module(f"splatscore.cli.commands.{argv[0]}")
    parser = argparse.ArgumentParser(prog=f"splatscore {argv[0]}", description=command.__doc__)
    command.configure(parser)
    general = parser.add_argument_group("general")
    general.add_argument(
        "--json", action="store_true", help="print the answer as JSON, and nothing else, on standard output"
    )
    general.add_argument("--quiet", "-q", action="store_true", help="no progress and no notes; warnings remain")
    if argv[0] in _WITH_REPORT:
        general.add_argument("--report", metavar="FILE.html", help="also write the answer as a self-contained page")
    general.add_argument("--threads", metavar="N", help="default: every core that this process may use")
    args = parser.parse_args(argv[1:])

    import PIL.Image

    from splatscore.cli.terminal import progress_bar
    from splatscore.compute.progress import watched_by

    # Pillow holds JPEG files to its own limit, which is lower than ours. The library leaves that to its host.
    PIL.Image.MAX_IMAGE_PIXELS = None
    if args.threads:
        os.environ["SPLATSCORE_THREADS"] = args.threads
    log, handler = logging.getLogger("splatscore"), logging.StreamHandler()
    log.setLevel(logging.WARNING if args.quiet else logging.INFO)
    log.addHandler(handler)
    try:
        with watched_by(progress_bar if sys.stderr.isatty() and not args.quiet else None):
            return int(command.run(args))
    finally:
        log.removeHandler(handler)
