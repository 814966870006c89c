"""Time a splat model's frames, and count what drawing them involves."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a checkpoint or a run folder")
    parser.add_argument(
        "dataset", metavar="DATASET", nargs="?", help="whose cameras to use; default: the run's, or else an orbit"
    )
    parser.add_argument("--size", metavar="WxH", help="of a frame; default: the truth's, or 800x600 on an orbit")
    parser.add_argument("--views", type=int, metavar="N", help="how many cameras; default: all, or 24 on an orbit")
    parser.add_argument(
        "--repeats", type=int, metavar="N", help="timed passes over them; default: up to 100 frames or 10 seconds"
    )
    parser.add_argument("--warm-up", type=int, metavar="N", help="frames drawn before the timed ones; default: 5")
    parser.add_argument("--orbit", action="store_true", help="circle the model even though its run names a dataset")
    parser.add_argument("--output", "-o", metavar="FILE", help="save the profile as .json, for pareto and report")
    parser.add_argument(
        "--heat-map", metavar="FILE", help="save the overdraw of the busiest view as .png, .pdf or .svg"
    )
    options.add_protocol(parser)
    options.add_scene_options(parser, without={"--use", "--cameras", "--allow-missing"})


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.profiling.profile import profile
    from splatscore.reporting.profile import profile_blocks

    answer = profile(**options.keywords(args))
    show(args, answer, profile_blocks(answer))
    return 0
