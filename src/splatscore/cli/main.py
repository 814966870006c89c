"""The `splatscore` command. Exit status: 0 done, 1 a gate or a cell of a suite failed, 2 bad input."""

import argparse
import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from splatscore.model.errors import InputError, unknown_name
from splatscore.version import __version__

COMMANDS = {
    "eval": "how good is a checkpoint, a folder of renders or a run?",
    "render": "what does a model look like?",
    "audit": "why do two numbers differ?",
    "compare": "is B really better than A?",
    "ablate": "which module did it?",
    "curves": "how fast and how steadily did it train?",
    "pareto": "what does the quality cost?",
    "split": "is the test set leaking, or too easy?",
    "breakdown": "which parts fail, and with how many training views?",
    "geometry": "is the surface right?",
    "profile": "what does a model cost to draw?",
    "report": "show results as one HTML page",
    "suite": "every method on every scene",
    "inria": "Inria's render, metrics and full_eval, with their flags and files",
    "protocols": "list, show or diff the presets",
    "demo": "try it all on a generated scene",
}
_WITH_REPORT = {"eval", "audit", "compare", "ablate", "curves", "pareto", "split", "geometry", "profile"}


def run_program() -> int:
    """`main`, as a whole process. Collecting among the libraries' long-lived objects would cost a short run a fifth."""
    gc.set_threshold(50_000)
    status = main()
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer --threads, or a lower --resolution.")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"{error.filename or 'Output'}: {error.strerror or error}.")
    return status


def _fail(message: str) -> int:
    from splatscore.cli.terminal import print_notice

    print_notice("error:", message, "bold red")
    return 2


def _run(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        overview = _overview()
        overview.parse_args(argv)
        overview.print_help()
        return 0
    if argv[0] not in COMMANDS:
        raise unknown_name("command", argv[0], COMMANDS)
    command = import_module(f"splatscore.cli.commands.{argv[0]}")
    parser = argparse.ArgumentParser(prog=f"splatscore {argv[0]}", description=command.__doc__)
    command.configure(parser)
    general = parser.add_argument_group("general")
    general.add_argument(
        "--json", action="store_true", help="print the answer as JSON, and nothing else, on standard output"
    )
    general.add_argument("--quiet", "-q", action="store_true", help="no progress and no notes; warnings remain")
    if argv[0] in _WITH_REPORT:
        general.add_argument("--report", metavar="FILE.html", help="also write the answer as a self-contained page")
    general.add_argument("--threads", metavar="N", help="default: every core that this process may use")
    args = parser.parse_args(argv[1:])

    import PIL.Image

    from splatscore.cli.terminal import progress_bar
    from splatscore.compute.progress import watched_by
    from splatscore.compute.threads import THREADS_VARIABLE

    # Pillow holds JPEG files to its own limit, which is lower than ours. The library leaves that to its host.
    PIL.Image.MAX_IMAGE_PIXELS = None
    if args.threads:
        os.environ[THREADS_VARIABLE] = args.threads
    log, handler = logging.getLogger("splatscore"), logging.StreamHandler()
    log.setLevel(logging.WARNING if args.quiet else logging.INFO)
    log.addHandler(handler)
    try:
        with watched_by(progress_bar if sys.stderr.isatty() and not args.quiet else None):
            return int(command.run(args))
    finally:
        log.removeHandler(handler)


def _overview() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="splatscore",
        usage="splatscore COMMAND [OPTIONS]",
        description="Exact, fast and comparable scores for radiance fields.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{question}" for name, question in COMMANDS.items()),
        epilog="`splatscore COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"splatscore {__version__}")
    return parser
