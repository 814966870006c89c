"""Scores of the parts of a surface. Distances are always to the whole of the other surface."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from splatscore.metrics.surface.scores import Errors, surface_scores
from splatscore.model.arrays import Array, Doubles
from splatscore.model.errors import InputError
from splatscore.protocol.surfaces import SurfaceProtocol
from splatscore.results.geometry import SurfaceRegion

_MAX_LABELS = 1000


@dataclass(frozen=True)
class SurfaceRegions:
    boxes: dict[str, Doubles]
    """(2, 3) least and greatest corners."""
    label_names: dict[int, str]


def parse_regions(boxes: Any, label_names: Any) -> SurfaceRegions:
    """Parse boxes and label names. Each is a mapping, or text as the command line takes it."""
    corners: dict[str, Doubles] = {}
    for name, given in _assignments(boxes):
        try:
            box = np.array(given.split(",") if isinstance(given, str) else given, np.float64).reshape(2, 3)
        except (TypeError, ValueError):
            box = np.full((2, 3), np.nan)
        if not name or np.isnan(box).any():
            raise InputError(f"The box {name}={given} is not NAME=X0,Y0,Z0,X1,Y1,Z1. Give a name and two corners.")
        if name in corners:
            raise InputError(f"Two boxes are called {name}. Rename one.")
        corners[name] = np.sort(box, axis=0)
    pairs = _assignments(label_names.split(",") if isinstance(label_names, str) else label_names)
    if wrong := [f"{label}={name}" for label, name in pairs if not (label.removeprefix("-").isdecimal() and name)]:
        raise InputError(f"The label name {wrong[0]} is not NUMBER=NAME. Give them as in 1=wheel,2=door.")
    return SurfaceRegions(corners, {int(label): str(name) for label, name in pairs})


def _assignments(given: Mapping[Any, Any] | Iterable[str] | str | None) -> list[tuple[str, Any]]:
    if isinstance(given, Mapping):
        return [(str(key), value) for key, value in given.items()]
    parts = (str(text).partition("=") for text in ([given] if isinstance(given, str) else given or ()))
    return [(key.strip(), value.strip()) for key, _, value in parts]


def score_regions(
    forward: Errors, backward: Errors, regions: SurfaceRegions, protocol: SurfaceProtocol
) -> list[SurfaceRegion]:
    scored = []
    for name, chosen in _members(forward, backward, regions):
        predicted, true = forward.select(chosen[0]), backward.select(chosen[1])
        scores = surface_scores(predicted, true, protocol)
        scored.append(SurfaceRegion(name, len(predicted.points), len(true.points), scores))
    return scored


def _members(forward: Errors, backward: Errors, regions: SurfaceRegions) -> Iterator[tuple[str, list[Array]]]:
    """Yield each region's name, and its masks of the predicted and true points. Labels may share a region."""
    labels: dict[str, list[int]] = {}
    if forward.labels is not None and backward.labels is not None:
        present = np.unique(backward.labels).tolist()
        if len(present) > _MAX_LABELS:
            raise InputError(f"The truth has {len(present):,} labels, and the limit is {_MAX_LABELS:,}. Merge some.")
        for label in sorted({*present, *regions.label_names}):
            labels.setdefault(regions.label_names.get(label, str(label)), []).append(label)
        if shared := labels.keys() & regions.boxes.keys():
            raise InputError(f"A box and a label are both called {min(shared)}. Rename one.")
        for name, members in labels.items():
            yield name, [np.isin(side, members, kind="sort") for side in (forward.labels, backward.labels)]
    for name, (low, high) in regions.boxes.items():
        yield name, [((side.points >= low) & (side.points <= high)).all(axis=1) for side in (forward, backward)]
