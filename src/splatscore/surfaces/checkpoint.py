"""A splat model's surface: its rendered depth, carried back into the world."""

from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from splatscore.formats.runs.detect import find_run, run_of_checkpoint
from splatscore.metrics.depth import OPACITY_THRESHOLD, RenderedDepth, pixel_rays, rendered_depth
from splatscore.metrics.normals import normals_from_depth
from splatscore.model.arrays import Floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.errors import InputError, unknown_name
from splatscore.model.surface import Surface
from splatscore.protocol.surfaces import SurfaceProtocol
from splatscore.protocol.values import Settings
from splatscore.results.answer import plain
from splatscore.scene.opening import open_scene
from splatscore.scene.predictions import DrawnModel
from splatscore.scoring.loop import over_views
from splatscore.surfaces.sources import Record, Source, is_path


class DrawingOptions(TypedDict, total=False):
    """Those of `SceneOptions` that bear on depth."""

    set: Settings | None
    split: str | None
    resolution: float | None
    iteration: int | None
    device: str


def back_projected(
    model: Any, dataset: Any, depth: RenderedDepth, protocol: SurfaceProtocol, options: DrawingOptions, record: Record
) -> Source:
    """Each view gives an equal share of the protocol's samples at most, so memory is flat in the number of views."""
    label = str(model) if is_path(model) else "The prediction"
    if depth not in ("median", "expected"):
        raise unknown_name("depth", depth, ("median", "expected"))
    if dataset is None and not (is_path(model) and _names_its_dataset(Path(model), options.get("iteration"))):
        raise InputError(
            f"{label}: splats have a surface only as cameras see it. Give the cameras with --dataset, "
            "or pass --centres to score the splats' centres as a cloud."
        )
    chosen: DrawingOptions = {"split": "all", **options}
    scene = open_scene(model, dataset, use="checkpoint", **chosen)
    if not isinstance(scene.prediction, DrawnModel):
        raise InputError(f"{label}: there is no splat model here. Give a checkpoint, a point cloud or a mesh.")
    numbers = {view.name: number for number, view in enumerate(scene.views)}
    share = -(-protocol.samples // len(scene.views))

    def lift(view: View) -> Surface:
        truth = scene.truth(view)
        depths = rendered_depth(scene.frame(view, truth, geometry=True), depth)
        assert truth.camera
        return _lifted(depths, truth.camera, share, np.random.default_rng([protocol.seed, numbers[view.name]]))

    parts = list(over_views(scene, lift, "Back-projecting"))
    if not any(map(len, parts)):
        raise InputError(
            f"{label}: no pixel of {len(parts)} views reaches an opacity of {OPACITY_THRESHOLD}, so it has no surface. "
            "Check that these are the cameras that it was trained with."
        )
    record.files += [scene.prediction.path] if scene.prediction.path else []
    record.files += scene.dataset.path.glob("*.json") if scene.dataset.path else []
    record.findings += scene.findings
    record.facts["depth"] = depth
    record.details["back_projection"] = {
        "depth": depth,
        "opacity_threshold": OPACITY_THRESHOLD,
        "split": scene.split,
        "views": len(parts),
        "protocol": plain(scene.protocol),
    }
    points, normals = (np.concatenate([getattr(part, name) for part in parts]) for name in ("points", "normals"))
    views = sorted(scene.dataset.views, key=lambda view: view.listed_as or view.name)
    centres = np.array([view.camera.position for view in views if view.camera])
    return Source(Surface(points, normals=normals), label, centres)


def _names_its_dataset(path: Path, iteration: int | None) -> bool:
    run = find_run(path, iteration) if path.is_dir() else run_of_checkpoint(path)
    return bool(run and run.dataset)


def _lifted(depths: Floats, camera: Camera, most: int, random: np.random.Generator) -> Surface:
    solid = np.flatnonzero(depths > 0)
    v, u = np.divmod(random.choice(solid, most, replace=False) if len(solid) > most else solid, camera.width)
    across, down = pixel_rays(camera)
    points = np.column_stack([across[u], down[v], np.ones(len(u))]) * depths[v, u, None]
    return Surface(points, normals=normals_from_depth(depths, camera)[v, u]).moved(camera.camera_to_world)
