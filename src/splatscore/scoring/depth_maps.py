"""Find each view's true and predicted depth and normals, and check their units."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from splatscore.formats.depth import MILLIMETRE, depth_from_samples, normals_from_samples, recorded_depth_scale
from splatscore.formats.maps import StoredMap, find_maps, map_at, maps_beside
from splatscore.metrics.depth import OPACITY_THRESHOLD, Alignment, RenderedDepth, rendered_depth, z_from_ray_length
from splatscore.metrics.normals import NormalAxes, unit_normals
from splatscore.model.arrays import Array, Floats
from splatscore.model.camera import Camera
from splatscore.model.dataset import View
from splatscore.model.errors import InputError
from splatscore.model.frame import Frame
from splatscore.model.option import flag
from splatscore.protocol.truth import Truth
from splatscore.scene.predictions import SplatModel
from splatscore.scene.scene import Scene
from splatscore.scoring.extra_options import DepthAndNormalOptions, RenderedDepthOptions
from splatscore.scoring.region_masks import onto_truth

Side = Literal["truth", "predicted"]

_UNIT_MISMATCH = 30
"""Depths that differ by this factor are in different units. Metres and centimetres differ by 100."""
_CARPATCH_DEPTH = re.compile(r".*/depth/depth_\d+\.png")


@dataclass(frozen=True)
class DepthRendering:
    """How depth and normals are taken from a frame of splats."""

    kind: RenderedDepth = "expected"
    opacity_threshold: float = OPACITY_THRESHOLD
    normals: Literal["depth", "surfels"] = "depth"

    @classmethod
    def chosen(cls, options: RenderedDepthOptions, model: SplatModel | None) -> "DepthRendering":
        if options.get("rendered_normals") == "surfels" and not (model and model.splats.are_surfels):
            raise InputError("These splats are not surfels, so they have no normals. Leave out --rendered-normals.")
        threshold = options.get("opacity_threshold")
        return cls(
            options.get("rendered_depth") or cls.kind,
            cls.opacity_threshold if threshold is None else float(threshold),
            options.get("rendered_normals") or cls.normals,
        )

    def depth(self, frame: Frame) -> Floats:
        return rendered_depth(frame, self.kind, self.opacity_threshold)

    def surfel_normals(self, frame: Frame) -> Floats:
        assert frame.normal_sum is not None and frame.alpha is not None
        return unit_normals(frame.normal_sum * (frame.alpha >= self.opacity_threshold)[..., None])


@dataclass(frozen=True, kw_only=True, eq=False)
class DepthFiles:
    side: Side
    maps: Mapping[str, StoredMap]
    kind: Literal["z", "ray"]
    given_scale: float | None
    layout_scale: float | None
    aligned: bool

    @property
    def scale(self) -> float | None:
        return self.given_scale or self.layout_scale

    def read(self, view: View, truth: Truth) -> Floats:
        stored = self.maps[view.name]
        samples = stored.read()
        depth = depth_from_samples(samples, self.scale or 1, stored)
        # No dataset keeps millimetres in 8 bits, so such a file is only a visualisation, whatever the dataset.
        known_scale = self.given_scale if samples.itemsize == 1 else self.scale
        if samples.dtype.kind != "f" and known_scale is None and not self.aligned:
            cause = "an 8-bit image of depth" if samples.itemsize == 1 else "depth in whole numbers"
            raise InputError(
                f"{stored}: this is {cause}, and its scale is unknown. Give the size of one step with "
                f"{flag(self.side + '_depth_scale')} (0.001 for millimetres in a scene of metres), "
                "or fit it with --align-depth scale-shift."
            )
        depth = _on_scored_pixels(depth, self.side, stored, view, truth)
        return depth if self.kind == "z" else z_from_ray_length(depth, require_pinhole(view, truth, "Ray lengths"))


@dataclass(frozen=True, eq=False)
class NormalFiles:
    side: Side
    maps: Mapping[str, StoredMap]
    axes: NormalAxes

    def read(self, view: View, truth: Truth) -> Floats:
        """Read the vectors with the lengths and axes that the file has."""
        stored = self.maps[view.name]
        return _on_scored_pixels(normals_from_samples(stored.read(), stored), self.side, stored, view, truth)


def _on_scored_pixels(values: Floats, side: Side, stored: StoredMap, view: View, truth: Truth) -> Floats:
    if side == "truth":
        return onto_truth(values, stored, view, truth)
    if (size := values.shape[:2]) != (scored := truth.image.shape[:2]):
        raise InputError(
            f"{stored}: it is {size[1]}×{size[0]}, and its view is scored at {scored[1]}×{scored[0]}. "
            "Save depth and normals at the size of the renders."
        )
    return values


def require_pinhole(view: View, truth: Truth, purpose: str) -> Camera:
    if truth.camera is None or truth.camera.lens:
        raise InputError(
            f"{view.picture}: {purpose.lower()} need a pinhole camera, and this view has none. "
            "Give a dataset with cameras as the ground truth, and let the protocol undistort it."
        )
    return truth.camera


@dataclass(frozen=True, kw_only=True, eq=False)
class Geometry:
    """The sources of depth and normals. Where normals have no files, they are derived from the matching depth."""

    scene: Scene
    truth_depth: DepthFiles | None
    predicted_depth: DepthFiles | None
    truth_normals: NormalFiles | None
    predicted_normals: NormalFiles | None
    rendering: DepthRendering | None
    alignment: Alignment
    scale_given: bool

    @property
    def is_rendered(self) -> bool:
        return self.rendering is not None

    @property
    def scores_depth(self) -> bool:
        return bool(self.truth_depth and (self.predicted_depth or self.rendering))

    def predict_depth(self, view: View, truth: Truth, frame: Frame | None) -> Floats | None:
        if self.rendering:
            return self.rendering.depth(frame or self.scene.frame(view, truth, geometry=True))
        return self.predicted_depth.read(view, truth) if self.predicted_depth else None

    def check_units(self) -> None:
        """Refuse depths in different units before scoring. Three views are tried, as one may be full of floaters."""
        if not (self.truth_depth and self.scores_depth) or self.alignment != "none" or self.scale_given:
            return
        views, ratios = self.scene.views, []
        for view in dict.fromkeys([views[0], views[len(views) // 2], views[-1]]):
            truth = self.scene.truth(view)
            true, predicted = self.truth_depth.read(view, truth), self.predict_depth(view, truth, None)
            assert predicted is not None
            if (valid := (true > 0) & (predicted > 0)).any():
                ratios.append(typical_ratio(predicted[valid], true[valid]))
                if 1 / _UNIT_MISMATCH < ratios[-1] < _UNIT_MISMATCH:
                    return
        if ratios:
            ratio = ratios[0]
            larger, smaller = ("predicted", "true") if ratio > 1 else ("true", "predicted")
            raise InputError(
                f"{self.truth_depth.maps[views[0].name]}: the {larger} depth is about {max(ratio, 1 / ratio):.0f} "
                f"times the {smaller} depth, so their units differ, as millimetres and metres do. "
                "Give --truth-depth-scale or --predicted-depth-scale, or fit a scale with --align-depth median."
            )


def typical_ratio(predicted: Array, truth: Array) -> float:
    """Return the median ratio of predicted to true depth, from a few thousand of the pixels."""
    step = 1 + len(truth) // 4096
    return float(np.median(predicted[::step] / truth[::step].astype(np.float64)))


def open_geometry(scene: Scene, options: DepthAndNormalOptions) -> Geometry | None:
    """Return None if no option asks for depth or normals. `options` must have passed `checked`."""
    given: dict[str, Any] = {
        name: value for name, value in options.items() if name in DepthAndNormalOptions.__annotations__
    }
    if not given:
        return None
    wants_depth = "truth_normals" not in given or any(name.startswith(("depth", "truth_depth")) for name in given)
    alignment = given.get("align_depth", "none")
    if alignment != "none" and not wants_depth:
        raise InputError("--align-depth needs a true depth to fit to. Give --truth-depth.")
    needs_prediction = "predicted_normals" not in given or "depth" in given or "predicted_depth" in given
    # A render function is asked for depth only if a score needs it, because not every function returns one.
    can_render = scene.prediction.model is not None or (scene.prediction.uses_cameras and needs_prediction)
    is_rendered = can_render and "predicted_depth" not in given
    model = scene.prediction.model if is_rendered else None
    for name in given:
        if name in RenderedDepthOptions.__annotations__ and not model:
            raise InputError(f"{flag(name)} is for depth that splatscore renders from a splat model. Leave it out.")
        if name.startswith("predicted_depth_") and is_rendered:
            raise InputError(f"{flag(name)} is for depth from files, and this depth is rendered. Leave it out.")
    return Geometry(
        scene=scene,
        truth_depth=_depth_files(scene, "truth", given) if wants_depth else None,
        predicted_depth=_depth_files(scene, "predicted", given) if needs_prediction and not is_rendered else None,
        truth_normals=_normal_files(scene, "truth", given),
        predicted_normals=_normal_files(scene, "predicted", given),
        rendering=DepthRendering.chosen(options, model) if is_rendered else None,
        alignment=alignment,
        scale_given="truth_depth_scale" in given or "predicted_depth_scale" in given,
    )


def _image_files(scene: Scene, side: Side) -> dict[str, Path]:
    """Return the files of the ground truth images or of the renders, by view name."""
    images = scene.prediction.saved if side == "predicted" else {view.name: view.picture for view in scene.views}
    return {name: image.path for name, image in images.items() if image.path}


def _depth_files(scene: Scene, side: Side, given: Mapping[str, Any]) -> DepthFiles:
    option, views, images = f"{side}_depth", scene.views, _image_files(scene, side)
    if option in given:
        maps = find_maps(given[option], "depth", views, images)
    elif side == "truth" and all(view.depth for view in views):
        maps = {view.name: map_at(view.depth, "depth") for view in views if view.depth}
    else:
        maps = maps_beside(images, "depth", views)
        if missing := [view.name for view in views if view.name not in maps]:
            has_checkpoint = side == "predicted" and scene.run and scene.run.checkpoint
            adjective = "true" if side == "truth" else side
            raise InputError(
                f"No {adjective} depth was found for {len(missing)} of the {len(views)} views "
                f"(first: {missing[0]}). Give its folder or pattern with {flag(option)}"
                + (", or render it with --use checkpoint." if has_checkpoint else ".")
            )
    return DepthFiles(
        side=side,
        maps=maps,
        kind=given.get(f"{option}_kind", "z"),
        given_scale=given.get(f"{option}_scale"),
        layout_scale=_layout_scale(scene, maps) if side == "truth" else None,
        aligned=given.get("align_depth", "none") != "none",
    )


def _layout_scale(scene: Scene, maps: Mapping[str, StoredMap]) -> float | None:
    """Return the dataset's own depth scale. instant-ngp records one, and nerfstudio and CarPatch use millimetres."""
    view, dataset = scene.views[0], scene.dataset
    if (path := maps[view.name].path) is None:
        return None
    if dataset.path and view.depth and path.resolve() == view.depth.resolve():
        # instant-ngp reads depth as 16-bit integers, so its scale says nothing of floats.
        recorded = recorded_depth_scale(dataset.path, view.split) if path.suffix.lower() == ".png" else None
        if recorded or dataset.is_nerfstudio_format:
            return recorded or MILLIMETRE
    return MILLIMETRE if dataset.has_split_files and _CARPATCH_DEPTH.fullmatch(path.absolute().as_posix()) else None


def _normal_files(scene: Scene, side: Side, given: Mapping[str, Any]) -> NormalFiles | None:
    option, axes = f"{side}_normals", f"{side}_normal_axes"
    if (option in given) != (axes in given):
        raise InputError(
            f"{flag(option)} and {flag(axes)} go together, because no file records its axes: opencv (x right, y down, "
            "z forward, which render writes), opengl (y up, z back) or world."
        )
    if option not in given:
        return None
    return NormalFiles(side, find_maps(given[option], "normals", scene.views, _image_files(scene, side)), given[axes])
