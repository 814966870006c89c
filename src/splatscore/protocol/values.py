"""Parse axis values as people type them, and format them for signatures."""

import re
import typing
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.axes import AXES, BLACK, HOLDOUT_RULE, NAMED_SPLITS, WHITE, Colour, Protocol

Settings = Mapping[str, object] | Iterable[str] | str
"""A mapping from axis to value, or texts of the form AXIS=VALUE."""

_COLOURS = {"black": BLACK, "white": WHITE}
_SWITCHES = {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
_GROUPS = {"background": ("truth_background", "render_background")}


def choices_of(axis: str) -> list[Any]:
    """List the named values of an axis. Some axes also take numbers, colours or free text."""

    def named(kind: Any) -> list[Any]:
        if typing.get_origin(kind) is Literal:
            return list(typing.get_args(kind))
        if kind == Colour:
            return [BLACK, WHITE]
        return [True, False] if kind is bool else [value for part in typing.get_args(kind) for value in named(part)]

    return named(AXES[axis].type)


def parse_settings(settings: Settings | None) -> dict[str, Any]:
    """Check the settings and give their values by axis. `background` sets both backgrounds."""
    if isinstance(settings, Mapping):
        pairs = list(settings.items())
    else:
        texts = [settings] if isinstance(settings, str) else list(settings or ())
        if malformed := [text for text in texts if "=" not in text]:
            raise InputError(f"{malformed[0]!r} sets no value. Write AXIS=VALUE, such as quantiser=none.")
        pairs = [(text.partition("=")[0], text.partition("=")[2]) for text in texts]
    parsed: dict[str, Any] = {}
    for name, value in pairs:
        name = (
            name.strip().lower().replace("-", "_").replace(".", "_").replace("color", "colour").replace("izer", "iser")
        )
        if name not in AXES and name not in _GROUPS:
            raise unknown_name("axis", name, [*AXES, *_GROUPS])
        parsed |= {axis: parse_value(axis, value) for axis in _GROUPS.get(name, (name,))}
    return parsed


def with_settings(protocol: Protocol, settings: Settings | None) -> Protocol:
    return replace(protocol, **parse_settings(settings))


def parse_value(axis: str, value: object) -> Any:
    kind, choices = AXES[axis].type, choices_of(axis)
    if kind is str:
        return _parse_text(axis, str(value).strip())
    if kind in (int, float):
        return _parse_number(axis, value, kind)
    # A trainer holds its background as an array or a tensor.
    value = value.tolist() if hasattr(value, "tolist") else value
    text = str(value).strip().lower().replace("_", "-")
    if text in choices:
        return text
    if text in _SWITCHES and (kind is bool or "on" in choices):
        return _SWITCHES[text] if kind is bool else "on" if _SWITCHES[text] else "off"
    if BLACK in choices and (colour := _parse_colour(text)):
        return colour
    names = [format_value(choice) for choice in choices] + (
        ["R,G,B from 0 to 1", "#rrggbb"] if BLACK in choices else []
    )
    raise unknown_name(f"value of {axis}", str(value), names)


def _parse_text(axis: str, text: str) -> str:
    if axis == "crop_to" and text:
        if not (size := re.fullmatch(r"([1-9]\d{0,3})\s*[x×]\s*([1-9]\d{0,3})", text.lower())):
            raise InputError(f"crop_to cannot be {text!r}. Give a width and a height under 10000, such as 256x256.")
        return f"{size[1]}x{size[2]}"
    if axis == "holdout" and not HOLDOUT_RULE.fullmatch(text):
        raise unknown_name(
            "value of holdout", text, ["every-8", "fraction-0.9", "nerfstudio", "dtu", "monogs-5", "splatam-5"]
        )
    return text.lower() if axis == "split" and text.lower() in NAMED_SPLITS else text


def _parse_number(axis: str, value: object, kind: Any) -> Any:
    low, high = AXES[axis].metadata["within"]
    try:
        number = 2.718281828459045 if value == "e" else float(str(value))
    except ValueError:
        number = float("nan")
    if not low <= number <= high or (kind is int and not number.is_integer()):
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"{axis} cannot be {value!r}. Give {wanted} from {low:g} to {high:g}.")
    return kind(number)


def _parse_colour(text: str) -> Colour | None:
    if text in _COLOURS:
        return _COLOURS[text]
    try:
        parts = (
            [byte / 255 for byte in bytes.fromhex(text[1:])] if text.startswith("#") else text.strip("()[]").split(",")
        )
        red, green, blue = map(float, parts)
    except ValueError:
        return None
    return (red, green, blue) if all(0 <= part <= 1 for part in (red, green, blue)) else None


def format_value(value: object) -> str:
    """Format a value so that `parse_value` reads it back."""
    if isinstance(value, tuple | list):
        return next(
            (name for name, colour in _COLOURS.items() if colour == tuple(value)), ",".join(map(format_value, value))
        )
    if isinstance(value, bool):
        return "on" if value else "off"
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
