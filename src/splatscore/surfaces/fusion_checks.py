"""Explain why a fusion gave no mesh, or a doubtful one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from splatscore.model.arrays import Floats
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.protocol.meshing import MeshRecipe
from splatscore.results.mesh import MeshResult
from splatscore.surfaces.agreement import agreement
from splatscore.surfaces.depth_sources import DepthSource
from splatscore.surfaces.tsdf import BLOCK_SIDE, SAMPLE_STRIDE, DepthView

_DEPTH_TOLERANCE = 0.01
"""Two views agree on a point if their depths differ by less than this share."""
_MIN_AGREEMENT = 0.15


@dataclass(frozen=True, eq=False)
class DepthSample:
    """The depth of a few views, before any depth limit."""

    views: Sequence[DepthView]

    @cached_property
    def depths(self) -> Floats:
        parts = [view.depth[::SAMPLE_STRIDE, ::SAMPLE_STRIDE] for view in self.views]
        return np.concatenate([part[part > 0] for part in parts])

    @cached_property
    def median_depth(self) -> float:
        return float(np.median(self.depths))

    @property
    def pixel_size(self) -> float:
        """The width of one pixel at the median depth."""
        return self.median_depth / float(np.median([view.camera.fx for view in self.views]))

    def share_within(self, limit: float) -> float:
        return float(np.mean(self.depths < limit))


def empty_mesh_error(
    source: DepthSource, recipe: MeshRecipe, sample: DepthSample, largest_component: int = 0
) -> InputError:
    """Name the most likely cause of an empty mesh."""
    if not sample.depths.size:
        opacity = f" reaches an opacity of {recipe.opacity_threshold:g} and" if source.scene.prediction.model else ""
        cause = (
            f"no pixel of {len(sample.views)} views{opacity} has a depth inside the masks. Check that these are the "
            "cameras that it was trained with, or try --masks none."
        )
    elif recipe.max_depth and sample.share_within(recipe.max_depth) < 0.5:
        cause = f"{_beyond_limit(recipe, sample)} {_raise_limit(sample)}"
    else:
        assert recipe.voxel
        found = f"its largest piece has only {largest_component} faces" if largest_component else "no surface was found"
        pixels = recipe.voxel / sample.pixel_size
        cause = (
            f"{found}. A voxel of {recipe.voxel:g} covers {pixels:,.1f} pixels at the median depth, and about 2 is "
            f"usual. Try --voxel {2 * sample.pixel_size:.2g}."
            if not 1 < pixels < 4
            else f"{found}. The depth is probably too noisy, or belongs to other cameras."
        )
    return InputError(f"{source.label}: the mesh is empty, because {cause}")


def _beyond_limit(recipe: MeshRecipe, sample: DepthSample) -> str:
    assert recipe.max_depth
    return (
        f"{1 - sample.share_within(recipe.max_depth):.0%} of the depth lies beyond the limit of {recipe.max_depth:g}. "
        f"The median depth is {sample.median_depth:.3g}."
    )


def _raise_limit(sample: DepthSample) -> str:
    return f"Try --max-depth {2 * sample.median_depth:.2g}, with a voxel size near {2 * sample.pixel_size:.2g}."


def fusion_findings(
    source: DepthSource, recipe: MeshRecipe, sample: DepthSample, result: MeshResult
) -> Iterator[Finding]:
    assert recipe.voxel and recipe.truncation and recipe.max_depth
    if (within := sample.share_within(recipe.max_depth)) < 0.5:
        message = f"The mesh may be cut off: {_beyond_limit(recipe, sample)}"
        yield Finding("depth-limit", "warning", message, {"share": 1 - within}, fix=_raise_limit(sample))
    if SAMPLE_STRIDE * sample.pixel_size > BLOCK_SIDE * recipe.voxel:
        message = f"A pixel is {sample.pixel_size / recipe.voxel:.0f} voxels wide, so the mesh has steps and holes."
        yield Finding("voxel-too-small", "warning", message, fix=f"Try --voxel {2 * sample.pixel_size:.2g}.")
    if (kept := result.faces / result.before_filtering["faces"]) < 0.5:
        message = f"The components that were kept hold only {kept:.0%} of the faces."
        fix = "Pass --components 0 to keep all the larger ones." if recipe.components else "Try a larger --voxel."
        yield Finding("components-removed", "warning", message, {"kept_share": kept}, fix=fix)
    if not source.scene.prediction.model and (share := agreement(sample.views, _DEPTH_TOLERANCE)) < _MIN_AGREEMENT:
        message = (
            f"The depth maps disagree: only {share:.0%} of a view's points lie on another view's surface. "
            "Their scale may be wrong, or the views hardly overlap."
        )
        fix = "Check --depth-scale, --depth-kind and --split."
        yield Finding("depths-disagree", "warning", message, {"agreement": share}, fix=fix)
