"""Find the methods that no other beats on every score and cost, and who dominates the rest."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a CSV table, or [NAME=] JSON of eval, profile or geometry. What has one name is one method",
    )
    analysis.add_selection(parser, "the main scores and the costs that half of the methods have", "--objectives")
    analysis.add_scoring(parser)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.pareto import pareto

    answer = pareto(*args.sources, **output.keywords(args, "sources"))
    output.show_analysis(args, answer)
    return 0
