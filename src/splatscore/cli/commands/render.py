"""Draw a splat model from a dataset's cameras, and write the pictures."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options
from splatscore.cli.extra_options import add_rendered_depth_options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a checkpoint or a run folder")
    parser.add_argument(
        "dataset", metavar="DATASET", nargs="?", help="whose cameras to use; default: a run's, or a bare model's orbit"
    )
    parser.add_argument("--output", "-o", metavar="DIR", required=True, help="the folder to write into")
    options.add_protocol(parser)
    group = parser.add_argument_group("what to write")
    group.add_argument("--rgba", action="store_true", help="keep alpha, in place of a background")
    group.add_argument("--depth", action="store_true", help="also z-depth in the dataset's units, as NAME_depth.npy")
    group.add_argument("--depth-format", metavar="F", help="npy, tiff, exr, pfm or 16-bit png; default: npy")
    group.add_argument("--depth-scale", type=float, metavar="STEP", help="one step of a PNG's depth; default: 0.001")
    group.add_argument("--normals", action="store_true", help="also normals in OpenCV's axes, as NAME_normal.png")
    add_rendered_depth_options(group)
    options.add_scene_options(parser, without={"--use", "--cameras", "--name"})


def run(args: Namespace) -> int:
    from splatscore.api.render import render
    from splatscore.cli.output import show

    rendering = render(**options.keywords(args))
    show(args, rendering, [f"Wrote {len(rendering.files)} files to {rendering.folder}"])
    return 0
