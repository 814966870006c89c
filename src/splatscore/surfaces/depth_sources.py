"""The depth of each view, from a splat model, a render function or saved depth maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from splatscore.formats.depth import depth_from_samples
from splatscore.formats.maps import StoredMap, count_maps, find_maps, maps_by_number
from splatscore.formats.runs.detect import find_run, is_run, run_of_checkpoint
from splatscore.formats.splats.detect import is_checkpoint
from splatscore.metrics.depth import rendered_depth, z_from_ray_length
from splatscore.model.arrays import Doubles, Floats, Image, as_floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.decision import Decision
from splatscore.model.errors import InputError
from splatscore.model.finding import Finding
from splatscore.model.frame import Frame
from splatscore.model.option import flag
from splatscore.model.similarity import scale_of
from splatscore.protocol.meshing import MeshRecipe
from splatscore.protocol.truth import Truth
from splatscore.rendering.plane_depth import plane_depth, shortest_axes
from splatscore.scene.opening import open_scene
from splatscore.scene.predictions import SplatModel
from splatscore.scene.scene import Scene
from splatscore.scoring.depth_maps import require_pinhole
from splatscore.surfaces.agreement import agreement, spread_sample
from splatscore.surfaces.options import FusionOptions, SavedDepthOptions, given_among
from splatscore.surfaces.sources import is_path
from splatscore.surfaces.tsdf import DepthView

ReadDepth = Callable[[View, Truth], tuple[Camera, Floats, Image | None]]
"""Gives the camera of the depth's pixels, the z-depth, and a colour image if one was asked for."""

_DEPTH_KINDS = {"z": "z-depth", "ray": "the length along each ray"}
_SCENE_DECISIONS = ("cameras", "resolution", "world_frame", "half_turn", "antialiasing", "dilation")
"""The decisions of a scene that can change depth."""


@dataclass(frozen=True, eq=False)
class DepthSource:
    scene: Scene
    label: str
    """The name of the input in messages."""
    recipe: MeshRecipe
    """With the opacity threshold that applies to this input."""
    read: ReadDepth
    decisions: dict[str, Decision]

    @property
    def findings(self) -> list[Finding]:
        """The scene's findings, without those about held-out views. A surface is meant to come from training views."""
        return [
            replace(finding, fix=finding.fix and _with_our_flags(finding.fix))
            for finding in self.scene.findings
            if finding.code not in ("training-views", "holdout-unknown")
        ]

    @property
    def camera_centres(self) -> Doubles:
        """The positions of all the dataset's cameras, in the order of their image names."""
        views = sorted(self.scene.dataset.views, key=lambda view: view.listed_as or view.name)
        return np.array([view.camera.position for view in views if view.camera])


def open_depth_source(
    given: Any, dataset: Any, recipe: MeshRecipe, options: FusionOptions, *, splits: tuple[str, str], coloured: bool
) -> DepthSource:
    """`splits` are the default views of a run, and of a model that belongs to no run."""
    label = str(given) if is_path(given) else "The prediction"
    is_saved = _is_saved_depth(given)
    run = None
    if is_path(given) and not is_saved:
        path = Path(given)
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        run = find_run(path, options.get("iteration")) if path.is_dir() else run_of_checkpoint(path)
    if run and run.model.unsupported:
        raise InputError(
            f"{label}: splatscore cannot render its model, as {run.model.unsupported}. Save depth maps with the "
            "trainer's own code, and give their folder to `mesh`, or to `geometry --fuse`."
        )
    if dataset is None and not (run and run.dataset):
        raise InputError(f"{label}: depth needs cameras, and this names no dataset. Give the dataset (--dataset).")
    if is_saved:
        return _open_saved_depth(given, dataset, label, recipe, options, coloured)
    if unused := given_among(options, SavedDepthOptions):
        raise InputError(f"{unused[0]} is for saved depth maps, and this depth is rendered. Leave it out.")

    split = options.get("split") or splits[0 if run else 1]
    scene = _open_scene(given, dataset, split, options, **({} if callable(given) else {"use": "checkpoint"}))
    if not scene.prediction.uses_cameras:
        raise InputError(f"{label}: this is not a splat model. Give a checkpoint, a run or a folder of depth maps.")
    if model := scene.prediction.model:
        if model.splats.are_surfels and recipe.surfel_opacity_threshold is not None:
            recipe = replace(recipe, opacity_threshold=recipe.surfel_opacity_threshold)
        read = _model_depth(scene, model, recipe, coloured)
    else:
        _refuse_model_options(options)
        read = _function_depth(scene)
    return DepthSource(scene, label, recipe, read, _decisions(scene, options))


