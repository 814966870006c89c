"""Tabulate results by component and by number of training views."""

from argparse import ArgumentParser, Namespace

from splatscore.cli.output import add_output, keywords, show_analysis


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("results", metavar="RESULT", nargs="+", help="files that eval -o wrote")
    parser.add_argument("--force", action="store_true", help="go on where the results are not comparable")
    add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.breakdown import breakdown

    show_analysis(args, breakdown(*args.results, **keywords(args, "results")))
    return 0
