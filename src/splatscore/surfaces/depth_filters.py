"""Remove the pixels of a view's depth that a recipe leaves out."""

import math
from dataclasses import replace

import numpy as np

from splatscore.formats.masks import read_weights, stored_mask
from splatscore.metrics.depth import pixel_rays
from splatscore.metrics.normals import has_normal, normals_from_depth
from splatscore.metrics.surface.sampling import back_project
from splatscore.model.arrays import Array, Doubles, Floats, as_bytes, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.decision import Decision
from splatscore.protocol.meshing import MeshRecipe
from splatscore.protocol.resolution import resize
from splatscore.protocol.truth import Truth
from splatscore.surfaces.depth_sources import DepthSource
from splatscore.surfaces.tsdf import DepthView


def masked_depth(source: DepthSource, view: View, box: Doubles | None, coloured: bool) -> DepthView:
    """Read one view's depth, and remove the pixels that the recipe leaves out at any distance."""
    recipe, truth = source.recipe, source.scene.truth(view)
    camera, depth, colour = source.read(view, truth)
    size = camera.width, camera.height
    if recipe.max_angle is not None:
        depth = np.where(_facing(depth, camera, recipe.max_angle), depth, np.float32(0))
    for mask in _masks(source, view, truth).values():
        depth = np.where(resize(mask, size, "bicubic")[..., 0] >= 0.5, depth, np.float32(0))
    if box is not None:
        rows, columns = np.nonzero(depth)
        points = back_project(depth, camera, rows, columns)
        depth[rows, columns] *= ((points >= box[0]) & (points <= box[1])).all(axis=1)
    return DepthView(camera, depth, as_bytes(resize(colour, size, "box")) if coloured and colour is not None else None)


def mask_decision(source: DepthSource, is_flagged: bool) -> Decision:
    """Say which masks remove depth, judging by the first view."""
    view = source.scene.views[0]
    kinds = " and ".join(_masks(source, view, source.scene.truth(view)))
    text = f"depth is removed outside {kinds}" if kinds else "none is applied to the depth"
    return Decision(source.recipe.masks if kinds else "none", "flag" if is_flagged else "preset", text)


def _masks(source: DepthSource, view: View, truth: Truth) -> dict[str, Floats]:
    """Return the view's masks that the recipe applies, by their descriptions."""
    recipe, masks = source.recipe, dict[str, Floats]()
    if recipe.masks == "none" or (recipe.masks == "photos" and not source.scene.dataset.holds_photos):
        return masks
    if truth.stored.shape[2] == 4:
        # 2DGS and PGSR resize the alpha channel with Pillow's default filter.
        masks["the images' alpha"] = as_floats(truth.conform(np.ascontiguousarray(truth.stored[..., 3:]), "bicubic"))
    if view.mask and recipe.mask_files:
        weights = read_weights(stored_mask(view.mask))
        # 2DGS's copy of DTU has cropped images beside uncropped masks, which would lie about 24 pixels off.
        if _has_same_aspect(weights, truth.stored):
            masks["the dataset's masks"] = truth.conform(weights[..., None], "nearest")
    return masks


def _has_same_aspect(a: Array, b: Array) -> bool:
    """Return whether one image could be a resized copy of the other, with its sides rounded."""
    return bool(abs(a.shape[0] * b.shape[1] - a.shape[1] * b.shape[0]) <= max(*a.shape, *b.shape))


def _facing(depth: Floats, camera: Camera, max_angle: float) -> Array:
    """Return where the surface is seen within `max_angle` degrees of its normal."""
    normals, (across, down) = normals_from_depth(depth, camera), pixel_rays(camera)
    along_ray = normals[..., 0] * across + normals[..., 1] * down[:, None] + normals[..., 2]
    ray_lengths = np.sqrt(1 + across**2 + down[:, None] ** 2)
    return np.asarray(has_normal(normals) & (np.abs(along_ray) >= math.cos(math.radians(max_angle)) * ray_lengths))


def within_limit(view: DepthView, recipe: MeshRecipe) -> DepthView:
    assert recipe.max_depth
    depth = view.depth
    if recipe.depth_step:
        steps = np.float32(1 / recipe.depth_step)
        depth = np.floor(depth * steps) / steps
    return replace(view, depth=np.where(depth < recipe.max_depth, depth, np.float32(0)))
