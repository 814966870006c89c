"""Turn a splat model into a point cloud by back-projecting its rendered depth, without fusing it."""

from typing import Any

import numpy as np

from splatscore.metrics.normals import normals_from_depth
from splatscore.metrics.surface.sampling import back_project
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.surface import Surface
from splatscore.protocol.meshing import MeshRecipe
from splatscore.protocol.surfaces import SurfaceProtocol
from splatscore.results.answer import plain
from splatscore.scoring.loop import over_views
from splatscore.surfaces.depth_sources import open_depth_source
from splatscore.surfaces.options import GeometryOptions
from splatscore.surfaces.sources import OpenSurface, StepReports


def back_projected(model: Any, protocol: SurfaceProtocol, options: GeometryOptions, record: StepReports) -> OpenSurface:
    """Each view gives at most an equal share of the protocol's samples, so memory does not grow with the views."""
    recipe = MeshRecipe(name="back-projection", depth=options.get("depth") or "median")
    source = open_depth_source(model, options.get("dataset"), recipe, options, splits=("all", "all"), coloured=False)
    scene = source.scene
    numbers = {view.name: number for number, view in enumerate(scene.views)}
    share = -(-protocol.samples // len(scene.views))

    def points_of(view: View) -> Surface:
        camera, depth, _ = source.read(view, scene.truth(view))
        solid, random = np.flatnonzero(depth > 0), np.random.default_rng([protocol.seed, numbers[view.name]])
        chosen = random.choice(solid, share, replace=False) if len(solid) > share else solid
        rows, columns = np.divmod(chosen, camera.width)
        normals = normals_from_depth(depth, camera)[rows, columns] @ camera.world_to_camera[:3, :3]
        return Surface(back_project(depth, camera, rows, columns), normals=normals)

    parts = list(over_views(scene, points_of, "Back-projecting"))
    if not any(map(len, parts)):
        raise InputError(
            f"{source.label}: no pixel of {len(parts)} views reaches an opacity of {recipe.opacity_threshold}, so it "
            "has no surface. Check that these are the cameras that it was trained with."
        )
    record.findings += source.findings
    record.decisions |= source.decisions
    record.facts["depth"] = recipe.depth
    record.details["back_projection"] = {
        "depth": recipe.depth,
        "opacity_threshold": recipe.opacity_threshold,
        "split": scene.split,
        "views": len(parts),
        "protocol": plain(scene.protocol),
        "is_off_centre": any(_is_off_centre(view.camera) for view in scene.views if view.camera),
    }
    points, normals = (np.concatenate([getattr(part, name) for part in parts]) for name in ("points", "normals"))
    return OpenSurface(Surface(points, normals=normals), source.label, source.camera_centres, scene.dataset.path)


def _is_off_centre(camera: Camera) -> bool:
    return max(abs(camera.cx - camera.width / 2), abs(camera.cy - camera.height / 2)) > 1e-3