def _is_saved_depth(given: Any) -> bool:
    if not is_path(given):
        return isinstance(given, Mapping | list | tuple) or hasattr(given, "ndim")
    path = Path(given)
    if not path.is_dir():
        return "{" in str(path) and not path.exists()
    return not (is_run(path) or is_checkpoint(path)) and count_maps(path, "depth") > 0


def _open_scene(given: Any, dataset: Any, split: str, options: FusionOptions, **more: Any) -> Scene:
    names = "set", "resolution", "iteration", "device", "allow_missing"
    passed: dict[str, Any] = {name: value for name in names if (value := options.get(name)) is not None}
    try:
        return open_scene(given, dataset, split=split, transform=options.get("world_frame"), **passed, **more)
    except InputError as error:
        raise type(error)(_with_our_flags(str(error))) from error


def _with_our_flags(advice: str) -> str:
    """In `geometry`, `--transform` moves the finished surface, so the scene's option has another name here."""
    return advice.replace("--transform", "--world-frame")


def _decisions(scene: Scene, options: FusionOptions) -> dict[str, Decision]:
    kinds = {"train": "training ", "test": "test ", "val": "validation "}
    text = f"{len(scene.views)} {kinds.get(scene.split, '')}view{'s' if len(scene.views) > 1 else ''}"
    kept = {name: decision for name, decision in scene.decisions.items() if name in _SCENE_DECISIONS}
    return {"split": Decision(scene.split, "flag" if options.get("split") else "preset", text), **kept}


def _refuse_model_options(options: FusionOptions) -> None:
    for name in "depth", "opacity_threshold":
        if options.get(name) is not None:
            raise InputError(f"{flag(name)} is for the depth of a splat model. Leave it out.")


def _model_depth(scene: Scene, model: SplatModel, recipe: MeshRecipe, coloured: bool) -> ReadDepth:
    # A mesh has one colour for all directions, so the view-dependent part is left out.
    splats = replace(model.splats, sh=np.ascontiguousarray(model.splats.sh[:, :1]))
    model = replace(model, splats=splats, exposures={})
    normals = shortest_axes(splats) if recipe.depth == "plane" else None
    scale = 1.0 if model.transform is None else scale_of(model.transform)

    def read(view: View, truth: Truth) -> tuple[Camera, Floats, Image | None]:
        camera = require_pinhole(view, truth, "Depth maps")
        # A trainer that ignores the principal point has learned its surface along the rays of a centred camera.
        cx, cy = (camera.cx, camera.cy) if scene.protocol.principal_point else (camera.width / 2, camera.height / 2)
        rays = replace(camera, cx=cx + recipe.pixel_offset, cy=cy + recipe.pixel_offset)
        if recipe.depth != "plane":
            frame = model.frame(view, camera, scene.protocol, geometry=True)
            depth = rendered_depth(frame, recipe.depth, recipe.opacity_threshold)
            return rays, depth, _straight_colour(frame) if coloured else None
        assert normals is not None
        depth, alpha = plane_depth(
            splats,
            normals,
            model.in_model_frame(rays),
            lambda planes: replace(model, splats=planes).frame(view, camera, scene.protocol),
        )
        depth = np.where(alpha >= recipe.opacity_threshold, depth / np.float32(scale), np.float32(0))
        return rays, depth, _straight_colour(model.frame(view, camera, scene.protocol)) if coloured else None

    return read


def _function_depth(scene: Scene) -> ReadDepth:
    def read(view: View, truth: Truth) -> tuple[Camera, Floats, Image | None]:
        frame = scene.frame(view, truth, geometry=True)
        return require_pinhole(view, truth, "Depth maps"), rendered_depth(frame), _straight_colour(frame)

    return read


def _straight_colour(frame: Frame) -> Floats:
    """Divide by alpha, so that the edges of the mesh do not take on the black background."""
    if frame.alpha is None:
        return as_floats(frame.colour)
    return as_floats(frame.colour / np.maximum(frame.alpha, 1e-6)[..., None])


