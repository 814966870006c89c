"""Show saved answers as one HTML page that opens offline and can be mailed."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "items", metavar="RESULT", nargs="+", help="JSON from eval or another command; the first result is the baseline"
    )
    parser.add_argument("--output", "-o", metavar="FILE.html", help="default: report.html")
    parser.add_argument("--title", help="a heading for the page")
    pictures = parser.add_argument_group("pictures")
    pictures.add_argument(
        "--view", dest="views", action="append", metavar="NAME", help="picture this view, not the rule's; repeatable"
    )
    pictures.add_argument("--no-pictures", action="store_true", help="keep every picture of the scene off the page")
    pictures.add_argument("--figures", metavar="DIR", help="write a paper figure of each pictured view, as PDF and PNG")
    pictures.add_argument(
        "--zoom",
        action="append",
        metavar="X,Y,SIDE",
        help="a figure's zoom box, in pixels from the top left; repeatable",
    )
    options.add_device(parser)
    parser.add_argument("--weights", metavar="FILE", help="the LPIPS network's weights, for its maps")


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.reporting.assembly.report import report

    made = report(*args.items, **options.keywords(args, "items"))
    figures = [f"Wrote {' and '.join(map(str, figure.files))}. {figure.caption}" for figure in made.figures]
    show(args, made, [made.headline, *figures, f"Wrote {made.path} ({made.bytes / 1e6:.1f} MB)."])
    return 0
