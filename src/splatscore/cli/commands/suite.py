"""Train, render and score every method on every scene, and write a paper's tables and one report."""

from argparse import ArgumentParser, Namespace

from splatscore.cli import options


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("definition", metavar="FILE.toml", help="the methods, datasets and seeds")
    parser.add_argument("--skip", action="append", metavar="STAGE", help="train, render or score; repeatable")
    parser.add_argument("--output", "-o", metavar="DIR", help="default: the file's `output`, or NAME-results beside it")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run the cells on this Dask cluster; default: here")
    options.add_device(parser)


def run(args: Namespace) -> int:
    from splatscore.cli.output import show
    from splatscore.reporting.suite import suite_blocks
    from splatscore.suites.run import suite

    answer = suite(**options.keywords(args))
    show(args, answer, suite_blocks(answer))
    return 1 if answer.failed else 0
