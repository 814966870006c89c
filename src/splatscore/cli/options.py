"""Options that several commands share. An option's destination is the Python function's keyword."""

from argparse import ArgumentParser, Namespace
from typing import Any

_HANDLED_BY_THE_COMMAND_LINE = {"json", "quiet", "threads", "format"}


def add_protocol(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--protocol", "-p", metavar="P", help="a preset (see `protocols`) or a TOML file; default: standard"
    )


def add_scene_options(parser: ArgumentParser) -> None:
    """The command-line side of `SceneOptions`."""
    group = parser.add_argument_group("views and drawing")
    group.add_argument(
        "--set", action="append", metavar="AXIS=VALUE", help="change one axis of the protocol; repeatable"
    )
    group.add_argument(
        "--split", metavar="S", help="test, val, train, all, every-N, fraction-F, or a file of view names"
    )
    group.add_argument(
        "--resolution", "-r", type=float, metavar="FACTOR", help="make the truth this many times smaller"
    )
    group.add_argument("--background", metavar="COLOUR", help="behind truth and render: white, black, R,G,B or #rrggbb")
    group.add_argument("--iteration", type=int, metavar="N", help="of a run; default: the last")
    group.add_argument(
        "--use", choices=("renders", "checkpoint"), help="of a run; default: whichever reproduces its scores"
    )
    group.add_argument(
        "--transform",
        metavar="T",
        help="from the dataset's world to the model's: a matrix file, gsplat, nerfstudio or none; default: found",
    )
    group.add_argument(
        "--cameras", metavar="DATASET", help="where the truth is another model, whose cameras; default: an orbit"
    )
    group.add_argument(
        "--allow-missing",
        action="store_true",
        help="score the views that have a render and a photo, and say so in the signature",
    )
    group.add_argument("--name", help="what to call the prediction in tables")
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
