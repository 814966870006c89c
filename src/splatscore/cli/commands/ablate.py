"""Find what each module adds, and whether modules overlap, from every combination of off and on."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "table", metavar="TABLE", help="CSV with a column for each factor, and scores or a result's path"
    )
    parser.add_argument("--factors", required=True, metavar="LIST", help="the columns that switch modules off and on")
    analysis.add_selection(parser, "the main shared measures of quality")
    analysis.add_intervals(parser)
    analysis.add_scoring(parser)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.ablate import ablate

    answer = ablate(**output.keywords(args))
    output.show_analysis(args, answer)
    return 0
