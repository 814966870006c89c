"""The table of a result whose cameras were fitted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from splatscore.reporting.blocks import Block, Table
from splatscore.results.result import Result


def pose_fit_blocks(result: Result) -> list[Block]:
    """How far `--fit-poses` moved the cameras. The list is empty for a result without a fit."""
    if not (fit := result.details.get("pose_fit")):
        return []
    views: Mapping[str, Mapping[str, Any]] = fit["views"]
    formats = {"rotation_degrees": ".3f", "translation": ".4g", "pixels": ".2f"}
    largest = sorted(views, key=lambda name: -views[name]["pixels"])[: 3 if len(views) > 1 else 0]
    rows = [["Median", *(format(np.median([v[key] for v in views.values()]), f) for key, f in formats.items())]]
    for rank, name in enumerate(largest):
        label = f"{'Largest:' if rank == 0 else '        '} {name}"
        rows.append([label, *(format(views[name][key], spec) for key, spec in formats.items())])
    pixels = (
        "the left half of each image. All scores are of the right half"
        if result.protocol.get("fit_poses") == "left-half"
        else "the scored pixels, so compare them only with other fitted scores"
    )
    return [
        Table(["Camera moved by", "Rotation (°)", "Translation", "Pixels"], rows),
        f"The scores marked (fit) use cameras that were fitted to {pixels}.",
    ]
