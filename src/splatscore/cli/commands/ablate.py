"""Find what each module adds, and whether modules overlap, from every combination of off and on."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, options, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "table", metavar="TABLE", help="CSV with a column for each factor, and scores or a result's path"
    )
    parser.add_argument("--factors", required=True, metavar="LIST", help="the columns that switch modules off and on")
    analysis.add_selection(parser, "every shared measure of quality")
    analysis.add_intervals(parser)
    analysis.add_scoring(parser)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.jobs.ablate import ablate
    from splatscore.reporting.comparisons import ablation_blocks, ablation_rows

    output.check_output(args)
    answer = ablate(**options.keywords(args, "save_as"))
    output.show(args, answer, ablation_blocks(answer), ablation_rows(answer))
    return 0
