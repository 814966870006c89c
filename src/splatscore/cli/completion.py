"""Shell completion, as a script that needs no Python while the user types."""

import argparse
from typing import get_args

import shtab

from splatscore.api.options import ProtocolOption
from splatscore.cli.parsers import COMMANDS, command_parser
from splatscore.model.option import parameters_of
from splatscore.protocol.presets import PRESETS

_PRESET = get_args(ProtocolOption)[1]


def completion_script(shell: str) -> str:
    parser = argparse.ArgumentParser(prog="splatscore")
    commands = parser.add_subparsers()
    for name, (_, summary) in COMMANDS.items():
        _add_completions(command_parser(name, commands.add_parser(name, help=summary)))
    return str(shtab.complete(parser, shell))


def _add_completions(parser: argparse.ArgumentParser) -> None:
    """Offer an option's choices where it has some, and otherwise file names."""
    function = parser.get_default("function")
    parameters = parameters_of(function) if function else {}
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for subcommand in action.choices.values():
                _add_completions(subcommand)
        elif action.nargs != 0 and (parameter := parameters.get(action.dest)):
            if choices := parameter.choices or (list(PRESETS) if parameter.option is _PRESET else ()):
                action.choices = choices
            elif action.type is None:
                action.complete = shtab.FILE  # type: ignore[attr-defined]
