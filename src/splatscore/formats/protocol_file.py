"""A user's own protocol, as a TOML file of axis values on top of a preset."""

from pathlib import Path
from typing import Any

from splatscore.formats.files import PathLike, read_toml
from splatscore.model.errors import InputError
from splatscore.protocol.axes import AXES, Protocol
from splatscore.protocol.presets import Preset, preset_named
from splatscore.protocol.values import parse_settings


def find_protocol(protocol: PathLike | Protocol) -> tuple[Preset, dict[str, Any]]:
    """A preset, and the axes set on top of it, from a preset's name, a TOML file or a `Protocol` value."""
    if isinstance(protocol, Protocol):
        return preset_named("standard"), {
            axis: getattr(protocol, axis) for axis in AXES if getattr(protocol, axis) != AXES[axis].default
        }
    path = Path(protocol)
    if path.suffix.lower() != ".toml":
        return preset_named(str(protocol)), {}
    document = read_toml(path)
    try:
        preset = preset_named(str(document.pop("preset", "standard")))
        return preset, parse_settings(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
