"""The choices that move a surface's scores."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from splatscore.model.errors import InputError, unknown_name
from splatscore.model.surface import MAX_POINTS
from splatscore.version import __version__

DTU, TANKS = "dtu", "tanks-and-temples"
TANKS_THRESHOLDS = {
    "barn": 0.01,
    "caterpillar": 0.005,
    "church": 0.025,
    "courthouse": 0.025,
    "ignatius": 0.003,
    "meetingroom": 0.01,
    "truck": 0.005,
}
"""The F-score threshold of each scene, in metres."""

_CHOICES = {"chamfer": ("sum", "mean"), "mesh_points": ("area", "vertices", "vertices+centroids")}


@dataclass(frozen=True, kw_only=True)
class SurfaceProtocol:
    name: str
    chamfer: str = "sum"
    """How accuracy and completeness are joined."""
    thresholds: tuple[float, ...] = ()
    """If this is empty, the threshold is chosen from the ground truth."""
    cut_off: float | None = None
    """Distances from this on are dropped from the means."""
    mesh_points: str = "area"
    samples: int = 1_000_000
    """How many points a mesh sampled by area, or a checkpoint, gives."""
    seed: int = 0


_PRESETS = {
    preset.name: preset
    for preset in (
        SurfaceProtocol(name="standard"),
        SurfaceProtocol(name=DTU, chamfer="mean", thresholds=(1.0,), cut_off=20.0, mesh_points="grid", samples=10**7),
        SurfaceProtocol(name=TANKS, mesh_points="vertices", samples=10**7),
    )
}


def surface_protocol(name: str, threshold: Any = None, **choices: Any) -> SurfaceProtocol:
    """Return a preset, changed by the choices that are not None."""
    if name not in _PRESETS:
        raise unknown_name("surface protocol", name, _PRESETS)
    changes = {choice: value for choice, value in choices.items() if value is not None}
    for choice, known in _CHOICES.items():
        if changes.get(choice, known[0]) not in (*known, getattr(_PRESETS[name], choice)):
            raise unknown_name(choice.replace("_", "-"), str(changes[choice]), known)
    for choice, least, most in ("samples", 1, MAX_POINTS), ("seed", 0, 2**31 - 1):
        if not isinstance(value := changes.get(choice, least), Integral) or not least <= int(value) <= most:
            raise InputError(f"--{choice} is {value!r}. Give a whole number from {least} to {most:,}.")
    if threshold is not None:
        changes["thresholds"] = _thresholds(threshold)
    return replace(_PRESETS[name], **changes)


def _thresholds(given: Any) -> tuple[float, ...]:
    items = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    try:
        values = tuple(float(word) for item in items for word in str(item).split(","))
    except ValueError:
        values = ()
    if not values or not all(0 < value < math.inf for value in values):
        raise InputError(
            f"The threshold is {given!r}. Give distances above 0 in the true surface's units, as in 0.01,0.02."
        )
    return values


def surface_signature(protocol: SurfaceProtocol, facts: Mapping[str, object], truth_hash: str) -> str:
    """Return text such as `dtu|scan:24|chamfer:mean|threshold:1|truth:5f0c6a1e|v0.2.0`.

    A part of the form CHOICE=VALUE differs from the preset.
    """
    changed = [
        f"{choice}={getattr(protocol, choice)}"
        for choice in ("mesh_points", "samples", "seed")
        if getattr(protocol, choice) != getattr(_PRESETS[protocol.name], choice)
    ]
    stated = {**facts, "chamfer": protocol.chamfer, "threshold": f"{protocol.thresholds[0]:.10g}"}
    parts = [f"{fact}:{value}" for fact, value in stated.items()]
    return "|".join([protocol.name, *changed, *parts, f"truth:{truth_hash[:8]}", f"v{__version__}"])
