"""Options that several commands share. An option's destination is the Python function's keyword."""

from argparse import ArgumentParser, Namespace
from collections.abc import Container
from typing import Any

_HANDLED_BY_THE_COMMAND_LINE = {"json", "quiet", "threads", "format"}


def add_protocol(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--protocol", "-p", metavar="P", help="a preset (see `protocols`) or a TOML file; default: standard"
    )


def add_scene_options(parser: ArgumentParser, *, without: Container[str] = ()) -> None:
    """The command-line side of `SceneOptions`, `without` the flags that the command would ignore."""
    group = parser.add_argument_group("views and drawing")

    def add(*flags: str, **settings: Any) -> None:
        if flags[0] not in without:
            group.add_argument(*flags, **settings)

    add("--set", action="append", metavar="AXIS=VALUE", help="change one axis of the protocol; repeatable")
    add("--split", metavar="S", help="test, val, train, all, every-N, fraction-F, or a file of view names")
    add("--resolution", "-r", type=float, metavar="FACTOR", help="make the truth this many times smaller")
    add("--background", metavar="COLOUR", help="behind truth and render: white, black, R,G,B or #rrggbb")
    add("--iteration", type=int, metavar="N", help="of a run; default: the last")
    add("--use", choices=("renders", "checkpoint"), help="of a run; default: whichever reproduces its scores")
    add(
        "--transform",
        metavar="T",
        help="from the dataset's world to the model's: a matrix file, gsplat, nerfstudio or none; default: found",
    )
    add("--cameras", metavar="DATASET", help="where the truth is another model, whose cameras; default: an orbit")
    add(
        "--allow-missing",
        action="store_true",
        help="score the views that have a render and a photo, and say so in the signature",
    )
    add("--name", help="what to call the prediction in tables")
    add_device(parser)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", metavar="D", help="auto, cpu, cuda, cuda:N or mps; default: auto")


def add_metric_options(parser: ArgumentParser, default: str = "psnr,ssim,lpips") -> None:
    parser.add_argument(
        "--metrics", metavar="LIST", help=f"among psnr, ssim, lpips, mse, mae, ms_ssim, flip; default: {default}"
    )
    add_weights(parser)


def add_weights(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--weights", metavar="FILE", help="the LPIPS network's weights, for a machine that cannot download them"
    )


def keywords(args: Namespace, *without: str) -> dict[str, Any]:
    """The options that were given, for the Python function, whose own defaults then apply to the rest."""
    skipped = {*_HANDLED_BY_THE_COMMAND_LINE, *without}
    return {
        name: value
        for name, value in vars(args).items()
        if name not in skipped and value is not None and value is not False
    }
