"""Choose a fusion's voxel size, truncation and depth limit."""

from dataclasses import replace
from typing import Any

import numpy as np

from splatscore.model.arrays import Doubles
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.protocol.meshing import TRUNCATION_VOXELS, MeshRecipe
from splatscore.surfaces.depth_filters import within_limit
from splatscore.surfaces.depth_sources import DepthSource
from splatscore.surfaces.fusion_checks import DepthSample, empty_mesh_error
from splatscore.surfaces.volume_size import VolumeSize, free_memory

_PIXELS_PER_VOXEL = 2
_DEPTH_LIMIT_IN_MEDIANS = 4
_AUTOMATIC_MEMORY = 4 << 30
"""A voxel size that is chosen from the scene keeps the fusion below this."""


def choose_lengths(
    source: DepthSource, sample: DepthSample, box: Doubles | None, flagged: dict[str, Any], coloured: bool
) -> tuple[MeshRecipe, VolumeSize, dict[str, Decision]]:
    """Fill in the lengths that the recipe leaves open, and refuse a volume that would not fit in memory."""
    recipe, reasons = source.recipe, {}
    if recipe.max_depth is None:
        recipe = replace(recipe, max_depth=float(f"{_DEPTH_LIMIT_IN_MEDIANS * sample.median_depth:.2g}"))
        reasons["max_depth"] = f"{_DEPTH_LIMIT_IN_MEDIANS} times the median depth"
    assert recipe.max_depth
    if len(sample.views) == len(source.scene.views) and not sample.share_within(recipe.max_depth):
        raise empty_mesh_error(source, recipe, sample)
    points = [within_limit(view, recipe).sample_points() for view in sample.views]
    free, centre = free_memory(), sample.views[0].camera.position
    size = VolumeSize(points, len(source.scene.views), centre, coloured, sample.pixel_size, free)

    voxel = recipe.voxel
    if box is not None and recipe.voxels_across_box and "voxel" not in flagged:
        voxel = float(np.ptp(box, axis=0).max() / recipe.voxels_across_box)
        reasons["voxel"] = f"1/{recipe.voxels_across_box} of the dataset's aabb_range"
    elif voxel is None:
        finest = float(f"{_PIXELS_PER_VOXEL * sample.pixel_size:.2g}")
        finest = min(finest, recipe.truncation / 2) if recipe.truncation else finest
        voxel = size.voxel_that_fits(finest, TRUNCATION_VOXELS, min(_AUTOMATIC_MEMORY, free / 2))
        reason = f"about {voxel / sample.pixel_size:.2g} pixels at the median depth"
        reasons["voxel"] = reason if voxel == finest else f"{reason}, to limit the memory"
    truncation = recipe.truncation or TRUNCATION_VOXELS * voxel
    if truncation < voxel:
        raise InputError(
            f"--truncation {truncation:g} is less than the voxel size of {voxel:g}, which would leave holes all over "
            f"the mesh. It is a length in the dataset's units. The usual value is {TRUNCATION_VOXELS * voxel:g}."
        )
    if (needed := size.estimate(voxel, truncation)) > free:
        fits = size.voxel_that_fits(max(voxel, float(f"{sample.pixel_size / 2:.2g}")), TRUNCATION_VOXELS, free / 2)
        amount = f"about {needed / 1e9:,.1f} GB of" if needed < 1e15 else "far too much"
        flags = f"--voxel {fits:g}" + (f" --truncation {TRUNCATION_VOXELS * fits:g}" if recipe.truncation else "")
        raise InputError(
            f"{source.label}: voxels of {voxel:g} with a truncation of {truncation:g} would need {amount} memory, "
            f"and {free / 1e9:,.1f} GB is free. This size fits: {flags}"
        )
    recipe = replace(recipe, voxel=voxel, truncation=truncation)
    return recipe, size, {name: _length_decision(recipe, name, reasons, flagged) for name in ("voxel", "max_depth")}


def _length_decision(recipe: MeshRecipe, name: str, reasons: dict[str, str], flagged: dict[str, Any]) -> Decision:
    value = getattr(recipe, name)
    if name in reasons:
        return Decision(value, "measured", f"{value:g}, chosen from the scene ({reasons[name]})")
    if name in flagged:
        return Decision(value, "flag", f"{value:g}, as given")
    return Decision(value, "preset", f"{value:g}, from the {recipe.name} recipe")
