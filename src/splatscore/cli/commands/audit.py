"""Explain the gap between two protocols' scores, find the protocol behind a number, or rank under several."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from splatscore.cli import options
from splatscore.model.errors import InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="PREDICTION [TRUTH]; with --across, several predictions"
    )
    gap = parser.add_argument_group("explain a gap")
    gap.add_argument(
        "--from", dest="from_", metavar="P", help="a preset, a signature or a TOML file; default: standard"
    )
    gap.add_argument("--to", metavar="Q", help="the same")
    gap.add_argument(
        "--claimed", nargs=2, type=float, metavar=("A", "B"), help="two reported values of the first metric"
    )
    gap.add_argument("--seed", type=int, help="of the sampling, where there are too many axes for exact shares")
    match = parser.add_argument_group("find a protocol")
    match.add_argument("--match", action="append", metavar="METRIC=VALUE", help="a published score; repeatable")
    match.add_argument("--changes", type=int, metavar="N", help="how many axes of a preset may change; default: 2")
    parser.add_argument_group("rank").add_argument("--across", metavar="P,Q,...", help="the protocols to rank under")
    options.add_metric_options(parser, "psnr,ssim")
    parser.add_argument("--output", "-o", metavar="FILE", help="save the answer as JSON")
    options.add_scene_options(parser)


def run(args: Namespace) -> int:
    from splatscore.auditing.audit import audit
    from splatscore.cli.output import show
    from splatscore.formats.runs.detect import find_run
    from splatscore.formats.splats.detect import is_checkpoint
    from splatscore.reporting.audit import audit_blocks

    paths, last = args.paths, Path(args.paths[-1])
    if not args.across and len(paths) > 2:
        raise InputError(f"{len(paths)} paths were given. Give PREDICTION [TRUTH], or rank several with --across.")
    ends_in_truth = len(paths) > 1 and not (args.across and (is_checkpoint(last) or find_run(last)))
    predictions, truth = (paths[:-1], paths[-1]) if ends_in_truth else (paths, None)
    answer = audit(predictions if args.across else predictions[0], truth, **options.keywords(args, "paths"))
    show(args, answer, audit_blocks(answer))
    return 0
