"""Measure how fast and how steadily runs trained, at equal steps and at equal time."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import analysis, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "runs",
        nargs="+",
        metavar="RUN",
        help="[NAME=] a run folder, a TensorBoard file, or a quoted pattern for scenes and seeds. Or a CSV table",
    )
    analysis.add_selection(parser, "psnr")
    parser.add_argument("--split", metavar="S", help="test, val or train; default: the first of these that is logged")
    parser.add_argument("--tail", type=int, metavar="J", help="the last checkpoints that show wobble; default: 5")
    parser.add_argument(
        "--target", metavar="T", help="the quality to time: 25, or psnr=25,ssim=0.8; default: the best that all reach"
    )
    parser.add_argument("--source", metavar="KIND", help="auto, tensorboard, stats, or checkpoints to score each one")
    analysis.add_scoring(parser, iteration=False)
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.curves import curves

    answer = curves(*args.runs, **output.keywords(args, "runs"))
    output.show_analysis(args, answer)
    return 0
