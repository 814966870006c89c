"""Score a checkpoint, a folder of renders or a trainer's run against the truth."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options
from splatscore.cli.extra_options import add_extra_options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("prediction", metavar="PREDICTION", help="a checkpoint, a folder of renders or a run folder")
    parser.add_argument(
        "truth", metavar="TRUTH", nargs="?", help="a dataset or a folder of pictures; a run may name its own"
    )
    options.add_protocol(parser)
    options.add_metric_options(parser)
    parser.add_argument("--output", "-o", metavar="FILE", help="save the result as .json, or its views as .csv")
    parser.add_argument("--no-diagnosis", action="store_true", help="do not look for the causes of a bad score")
    options.add_scene_options(parser)
    add_extra_options(parser)


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.reporting.scores import result_blocks
    from splatscore.scoring.evaluation import evaluate

    result = evaluate(**options.keywords(args))
    show(args, result, result_blocks(result))
    return 0
