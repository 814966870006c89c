"""Which axes cannot matter for an input. An audit names them, and does no work for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from splatscore.model.arrays import Image
from splatscore.model.dataset import View
from splatscore.protocol import truth
from splatscore.protocol.axes import AXES, BLACK, Protocol, axes_of
from splatscore.scene.predictions import DrawnModel
from splatscore.scene.scene import Scene

VIEW_AXES = tuple(axes_of("views"))
SIZE_AXES = ("images", "downscale", "downscale_from", "size_cap", "cap_rule", "size_rounding")


@dataclass(frozen=True)
class ViewFacts:
    size: tuple[int, int]
    """(W, H) of the stored truth."""
    camera_size: tuple[int, int] | None
    truth_has_alpha: bool
    truth_is_bytes: bool
    distorted: bool
    has_mask: bool
    render_has_alpha: bool
    render_is_bytes: bool


def facts_of(view: View, stored: Image, saved_render: Image | None) -> ViewFacts:
    """`saved_render` is None where the prediction is drawn."""
    camera = view.camera
    return ViewFacts(
        size=(stored.shape[1], stored.shape[0]),
        camera_size=(camera.width, camera.height) if camera else None,
        truth_has_alpha=stored.shape[2] == 4,
        truth_is_bytes=stored.dtype == np.uint8,
        distorted=bool(camera and camera.lens),
        has_mask=view.mask is not None,
        render_has_alpha=saved_render is None or saved_render.shape[2] == 4,
        render_is_bytes=saved_render is not None and saved_render.dtype == np.uint8 and saved_render.shape[2] == 3,
    )


def scored_size(scene: Scene, protocol: Protocol, facts: ViewFacts) -> tuple[int, int]:
    return truth.scored_size(*facts.size, scene.dataset, protocol)


def idle_axes(scene: Scene, protocol: Protocol, facts: ViewFacts, metrics: Iterable[str]) -> dict[str, str]:
    """The axes whose value makes no difference under this protocol, each with the reason."""
    idle: dict[str, str] = {}
    for axes, reason in _reasons(scene, protocol, facts, {*metrics}):
        idle = dict.fromkeys(axes, reason) | idle
    return idle


def _reasons(
    scene: Scene, protocol: Protocol, facts: ViewFacts, metrics: set[str]
) -> Iterator[tuple[Iterable[str], str]]:
    size = scored_size(scene, protocol, facts)
    yield ["colour_correction"], "corrected scores stand beside the raw ones, which are what an audit compares"
    for axis, field in AXES.items():
        if (metric := field.metadata["metrics"]) and metric not in metrics:
            yield [axis], f"{metric} is not among the metrics"
    if size == facts.size:
        yield ["resize_filter", "alpha_order"], "the truth is not resized"
    by_gsplats_factor = protocol.intrinsics == "gsplat" and protocol.downscale != 1
    if facts.camera_size is None or (facts.camera_size == size and not by_gsplats_factor):
        yield ["intrinsics"], "the cameras need no scaling"
    if not facts.distorted:
        yield ["undistort"], "the truth has no lens distortion"
    if not facts.truth_has_alpha:
        yield ["truth_alpha", "photo_alpha", "truth_background"], "the truth has no alpha"
        yield ["alpha_channel", "mask_from_alpha"], "the truth has no alpha"
        # A straight resize is done in floats, with alpha or without.
        if protocol.alpha_order != "after-resize-straight":
            yield ["alpha_order"], "the truth has no alpha"
    elif scene.dataset.kind in {"blender", "images"}:
        yield ["photo_alpha"], "the truth is no dataset of photos"
    rule = truth.alpha_rule(protocol, scene.dataset)
    if rule == "drop":
        yield ["truth_background"], "the truth's alpha is dropped"
    stays_bytes = not facts.truth_has_alpha or rule not in {"float", "linear"}
    if facts.truth_is_bytes and stays_bytes and size == facts.size and not facts.distorted:
        yield ["truth_quantiser"], "the truth is already 8-bit"
    if not facts.has_mask and not facts.truth_has_alpha and protocol.mask != "weighted":
        yield ["mask"], "the truth has no masks"
    if protocol.mask != "zeroed":
        yield ["mask_from_alpha"], "nothing is zeroed"
    if not isinstance(scene.prediction, DrawnModel):
        yield axes_of("rasteriser"), "the renders are already drawn"
    elif protocol.antialiasing == "off":
        yield ["compensation"], "antialiasing is off"
    if not facts.render_has_alpha:
        yield ["render_background"], "the renders have no alpha"
    if facts.render_is_bytes and facts.truth_is_bytes and protocol.truth_quantiser != "same":
        yield ["clamp", "quantiser", "lpips_clamp"], "the renders are already 8-bit"
    elif protocol.clamp:
        yield ["lpips_clamp"], "the render is clamped anyway"


def spelled_out(protocol: Protocol) -> dict[str, object]:
    """The protocol's axes, with values that merely stand for others replaced by those."""
    values = dict(vars(protocol))
    if protocol.truth_quantiser == "same":
        values["truth_quantiser"] = protocol.quantiser
    if protocol.render_background == "none":
        values["render_background"] = BLACK
    if protocol.intrinsics == "gsplat":
        # Its rule reads the nominal factor, so one size can have several cameras.
        values["intrinsics"] = "gsplat", protocol.downscale
    return values
