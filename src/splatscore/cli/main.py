"""The `splatscore` command. Exit status: 0 done, 1 a gate or a cell of a suite failed, 2 bad input."""

import contextlib
import gc
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from splatscore.cli.parsers import COMMANDS, call, command_parser, overview_parser
from splatscore.compute.ahead import compiling_ahead
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.option import parameters_of

_BROKEN_PIPE = 141
"""The status that a shell reports for a program whose reader has gone, as with `| head`."""


def run_program() -> int:
    """Run `main` as a whole process."""
    # Garbage collection among the libraries' long-lived objects would add a fifth to a short run.
    gc.set_threshold(300_000)
    with compiling_ahead("splatscore.metrics.warm_up"):
        status = main()
    gc.freeze()
    return status


# From Python 3.11 on, frames are kept in chunks of 16 kB, and every call across the end of a chunk maps and unmaps
# memory. Loading Numba can make thousands of such calls, which add up to a tenth to a short run. A frame of just over
# 128 kB gets a chunk of 256 kB, whose other half holds all the calls that follow.
run_program.__code__ = run_program.__code__.replace(co_stacksize=16_400)


def main(argv: Sequence[str] | None = None) -> int:
    for name in "stdout", "stderr":
        stream = getattr(sys, name)
        if stream is None:
            # The caller closed this stream, and may want only the output file or the exit status.
            setattr(sys, name, Path(os.devnull).open("w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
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
        # Python would fail again when it flushes the streams at exit.
        for stream in sys.stdout, sys.stderr:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return _BROKEN_PIPE
    except OSError as error:
        return _fail(f"{error.filename or 'Output'}: {error.strerror or error}.")
    return status


def _fail(message: str) -> int:
    from splatscore.cli.terminal import print_notice

    with contextlib.suppress(OSError):
        print_notice("error:", message, "bold red")
    return 2


def _run(argv: list[str]) -> int:
    if not argv or argv[0].startswith("-"):
        overview = overview_parser()
        if shell := overview.parse_args(argv).completion:
            from splatscore.cli.completion import completion_script

            print(completion_script(shell))
        else:
            overview.print_help()
        return 0
    if argv[0] not in COMMANDS:
        raise unknown_name("command", argv[0], COMMANDS)
    options = vars(command_parser(argv[0]).parse_args(argv[1:]))
    function, is_quiet = options.pop("function"), options.pop("quiet", False)
    # With no output file, --format is the format of standard output.
    printed = "terminal" if "output" in options else options.pop("format", "terminal")
    if printed != "terminal":
        parameters_of(function)["format"].check(printed)
    if options.pop("json", False):
        printed = "json"
    if threads := options.pop("threads", None):
        from splatscore.compute.threads import THREADS_VARIABLE

        os.environ[THREADS_VARIABLE] = threads
    with _showing_progress(is_quiet):
        answer = call(function, options)
    _show(answer, printed, is_quiet)
    return int(answer.exit_status)


@contextlib.contextmanager
def _showing_progress(is_quiet: bool) -> Iterator[None]:
    import PIL.Image

    from splatscore.compute.progress import watched_by

    # Pillow holds JPEG files to its own limit, which is lower than ours. The library leaves that to its host.
    PIL.Image.MAX_IMAGE_PIXELS = None
    log, handler = logging.getLogger("splatscore"), logging.StreamHandler()
    log.setLevel(logging.WARNING if is_quiet else logging.INFO)
    log.addHandler(handler)
    watcher = None
    if sys.stderr.isatty() and not is_quiet:
        from splatscore.cli.terminal import progress_bar

        watcher = progress_bar
    try:
        with watched_by(watcher):
            yield
    finally:
        log.removeHandler(handler)


def _show(answer: Any, printed: str, is_quiet: bool) -> None:
    """Print the findings on standard error, and then the answer on standard output.

    rich is imported only if it has something to print, because that takes 3% of a short run.
    """
    from splatscore.reporting.exports import exported
    from splatscore.reporting.kinds import blocks_of

    if findings := [each for each in getattr(answer, "findings", ()) if not is_quiet or each.severity != "info"]:
        from splatscore.cli.terminal import print_findings

        print_findings(findings)
    if printed == "terminal":
        from splatscore.cli.terminal import print_blocks

        print_blocks(blocks_of(answer))
    else:
        sys.stdout.write(exported(answer, printed))
