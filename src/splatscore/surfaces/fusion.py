"""Fuse the depth of many views into a mesh, by a recipe."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from splatscore.formats.masks import read_weights, stored_mask
from splatscore.formats.surfaces.tanks import read_scene_box
from splatscore.metrics.depth import pixel_rays
from splatscore.metrics.normals import has_normal, normals_from_depth
from splatscore.metrics.surface.sampling import back_project, surface_area
from splatscore.model.arrays import Array, Doubles, Floats, as_bytes, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.surface import Surface
from splatscore.protocol.meshing import TRUNCATION_VOXELS, MeshRecipe
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth
from splatscore.results.mesh import MeshResult
from splatscore.scoring.loop import over_views
from splatscore.scoring.provenance import provenance
from splatscore.surfaces.agreement import spread_sample
from splatscore.surfaces.components import keep_components
from splatscore.surfaces.depth_sources import DepthSource, open_depth_source
from splatscore.surfaces.fusion_checks import DepthSample, empty_mesh_error, fusion_findings
from splatscore.surfaces.marching_cubes import extract_mesh
from splatscore.surfaces.options import FusionOptions, RecipeOptions
from splatscore.surfaces.tsdf import DepthView, TsdfVolume
from splatscore.surfaces.volume_size import VolumeSize, free_memory
from splatscore.version import __version__

_PIXELS_PER_VOXEL = 2
_DEPTH_LIMIT_IN_MEDIANS = 4
_AUTOMATIC_MEMORY = 4 << 30
"""A voxel size that is chosen from the scene keeps the fusion below this."""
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
    source = open_depth_source(given, dataset, recipe, options, splits=("train", split_without_run), coloured=coloured)
    scene = source.scene
    box = read_scene_box(scene.dataset.path) if recipe.voxels_across_box and scene.dataset.path else None

    # A few views come first. They give the scale of the scene, and show whether the volume will fit in memory.
    sampled_scene = replace(scene, views=spread_sample(scene.views))
    sampled = list(over_views(sampled_scene, lambda view: _read_view(source, view, box, coloured), "Sampling depth"))
    sample = DepthSample(sampled)
    if not sample.depths.size:
        raise empty_mesh_error(source, source.recipe, sample)
    recipe, size, decisions = _choose_lengths(source, sample, box, flagged, coloured)
    assert recipe.voxel and recipe.truncation
    ready = dict(zip(sampled_scene.views, sampled, strict=True))

    def depth_of(view: View) -> DepthView:
        return _within_limit(ready.get(view) or _read_view(source, view, box, coloured), recipe)

    max_blocks = free_memory() / size.block_bytes
    volume = TsdfVolume(recipe.voxel, recipe.truncation, size.centre, coloured=coloured, max_blocks=max_blocks)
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
        decisions=source.decisions | decisions,
        provenance=provenance(scene.device),
    )
    findings: list[Finding] = [*source.findings, *fusion_findings(source, recipe, sample, result)]
    return Fusion(mesh, replace(result, findings=findings), source, settings)


def _read_view(source: DepthSource, view: View, box: Doubles | None, coloured: bool) -> DepthView:
    """Read one view's depth, and remove the pixels that the recipe leaves out at any distance."""
    recipe, truth = source.recipe, source.scene.truth(view)
    camera, depth, colour = source.read(view, truth)
    size = camera.width, camera.height
    if recipe.max_angle is not None:
        depth = np.where(_facing(depth, camera, recipe.max_angle), depth, np.float32(0))
    if recipe.masks == "all" or (recipe.masks == "photos" and source.scene.dataset.holds_photos):
        for mask in _masks(view, truth):
            depth = np.where(resize(mask, size, "nearest")[..., 0] >= 0.5, depth, np.float32(0))
    if box is not None:
        rows, columns = np.nonzero(depth)
        points = back_project(depth, camera, rows, columns)
        depth[rows, columns] *= ((points >= box[0]) & (points <= box[1])).all(axis=1)
    return DepthView(camera, depth, as_bytes(resize(colour, size, "box")) if coloured and colour is not None else None)


def _masks(view: View, truth: Truth) -> Iterator[Floats]:
    if truth.stored.shape[2] == 4:
        # 2DGS and PGSR resize the alpha channel with Pillow's default filter.
        yield as_floats(truth.conform(np.ascontiguousarray(truth.stored[..., 3:]), "bicubic"))
    if view.mask:
        yield truth.conform(read_weights(stored_mask(view.mask))[..., None], "nearest")


def _facing(depth: Floats, camera: Camera, max_angle: float) -> Array:
    """Return where the surface is seen within `max_angle` degrees of its normal."""
    normals, (across, down) = normals_from_depth(depth, camera), pixel_rays(camera)
    along_ray = normals[..., 0] * across + normals[..., 1] * down[:, None] + normals[..., 2]
    ray_lengths = np.sqrt(1 + across**2 + down[:, None] ** 2)
    return np.asarray(has_normal(normals) & (np.abs(along_ray) >= math.cos(math.radians(max_angle)) * ray_lengths))


def _within_limit(view: DepthView, recipe: MeshRecipe) -> DepthView:
    assert recipe.max_depth
    depth = view.depth
    if recipe.depth_step:
        steps = np.float32(1 / recipe.depth_step)
        depth = np.floor(depth * steps) / steps
    return replace(view, depth=np.where(depth < recipe.max_depth, depth, np.float32(0)))


def _choose_lengths(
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
    points = [_within_limit(view, recipe).sample_points() for view in sample.views]
    size = VolumeSize(points, len(source.scene.views), sample.views[0].camera.position, coloured, sample.pixel_size)
    free = free_memory()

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
