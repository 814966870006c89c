"""Which axes cannot move a score for a given input. An audit names them, and does no work for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Image
from splatscore.model.dataset import View
from splatscore.protocol import truth
from splatscore.protocol.axes import AXES, BLACK, Protocol, axes_moving, axes_of
from splatscore.scene.scene import Scene

VIEW_AXES = tuple(axes_of("views"))
SIZE_AXES = ("images", "downscale", "downscale_from", "size_cap", "cap_rule", "size_rounding", "crop_to")
PREPARED_AXES = {*axes_of("views", "truth")} - {"mask_from_depth", "mask_downscale"}
"""The axes that a trainer has already applied to the ground truth that it saved."""


def fixed_axes(scene: Scene) -> list[str]:
    """List the axes whose work was done before the scene is scored, by its trainer or by the choice of views."""
    are_halves = scene.run and scene.run.images.are_halves and scene.dataset.prepared
    return [
        *(PREPARED_AXES if scene.dataset.prepared else VIEW_AXES),
        *(() if scene.prediction.model else axes_of("rasteriser")),
        *(["crop_half"] if are_halves else ()),
    ]


@dataclass(frozen=True)
class ViewFacts:
    size: tuple[int, int]
    """(W, H) of the stored ground truth."""
    camera_size: tuple[int, int] | None
    truth_has_alpha: bool
    truth_is_bytes: bool
    distorted: bool
    has_mask: bool
    render_has_alpha: bool
    render_is_bytes: bool


def facts_of(view: View, stored: Image, saved_render: Image | None) -> ViewFacts:
    """`saved_render` is None where the prediction is rendered now."""
    camera = view.camera
    return ViewFacts(
        size=(stored.shape[1], stored.shape[0]),
        camera_size=(camera.width, camera.height) if camera else None,
        truth_has_alpha=stored.shape[2] == 4,
        truth_is_bytes=stored.dtype == np.uint8,
        distorted=bool(camera and camera.lens),
        has_mask=bool(view.mask or view.depth),
        render_has_alpha=saved_render is None or saved_render.shape[2] == 4,
        render_is_bytes=saved_render is not None and saved_render.dtype == np.uint8 and saved_render.shape[2] == 3,
    )


def scored_size(scene: Scene, protocol: Protocol, facts: ViewFacts) -> tuple[int, int]:
    return truth.scored_size(*facts.size, scene.dataset, protocol)


def irrelevant_axes(scene: Scene, protocol: Protocol, facts: ViewFacts, metrics: Iterable[str]) -> dict[str, str]:
    """List the axes whose value makes no difference to one view under this protocol, each with the reason."""
    irrelevant: dict[str, str] = {}
    for axes, reason in _reasons(scene, protocol, facts, {*metrics}):
        irrelevant = dict.fromkeys(axes, reason) | irrelevant
    return irrelevant


def _reasons(
    scene: Scene, protocol: Protocol, facts: ViewFacts, metrics: set[str]
) -> Iterator[tuple[Iterable[str], str]]:
    size = scored_size(scene, protocol, facts)
    used = {axis for metric in metrics for axis in axes_moving(metric)}
    for axis, field in AXES.items():
        if field.metadata["prefix"]:
            yield [axis], "it adds scores beside the raw ones, and an audit compares the raw ones"
        elif (metric := field.metadata["metrics"]) and axis not in used:
            yield [axis], f"{metric} is not among the metrics"
    if not any("/" in view.name for view in scene.views):
        yield ["mean_over"], "the views are of one scene"
    if size == facts.size:
        yield ["resize_filter", "alpha_order"], "the ground truth is not resized"
    by_gsplats_factor = protocol.intrinsics == "gsplat" and protocol.downscale != 1
    if facts.camera_size is None or (facts.camera_size == size and not by_gsplats_factor):
        yield ["intrinsics"], "the cameras need no scaling"
    if not facts.distorted:
        yield ["undistort"], "the ground truth has no lens distortion"
    if not facts.truth_has_alpha:
        yield ["truth_alpha", "photo_alpha", "truth_background"], "the ground truth has no alpha"
        yield ["alpha_channel", "mask_from_alpha"], "the ground truth has no alpha"
        # A straight resize is done in floats, with alpha or without.
        if protocol.alpha_order != "after-resize-straight":
            yield ["alpha_order"], "the ground truth has no alpha"
    elif not scene.dataset.holds_photos:
        yield ["photo_alpha"], "the ground truth is not a dataset of photos"
    rule = truth.alpha_rule(protocol, scene.dataset)
    if rule == "drop":
        yield ["truth_background"], "the ground truth's alpha is dropped"
    stays_bytes = not facts.truth_has_alpha or rule not in {"float", "linear"}
    if facts.truth_is_bytes and stays_bytes and size == facts.size and not facts.distorted:
        yield ["truth_quantiser"], "the ground truth is already 8-bit"
    if not facts.has_mask and not facts.truth_has_alpha and protocol.mask in {"none", "zeroed"}:
        yield ["mask"], "the ground truth has no masks"
    if protocol.mask == "none":
        yield ["mask_from_alpha", "mask_from_depth", "mask_downscale", "ssim_mask"], "no mask is used"
    if not scene.prediction.model:
        yield axes_of("rasteriser"), "splatscore does not render the views"
    elif protocol.antialiasing == "off":
        yield ["compensation"], "antialiasing is off"
    if not facts.render_has_alpha:
        yield ["render_background"], "the renders have no alpha"
    if facts.render_is_bytes and facts.truth_is_bytes and protocol.truth_quantiser != "same":
        yield ["clamp", "quantiser", "lpips_clamp"], "the renders are already 8-bit"
    elif protocol.clamp:
        yield ["lpips_clamp"], "the render is clamped anyway"


def spelled_out(protocol: Protocol) -> dict[str, object]:
    """Give the protocol's axes, with each value that stands for another replaced by that one."""
    values = dict(vars(protocol))
    if protocol.truth_quantiser == "same":
        values["truth_quantiser"] = protocol.quantiser
    if protocol.render_background == "none":
        values["render_background"] = BLACK
    if protocol.intrinsics == "gsplat":
        # Its rule reads the nominal factor, so one size can have several cameras.
        values["intrinsics"] = "gsplat", protocol.downscale
    return values
