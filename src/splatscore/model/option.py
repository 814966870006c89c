"""Options are declared once, as annotations. The command line, the docstrings and the manual all read them."""

import functools
import inspect
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

from splatscore.model.errors import InputError, unknown_name

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True, repr=False)
class Option:
    """Describes a parameter, as in `seed: Annotated[int, Option("The random seed.", "N")] = 0`.

    The parameter `allow_missing` becomes the flag `--allow-missing`. A `bool` is a switch, a `Literal` lists the
    choices, and an `int` or a `float` is parsed as one. Any other type reaches the function as text.
    """

    help: str
    """Whole sentences. The default value is added to them where the signature has one."""
    metavar: str | None = None
    _: KW_ONLY
    flags: tuple[str, ...] = ()
    """Every spelling on the command line, where the parameter's name is not the only one."""
    repeat: bool = False
    """Whether the flag may be repeated, which gives a list."""
    count: int | str | None = None
    """How many values follow the flag: a number, "+" for one or more, or "?" where the flag alone means True."""
    parse: Callable[[str], Any] | None = None
    """Converts the text, where the type does not say how."""
    within: tuple[float, float] | None = None
    group: str | None = None
    """The heading that `--help` lists it under."""
    python_only: bool = False

    def __repr__(self) -> str:
        return "Option(...)"


def flag(name: str) -> str:
    """Give the command-line flag of a keyword, such as `--allow-missing` for `allow_missing`."""
    return "--" + name.rstrip("_").replace("_", "-")


@dataclass(frozen=True)
class Parameter:
    """A parameter of a command, with its `Option`."""

    name: str
    option: Option
    types: tuple[Any, ...]
    """The members of its union type, without None."""
    kind: inspect._ParameterKind = inspect.Parameter.KEYWORD_ONLY
    default: Any = None

    @property
    def flags(self) -> tuple[str, ...]:
        return self.option.flags or (flag(self.name),)

    @property
    def choices(self) -> tuple[Any, ...]:
        are_literals = all(typing.get_origin(member) is Literal for member in self.types)
        return tuple(value for member in self.types for value in typing.get_args(member)) if are_literals else ()

    @property
    def help(self) -> str:
        has_default = isinstance(self.default, str | int | float) and not isinstance(self.default, bool)
        return (
            f"{self.option.help} Default: {self.default}." if has_default and self.default != "" else self.option.help
        )

    def check(self, value: Any) -> None:
        """Refuse a value that is not among the choices, or not within the range."""
        if value is None:
            return
        if self.choices and value not in self.choices:
            raise unknown_name(f"value of {self.flags[0]}", str(value), map(str, self.choices))
        if self.option.within:
            low, high = self.option.within
            is_whole = float not in self.types
            if not (isinstance(value, int if is_whole else int | float) and low <= value <= high):
                number = "whole number" if is_whole else "number"
                raise InputError(f"{self.flags[0]} is {value!r}. Give a {number} from {low:g} to {high:g}.")


@functools.cache
def parameters_of(declaration: Callable[..., Any]) -> dict[str, Parameter]:
    """The parameters of a function, with those of its `**options: Unpack[...]`, or the keys of a `TypedDict`."""
    if isinstance(declaration, type):
        return {name: _parameter(name, hint) for name, hint in declaration.__annotations__.items()}
    found: dict[str, Parameter] = {}
    for name, declared in inspect.signature(declaration).parameters.items():
        if declared.kind is declared.VAR_KEYWORD:
            found |= parameters_of(typing.get_args(declared.annotation)[0])
        else:
            found[name] = _parameter(name, declared.annotation, declared.kind, declared.default)
    return found


def _parameter(name: str, hint: Any, *signature: Any) -> Parameter:
    if typing.get_origin(hint) is not Annotated:
        raise TypeError(f"The parameter {name} needs an annotation of the form Annotated[TYPE, Option(...)].")
    declared, *_, option = typing.get_args(hint)
    return Parameter(name, option, tuple(_members(declared)), *signature)


def _members(hint: Any) -> Iterator[Any]:
    if typing.get_origin(hint) in {typing.Union, types.UnionType}:
        for member in typing.get_args(hint):
            yield from _members(member)
    elif hint is not type(None):
        yield hint