def _open_saved_depth(
    given: Any, dataset: Any, label: str, recipe: MeshRecipe, options: FusionOptions, coloured: bool
) -> DepthSource:
    _refuse_model_options(options)
    scene, maps, is_by_order = _pair_maps(given, dataset, label, options)
    scale = options.get("depth_scale")

    def read_stored(view: View, truth: Truth) -> DepthView:
        stored, camera = maps[view.name], require_pinhole(view, truth, "Depth maps")
        samples = stored.read()
        depth = depth_from_samples(samples, scale or 1, stored)
        if samples.dtype.kind != "f" and scale is None:
            raise InputError(
                f"{stored}: it holds whole numbers, and their scale is unknown. Give the size of one step with "
                "--depth-scale (0.001 for millimetres in a scene of metres)."
            )
        height, width = depth.shape
        if not camera.fits(width, height):
            raise InputError(
                f"{stored}: it is {width}×{height}, and its image is {camera.width}×{camera.height}. "
                "Save depth with the same field of view as the image."
            )
        return DepthView(camera.resized(width, height), depth)

    if given_kind := options.get("depth_kind"):
        kind = Decision(given_kind, "flag", _DEPTH_KINDS[given_kind])
    else:
        kind = _infer_depth_kind([read_stored(view, scene.truth(view)) for view in spread_sample(scene.views)])

    def read(view: View, truth: Truth) -> tuple[Camera, Floats, Image | None]:
        stored = read_stored(view, truth)
        depth = _from_ray_lengths(stored).depth if kind.value == "ray" else stored.depth
        # Alpha is left out, so that the edges of the mesh do not take on the background.
        colour = truth.conform(np.ascontiguousarray(truth.stored[..., :3]), "box") if coloured else None
        return stored.camera, depth, colour

    decisions = _decisions(scene, options) | {"depth_kind": kind}
    if is_by_order:
        decisions["pairing"] = Decision("order", "assumed", "by order, because the files are numbered from 0")
    return DepthSource(scene, label, recipe, read, decisions)


def _from_ray_lengths(view: DepthView) -> DepthView:
    return replace(view, depth=z_from_ray_length(view.depth, view.camera))


def _infer_depth_kind(views: list[DepthView]) -> Decision:
    """No file says whether it holds z-depth or ray lengths, but the views agree only under the right reading."""
    readings = {"z": views, "ray": [_from_ray_lengths(view) for view in views]}
    shares = {kind: agreement(reading, tolerance=0.002) for kind, reading in readings.items()}
    worse, better = sorted(shares, key=shares.__getitem__)
    if shares[better] < 1.2 * shares[worse] + 0.02:
        return Decision("z", "assumed", "z-depth, assumed (for ray lengths, as most NeRFs save, use --depth-kind ray)")
    evidence = f"{shares[better]:.0%} of the points agree between views, against {shares[worse]:.0%} otherwise"
    return Decision(better, "measured", f"{_DEPTH_KINDS[better]}, measured ({evidence})")


class _PairedMaps(NamedTuple):
    scene: Scene
    maps: dict[str, StoredMap]
    is_by_order: bool


def _pair_maps(given: Any, dataset: Any, label: str, options: FusionOptions) -> _PairedMaps:
    """Find the split that the depth maps belong to. Names alone cannot tell, as each Blender split has an r_0."""
    split, is_folder = options.get("split"), is_path(given) and Path(given).is_dir()
    numbered = maps_by_number(Path(given), "depth") if is_folder else []
    count = count_maps(Path(given), "depth") if is_folder else None if is_path(given) else len(given)
    by_name, by_order, errors = [], [], []
    for candidate in [split] if split else ["train", "test", "val", "all"]:
        try:
            scene = _open_scene(_never_rendered, dataset, candidate, options, background="black")
            # 2DGS and other trainers number their files by each view's place in its split.
            if len(numbered) == len(scene.views):
                maps = {view.name: stored for view, stored in zip(scene.views, numbered, strict=True)}
                by_order.append(_PairedMaps(scene, maps, is_by_order=True))
            maps = find_maps(given, "depth", scene.views)
        except InputError as error:
            errors.append(error)
            continue
        if split or count in (None, len(scene.views)):
            by_name.append(_PairedMaps(scene, maps, is_by_order=False))
    if not by_order and len(errors) == (1 if split else 4):
        raise errors[0]
    fitting: dict[frozenset[Path | None], _PairedMaps] = {}
    for paired in by_name or by_order:
        fitting.setdefault(frozenset(view.picture.path for view in paired.scene.views), paired)
    # Views that all belong to one fitting split are no second reading of the same files.
    widest = [paired for views, paired in fitting.items() if not any(views < other for other in fitting)]
    if len(widest) != 1:
        fits = " and ".join(paired.scene.split for paired in widest)
        cause = f"fit both the {fits} views" if widest else "do not match the views of any one split"
        raise InputError(f"{label}: the depth maps {cause}. Say which views they show with --split.")
    return widest[0]


def _never_rendered(camera: Camera) -> Image:
    """Stands in for the prediction when a scene is opened only for its views."""
    return np.zeros((camera.height, camera.width, 3), np.uint8)
