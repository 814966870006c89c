"""Find the methods that no other beats on every score and cost, and who dominates the rest."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, options, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a CSV table, or [NAME=] JSON of eval, profile or geometry. What has one name is one method",
    )
    analysis.add_selection(parser, "every known score and cost that half of the methods have", "--objectives")
    analysis.add_scoring(parser)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.jobs.pareto import pareto
    from splatscore.reporting.front import front_blocks, front_rows

    output.check_output(args)
    answer = pareto(*args.sources, **options.keywords(args, "sources", "save_as"))
    output.show(args, answer, front_blocks(answer), front_rows(answer))
    return 0
