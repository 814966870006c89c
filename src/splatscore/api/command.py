"""The decorator of every public function that is also a command."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from splatscore.model.errors import unknown_name
from splatscore.model.option import parameters_of

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def command(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Check keyword arguments against the function's declared options, and list those in its docstring."""
    parameters = parameters_of(function)

    @functools.wraps(function)
    def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for name, value in keywords.items():
            if name not in parameters:
                raise unknown_name("option", name, parameters)
            parameters[name].check(value)
        return function(*arguments, **keywords)

    listed = (
        textwrap.fill(f"{name}: {parameter.help}", 110, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, parameter in parameters.items()
    )
    checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Args:", *listed])
    return checked
