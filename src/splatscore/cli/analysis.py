"""Options that the commands which analyse scores share."""

from argparse import ArgumentParser

from splatscore.cli import options


def add_selection(parser: ArgumentParser, default: str, *aliases: str) -> None:
    parser.add_argument(
        "--metrics", *aliases, metavar="LIST", help=f"a name may end in :max or :min; default: {default}"
    )
    parser.add_argument(
        "--where",
        action="append",
        metavar="COLUMN=VALUE",
        help="keep a table's rows with this value, or A,B; repeatable",
    )


def add_intervals(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("intervals")
    group.add_argument(
        "--interval", metavar="KIND", help="calibrated (default), or a bootstrap: percentile, block, scenes or nested"
    )
    group.add_argument("--confidence", type=float, metavar="C", help="default: 0.95")
    group.add_argument("--resamples", type=int, metavar="N", help="of a bootstrap; default: 10000")
    group.add_argument("--seed", type=int, metavar="N", help="of a bootstrap; default: 0")
    group.add_argument("--block", type=int, metavar="N", help="frames in a block; default: the cube root of the views")


def add_scoring(parser: ArgumentParser, *, iteration: bool = True) -> None:
    group = parser.add_argument_group("run folders, which are scored under one protocol")
    group.add_argument("--truth", metavar="PATH", help="a dataset or a folder of pictures, if the runs name none")
    group.add_argument("--protocol", "-p", metavar="P", help="a preset or a TOML file; default: standard")
    group.add_argument("--set", action="append", metavar="AXIS=VALUE", help="change one axis; repeatable")
    if iteration:
        group.add_argument("--iteration", type=int, metavar="N", help="also of a per_view.json; default: the last")
    group.add_argument("--weights", metavar="FILE", help="the LPIPS network's weights")
    options.add_device(parser)
