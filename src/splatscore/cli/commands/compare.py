"""Say whether each candidate is really better or worse than the baseline, by pairing their views."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sides",
        nargs="+",
        metavar="SIDE",
        help="the baseline, then each candidate: [NAME=] a result, a per_view.json, a run folder, or a folder or "
        "quoted pattern of them for scenes and seeds. Or a CSV table, and optionally the names of methods in it",
    )
    parser.add_argument("--baseline", metavar="NAME", help="default: the first side")
    parser.add_argument("--names", metavar="LIST", help="what to call the sides")
    analysis.add_selection(parser, "the main shared measures of quality")
    parser.add_argument("--fail-if", choices=["worse"], help="exit with 1 if a candidate is worse, past the margin")
    parser.add_argument("--margin", metavar="M", help="in each metric's unit: 0.1, or psnr=0.1,ssim=0.002; default: 0")
    analysis.add_intervals(parser)
    analysis.add_scoring(parser)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.compare import compare

    answer = compare(*args.sides, **output.keywords(args, "sides"))
    output.show_analysis(args, answer)
    return int(answer.gate is not None and not answer.gate.passed)
