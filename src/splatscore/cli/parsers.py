"""The command line's parsers, made from the options that the public functions declare."""

import argparse
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from splatscore.model.option import REQUIRED, Parameter, parameters_of
from splatscore.version import __version__

COMMANDS = {
    "eval": ("api.evaluate:evaluate", "Score a checkpoint, a folder of renders or a run."),
    "table": ("api.table:table", "Make a paper's tables from a folder of runs."),
    "compare": ("api.compare:compare", "Say whether one method is really better than another."),
    "audit": ("api.audit:command_line", "Explain why two scores of one model differ."),
    "report": ("api.report:report", "Show results as one HTML page."),
    "render": ("api.render:render", "Render a model from a dataset's cameras."),
    "ablate": ("api.ablate:ablate", "Find what each module of a method adds."),
    "curves": ("api.curves:curves", "Measure how fast and how steadily runs trained."),
    "pareto": ("api.pareto:pareto", "Weigh quality against size, time and other costs."),
    "split": ("api.split:split", "Check whether a test set leaks or is too easy."),
    "breakdown": ("api.breakdown:breakdown", "Tabulate scores by part and by number of training views."),
    "mesh": ("api.mesh:mesh", "Fuse a model's depth into a mesh."),
    "geometry": ("api.geometry:geometry", "Score a surface against the true one."),
    "poses": ("api.poses:poses", "Score estimated camera poses."),
    "profile": ("api.profile:profile", "Measure what a model costs to render."),
    "suite": ("api.suite:suite", "Train, render and score every method on every scene."),
    "inria": ("api.inria:SCRIPTS", "Stand in for Inria's render.py, metrics.py and full_eval.py."),
    "protocols": ("api.protocols:protocols", "List, show or compare the presets."),
    "demo": ("showcase.tour:demo", "Try splatscore on a generated scene."),
}
"""Each command's function, or its subcommands by name, and its summary. Only the command in use is imported."""


def overview_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="splatscore",
        usage="splatscore COMMAND [OPTIONS]",
        description="Exact, fast and comparable scores for radiance fields.\n\ncommands:\n"
        + "\n".join(f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items()),
        epilog="`splatscore COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"splatscore {__version__}")
    parser.add_argument("--completion", choices=["bash", "zsh", "tcsh"], help="Print a script for shell completion.")
    return parser


def command_parser(name: str, parser: argparse.ArgumentParser | None = None) -> argparse.ArgumentParser:
    """The parser of one command. Its namespace holds `function`, and only those options that the user gave."""
    parser = parser or argparse.ArgumentParser(prog=f"splatscore {name}")
    target = pkgutil.resolve_name(f"splatscore.{COMMANDS[name][0]}")
    if not isinstance(target, Mapping):
        _add_function(parser, target)
        return parser
    parser.description = COMMANDS[name][1]
    _add_general_options(parser)
    subcommands = parser.add_subparsers(required=True, metavar="SCRIPT")
    for subcommand, function in target.items():
        _add_function(subcommands.add_parser(subcommand, help=_summary(function)), function)
    return parser


def call(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    """Call a command's function with the options that its parser found."""
    keywords, arguments = dict(given), []
    for name, parameter in parameters_of(function).items():
        if parameter.kind is inspect.Parameter.VAR_POSITIONAL:
            arguments += keywords.pop(name, [])
        elif parameter.kind is not inspect.Parameter.KEYWORD_ONLY:
            arguments.append(keywords.pop(name, parameter.default))
    return function(*arguments, **keywords)


def _summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n\n")[0]


def _add_function(parser: argparse.ArgumentParser, function: Callable[..., Any]) -> None:
    parser.description = _summary(function)
    parser.set_defaults(function=function)
    groups: dict[str | None, Any] = {None: parser}
    for parameter in parameters_of(function).values():
        if not parameter.option.python_only:
            heading = parameter.option.group
            if heading not in groups:
                groups[heading] = parser.add_argument_group(heading)
            _add_parameter(groups[heading], parameter)
    _add_general_options(parser)


def _add_parameter(group: Any, parameter: Parameter) -> None:
    option = parameter.option
    settings: dict[str, Any] = {"help": parameter.help.replace("%", "%%"), "default": argparse.SUPPRESS}
    if parameter.types == (bool,):
        group.add_argument(*parameter.flags, dest=parameter.name, action="store_true", **settings)
        return
    number = {(int,): int, (float,): float, (int, float): float}.get(parameter.types)
    settings |= {"type": option.parse or number, "metavar": option.metavar}
    if parameter.kind is inspect.Parameter.KEYWORD_ONLY or option.flags:
        # The function checks the choices, so that Python and the command line give the same message.
        settings["metavar"] = option.metavar or "|".join(map(str, parameter.choices)) or None
        settings["const"] = True if option.count == "?" else None
        action = "append" if option.repeat else "store"
        is_required = parameter.default is REQUIRED
        group.add_argument(
            *parameter.flags, dest=parameter.name, action=action, nargs=option.count, required=is_required, **settings
        )
        return
    is_list = parameter.kind is inspect.Parameter.VAR_POSITIONAL
    count = option.count or ("+" if is_list else None if parameter.default is REQUIRED else "?")
    settings["metavar"] = option.metavar or parameter.name.upper()
    group.add_argument(parameter.name, nargs=count, **settings)


def _add_general_options(parser: argparse.ArgumentParser) -> None:
    general = parser.add_argument_group("general", argument_default=argparse.SUPPRESS)
    general.add_argument("--json", action="store_true", help="Print the answer as JSON, and nothing else.")
    general.add_argument("--quiet", "-q", action="store_true", help="Print no progress and no notes. Warnings remain.")
    general.add_argument("--threads", metavar="N", help="Default: every core that this process may use.")
