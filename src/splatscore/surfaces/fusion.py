"""Fuse the depth of many views into a mesh, by a recipe."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from splatscore.formats.surfaces.tanks import read_scene_box
from splatscore.metrics.surface.sampling import surface_area
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.surface import Surface
from splatscore.protocol.meshing import MeshRecipe
from splatscore.results.mesh import MeshResult
from splatscore.scoring.loop import over_views
from splatscore.scoring.provenance import provenance
from splatscore.surfaces.agreement import spread_sample
from splatscore.surfaces.components import keep_components
from splatscore.surfaces.depth_filters import mask_decision, masked_depth, within_limit
from splatscore.surfaces.depth_sources import DepthSource, open_depth_source
from splatscore.surfaces.fusion_checks import DepthSample, empty_mesh_error, fusion_findings
from splatscore.surfaces.lengths import choose_lengths
from splatscore.surfaces.marching_cubes import extract_mesh
from splatscore.surfaces.options import FusionOptions, RecipeOptions
from splatscore.surfaces.tsdf import DepthView, TsdfVolume
from splatscore.version import __version__

_ALWAYS_IN_SIGNATURE = "voxel", "truncation", "max_depth", "depth", "components"


@dataclass(frozen=True, eq=False)
class Fusion:
    mesh: Surface
    """In the dataset's world frame."""
    result: MeshResult
    source: DepthSource
    settings: str
    """The recipe's part of a signature."""


def fuse(
    given: Any,
    dataset: Any,
    preset: MeshRecipe,
    options: FusionOptions,
    *,
    coloured: bool = True,
    split_without_run: str = "train",
) -> Fusion:
    """Fuse a model, a render function or saved depth maps. `options` change the `preset`."""
    flagged: dict[str, Any] = {name: options.get(name) for name in (*RecipeOptions.__annotations__, "depth")}
    flagged = {name: value for name, value in flagged.items() if value is not None}
    recipe = replace(preset, **flagged)
    if "opacity_threshold" in flagged:
        recipe = replace(recipe, surfel_opacity_threshold=None)
    if "masks" in flagged:
        recipe = replace(recipe, mask_files=True)
    source = open_depth_source(given, dataset, recipe, options, splits=("train", split_without_run), coloured=coloured)
    scene = source.scene
    box = read_scene_box(scene.dataset.path) if recipe.voxels_across_box and scene.dataset.path else None

    # A few views come first. They give the scale of the scene, and show whether the volume will fit in memory.
    sampled_scene = replace(scene, views=spread_sample(scene.views))
    sampled = list(over_views(sampled_scene, lambda view: masked_depth(source, view, box, coloured), "Sampling depth"))
    sample = DepthSample(sampled)
    if not sample.depths.size:
        raise empty_mesh_error(source, source.recipe, sample)
    recipe, size, decisions = choose_lengths(source, sample, box, flagged, coloured)
    assert recipe.voxel and recipe.truncation
    ready = dict(zip(sampled_scene.views, sampled, strict=True))

    def depth_of(view: View) -> DepthView:
        return within_limit(ready.get(view) or masked_depth(source, view, box, coloured), recipe)

    volume = TsdfVolume(recipe.voxel, recipe.truncation, size.centre, coloured=coloured, max_blocks=size.max_blocks)
    done = 0
    try:
        for view in over_views(scene, depth_of, "Fusing depth"):
            volume.integrate(view)
            done += 1
        whole = extract_mesh(volume)
    except (MemoryError, OverflowError) as error:
        larger = 1.5 * recipe.voxel * math.sqrt(len(scene.views) / max(done, 1))
        raise InputError(
            f"{source.label}: with voxels of {recipe.voxel:g}, the volume filled the memory after {done} of "
            f"{len(scene.views)} views. Try --voxel {larger:.2g}, or a smaller --max-depth."
        ) from error
    del volume

    assert whole.faces is not None
    if not len(whole.faces):
        raise empty_mesh_error(source, recipe, sample)
    mesh, sizes, kept = keep_components(whole, recipe.components, recipe.min_faces)
    if not kept:
        raise empty_mesh_error(source, recipe, sample, largest_component=int(sizes[0]))
    assert mesh.faces is not None
    settings = _settings_text(recipe, flagged, source, options)
    result = MeshResult(
        signature=f"{recipe.name}|recipe:{settings}|views:{len(scene.views)}|v{__version__}",
        recipe=asdict(recipe),
        views=len(scene.views),
        vertices=len(mesh),
        faces=len(mesh.faces),
        area=surface_area(mesh),
        bounds=[mesh.points.min(axis=0).tolist(), mesh.points.max(axis=0).tolist()],
        components=kept,
        before_filtering={"vertices": len(whole), "faces": len(whole.faces), "components": len(sizes)},
        decisions=source.decisions | {"masks": mask_decision(source, "masks" in flagged)} | decisions,
        provenance=provenance(scene.device),
    )
    findings: list[Finding] = [*source.findings, *fusion_findings(source, recipe, sample, result)]
    return Fusion(mesh, replace(result, findings=findings), source, settings)


def _settings_text(recipe: MeshRecipe, flagged: dict[str, Any], source: DepthSource, options: FusionOptions) -> str:
    """List the main settings, and any other that the user changed."""
    settings = {name: getattr(recipe, name) for name in (*_ALWAYS_IN_SIGNATURE, *flagged)}
    if not source.scene.prediction.model:
        settings["depth"] = "given"
    settings["depth_kind"] = kind.value if (kind := source.decisions.get("depth_kind")) else None
    settings |= {"depth_scale": options.get("depth_scale"), "resolution": options.get("resolution")}
    settings["split"] = source.scene.split if options.get("split") else None
    settings["missing"] = len(source.scene.missing) or None
    texts = {name: f"{value:.10g}" if isinstance(value, float) else value for name, value in settings.items()}
    return ",".join(f"{name}={text}" for name, text in texts.items() if text is not None)
