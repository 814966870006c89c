"""Draw a splat model from a dataset's cameras, and write the pictures."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a checkpoint or a run folder")
    parser.add_argument("dataset", metavar="DATASET", nargs="?", help="whose cameras to use; a run may name its own")
    parser.add_argument("--output", "-o", metavar="DIR", required=True, help="the folder to write into")
    options.add_protocol(parser)
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.jobs.render import render

    rendering = render(**options.keywords(args))
    show(args, rendering, [f"Wrote {len(rendering.files)} files to {rendering.folder}"])
    return 0
