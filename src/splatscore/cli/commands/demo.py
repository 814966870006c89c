"""Generate a small scene with five splat models, then score, compare, ablate, audit and report on them."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", metavar="DIR", help="default: splatscore-demo")
    parser.add_argument("--weights", metavar="FILE", help="the VGG16 weights, for a machine that cannot download them")
    parser.add_argument("--no-lpips", action="store_true", help="leave LPIPS out, and download nothing")


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.showcase.story import demo_blocks
    from splatscore.showcase.tour import demo

    tour = demo(**options.keywords(args))
    show(args, tour, demo_blocks(tour))
    return 0
