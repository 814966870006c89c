"""List the presets, show one in full, or show where several differ."""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("names", metavar="P", nargs="*", help="presets, signatures or TOML files")
    parser.add_argument("--axes", action="store_true", help="list the axes and their values")


def run(args: Namespace) -> int:
    from splatscore.api.protocols import protocols
    from splatscore.cli.output import show
    from splatscore.reporting.protocols import axis_table, comparison_blocks, preset_table

    catalogue = protocols(*args.names)
    blocks = [axis_table()] if args.axes else comparison_blocks(catalogue) if args.names else [preset_table(catalogue)]
    show(args, catalogue, blocks)
    return 0
