"""Check whether a dataset's test views leak into training or stand too near it, and write a harder split."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options, output


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET")
    parser.add_argument("--result", metavar="FILE", help="a result or a per_view.json, to set scores against the gaps")
    parser.add_argument("--metric", metavar="M", help="of that result; default: psnr")
    parser.add_argument(
        "--split", metavar="S", help="the test views: every-N, fraction-F or a file; default: the dataset's"
    )
    options.add_protocol(parser)
    parser.add_argument("--set", action="append", metavar="AXIS=VALUE", help="change one axis; repeatable")
    parser.add_argument(
        "--harder", metavar="FILE", help="write a harder test set here, and its training views beside it"
    )
    parser.add_argument("--test-views", type=int, metavar="N", help="in the harder set; default: as many as now")
    output.add_output(parser)


def run(args: Namespace) -> int:
    from splatscore.analysis.split import split

    answer = split(**output.keywords(args))
    output.show_analysis(args, answer)
    return 0
