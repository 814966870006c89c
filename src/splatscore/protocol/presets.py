"""Find a preset by name, among the built-in ones and those that other packages add."""

from typing import TYPE_CHECKING

from splatscore.model.errors import InputError, unknown_name
from splatscore.protocol.benchmark_presets import BENCHMARK_PRESETS
from splatscore.protocol.preset import BACKGROUNDS as BACKGROUNDS
from splatscore.protocol.preset import Preset as Preset
from splatscore.protocol.trainer_presets import SLATE_BLUE as SLATE_BLUE
from splatscore.protocol.trainer_presets import TRAINER_PRESETS

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "splatscore.presets"

PRESETS = {preset.name: preset for preset in (*TRAINER_PRESETS, *BENCHMARK_PRESETS)}
"""The built-in presets. Another package cannot replace one, since a signature must always mean the same."""
_OTHER_NAMES = {
    "corgs": "fsgs",
    "cor-gs": "fsgs",
    "mvsplat": "pixelsplat",
    "depthsplat": "pixelsplat",
    "scannet++": "scannetpp",
}


def preset_named(name: str) -> Preset:
    key = _normalised(name)
    if preset := PRESETS.get(_OTHER_NAMES.get(key, key)):
        return preset
    added = _entry_points()
    if key not in added:
        raise unknown_name("preset", name, [*PRESETS, *added])
    return _load(added[key])


def all_presets() -> dict[str, Preset]:
    """Give the built-in presets, and then those of other packages."""
    return PRESETS | {name: _load(entry) for name, entry in _entry_points().items()}


def _normalised(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def _entry_points() -> dict[str, "EntryPoint"]:
    # Reading the installed packages takes tens of milliseconds, so it is done only when needed.
    from importlib.metadata import entry_points

    found = {_normalised(entry.name): entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return {name: entry for name, entry in found.items() if name not in PRESETS and name not in _OTHER_NAMES}


def _load(entry: "EntryPoint") -> Preset:
    source = f"The entry point {entry.name} = {entry.value} in {ENTRY_POINT_GROUP}"
    try:
        preset = entry.load()
    except Exception as error:  # Importing another package can raise anything.
        raise InputError(f"{source} cannot be loaded ({error}). Repair or uninstall its package.") from error
    if not isinstance(preset, Preset) or preset.name != _normalised(entry.name):
        raise InputError(f"{source} must be a splatscore.Preset with the name {_normalised(entry.name)!r}. Correct it.")
    return preset
