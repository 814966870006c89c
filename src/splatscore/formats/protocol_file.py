"""Read a protocol from a preset's name, a signature, a TOML file or a `Protocol`."""

import re
from pathlib import Path
from typing import Any

from splatscore.formats.files import PathLike, read_toml
from splatscore.model.errors import InputError
from splatscore.protocol.axes import Protocol, axes_of, differing_axes
from splatscore.protocol.presets import Preset, preset_named
from splatscore.protocol.revisions import former_settings, upgraded_signature
from splatscore.protocol.values import parse_settings

_RECORD = re.compile(r"split:|views:|truth:|v\d")
"""The parts of a signature that say what was scored, and that are not settings."""


def find_protocol(protocol: PathLike | Protocol) -> tuple[Preset, dict[str, Any]]:
    """Give the preset, and the axes that are set on top of it."""
    if isinstance(protocol, Protocol):
        changed = {axis: getattr(protocol, axis) for axis in differing_axes(Protocol(), protocol)}
        return preset_named("standard"), parse_settings(changed)
    if Path(protocol).suffix.lower() == ".toml":
        return _read_protocol(Path(protocol))
    name, *parts = (part.strip() for part in upgraded_signature(str(protocol)).split("|"))
    # The split comes first, so that a setting such as split=every-8 outranks it.
    splits = [part.replace(":", "=", 1) for part in parts if part.startswith("split:")]
    settings = [part for part in parts if not _RECORD.match(part)]
    preset = preset_named(name)
    implied = _implied_axes(preset) if "|truth:" in str(protocol) else {}
    return preset, implied | parse_settings([*former_settings(preset.name, str(protocol)), *splits, *settings])


def _implied_axes(preset: Preset) -> dict[str, Any]:
    """Give the values that a full signature implies for the axes that it does not name.

    The rendering rules are left to the model, which may not be the one that the signature came from.
    """
    undecided = {*axes_of("rasteriser"), *preset.on_photos, "keyframes"}
    return {axis: value for axis, value in vars(preset.protocol).items() if axis not in undecided and value != "auto"}


def _read_protocol(path: Path) -> tuple[Preset, dict[str, Any]]:
    document = {key.lower(): value for key, value in read_toml(path).items()}
    if not document:
        raise InputError(f'{path}: it names no preset and no axis. Write some, such as preset = "inria-2023".')
    try:
        preset = preset_named(str(document.pop("preset", "standard")))
        # The table [ssim] with the key k1 is the axis ssim_k1.
        settings = parse_settings(
            {
                f"{key}_{part}".rstrip("_"): item
                for key, value in document.items()
                for part, item in (value.items() if isinstance(value, dict) else [("", value)])
            }
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for axis in settings.keys() & {"split", "keyframes"}:
        if (listing := path.parent / settings[axis]).is_file():
            settings[axis] = str(listing)
    return preset, settings
