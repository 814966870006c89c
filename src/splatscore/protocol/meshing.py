"""Recipes for fusing depth into a mesh. A recipe holds every choice that changes the mesh."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from splatscore.model.errors import unknown_name
from splatscore.protocol.surfaces import TANKS

DepthForm: TypeAlias = Literal["median", "expected", "plane"]
MaskRule: TypeAlias = Literal["photos", "all", "none"]


@dataclass(frozen=True, kw_only=True)
class MeshRecipe:
    """Lengths are in the dataset's units. One that is None is chosen from the scene."""

    name: str
    voxel: float | None = None
    truncation: float | None = None
    """By default `TRUNCATION_VOXELS` voxels."""
    max_depth: float | None = None
    depth: DepthForm = "median"
    opacity_threshold: float = 0.5
    """A pixel of a splat model has no depth where its opacity is below this."""
    surfel_opacity_threshold: float | None = None
    """Takes the place of `opacity_threshold` for a model of surfels."""
    masks: MaskRule = "photos"
    """Which datasets' masks or alpha channels remove depth. "photos" leaves out synthetic datasets, such as Blender."""
    mask_files: bool = True
    """Whether separate mask files count. Otherwise only an image's own alpha channel does."""
    components: int = 0
    """How many of the largest connected components are kept. 0 keeps all."""
    min_faces: int = 50
    """Components with fewer faces are removed."""
    depth_step: float | None = None
    """Depth is rounded down to a multiple of this."""
    pixel_offset: float = 0.0
    """How many pixels the principal point is moved right and down, for the plane depth and the fusion."""
    max_angle: float | None = None
    """Depth is removed where the surface is seen at more than this many degrees from its normal."""
    voxels_across_box: int | None = None
    """If the dataset's transforms.json has an `aabb_range`, depth outside it is removed, and it sets the voxel size."""
    mesh_points: str | None = None
    """How the method's own script takes points from the mesh, where that differs from the benchmark's rule."""


TRUNCATION_VOXELS = 4

# 2DGS does not test opacity. Its code renders only surfels, so other models keep the usual threshold.
# Both 2DGS and PGSR read DTU's mask folder only to cull the finished mesh.
_2DGS = MeshRecipe(
    name="2dgs", voxel=0.004, max_depth=3.0, surfel_opacity_threshold=0.0, mask_files=False, components=1
)
# PGSR gives Open3D its depth as 16-bit millimetres, and takes the image's centre to be at W/2 instead of (W − 1)/2.
_PGSR = MeshRecipe(
    name="pgsr",
    voxel=0.002,
    max_depth=5.0,
    depth="plane",
    opacity_threshold=0.0,
    masks="all",
    mask_files=False,
    components=1,
    depth_step=0.001,
    pixel_offset=0.5,
)
RECIPES = {recipe.name: recipe for recipe in (MeshRecipe(name="standard"), _2DGS, _PGSR)}

_2DGS_TANKS = replace(_2DGS, mesh_points="vertices+centroids")
_2DGS_LARGE_TANKS = replace(_2DGS_TANKS, voxel=0.006, max_depth=4.5)
_VARIANTS = {
    ("2dgs", TANKS, None): _2DGS_TANKS,
    ("2dgs", TANKS, "meetingroom"): _2DGS_LARGE_TANKS,
    ("2dgs", TANKS, "courthouse"): _2DGS_LARGE_TANKS,
    ("pgsr", TANKS, None): replace(_PGSR, max_depth=20.0, masks="none", max_angle=80.0, voxels_across_box=2048),
}
"""What a method's scripts use on a benchmark, or on one scene of it, where that differs from the recipe itself."""


def mesh_recipe(name: str, benchmark: str | None = None, scene: str | None = None) -> MeshRecipe:
    if name not in RECIPES:
        raise unknown_name("meshing recipe", str(name), RECIPES)
    variants: dict[Any, MeshRecipe] = _VARIANTS
    return variants.get(
        (name, benchmark, scene and scene.lower()), variants.get((name, benchmark, None), RECIPES[name])
    )
