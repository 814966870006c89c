"""Tabulate results by component and by number of training views."""

from argparse import ArgumentParser, Namespace

from splatscore.cli.output import add_output, check_output, show


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULT", nargs="+", help="files that eval -o wrote")
    parser.add_argument("--force", action="store_true", help="go on where the results are not comparable")
    add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.jobs.breakdown import breakdown
    from splatscore.reporting.regions import breakdown_blocks, breakdown_rows

    check_output(args)
    answer = breakdown(*args.results, force=args.force)
    show(args, answer, breakdown_blocks(answer), breakdown_rows(answer))
    return 0
