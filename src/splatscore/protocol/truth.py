"""Preparing a truth picture: flattening, resizing and undistorting it, along with its camera."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from splatscore.model.arrays import Array, Floats, Image, as_floats, contiguous, to_numpy
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset
from splatscore.protocol.axes import AlphaRule, Protocol
from splatscore.protocol.pixels import flatten_truth, quantise
from splatscore.protocol.resolution import resize, scale_camera, target_size
from splatscore.protocol.undistortion import warp_for


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth:
    image: Image
    """(H, W, 3)."""
    camera: Camera | None
    """For exactly these pixels."""
    stored: Image
    """The picture as it was read."""
    conform: Callable[[Image, str], Image]
    """Takes any (h, w, C) map of the same view to these pixels, through the named filter and the undistortion.

    "nearest" never blends, and keeps the map's type.
    """
    valid: Array | None = None
    """(H, W), where the protocol's undistortion leaves pixels that the photo does not cover."""

    @property
    def alpha(self) -> Floats | None:
        if self.stored.shape[2] < 4:
            return None
        return as_floats(self.conform(self.stored[..., 3:], "box"))[..., 0]

    def on_host(self) -> "Truth":
        return replace(self, image=to_numpy(self.image), stored=to_numpy(self.stored))


def alpha_rule(protocol: Protocol, dataset: Dataset) -> AlphaRule:
    holds_photos = dataset.kind not in {"blender", "images"}
    return protocol.photo_alpha if holds_photos and protocol.photo_alpha != "same" else protocol.truth_alpha


def scored_size(width: int, height: int, dataset: Dataset, protocol: Protocol) -> tuple[int, int]:
    """(W, H) of a stored picture once it is resized, and before it is undistorted."""
    # nerfstudio halves its own datasets only as far as their shipped folders go, and Blender's not at all.
    halves_by_folder = protocol.downscale == 1 and protocol.cap_rule == "halve" and protocol.downscale_from != "resize"
    if dataset.prepared or (halves_by_folder and dataset.kind in {"nerfstudio", "instant-ngp", "blender"}):
        return width, height
    return target_size(width, height, protocol, dataset.stored_downscale)


def prepare_truth(stored: Image, camera: Camera | None, dataset: Dataset, protocol: Protocol) -> Truth:
    """`protocol` must have no "auto" left in it."""
    assert protocol.truth_background != "auto"
    height, width = stored.shape[:2]
    size = scored_size(width, height, dataset, protocol)
    quantiser = protocol.quantiser if protocol.truth_quantiser == "same" else protocol.truth_quantiser
    # Prepared truth was sized by whoever made it, and shows its camera's whole field of view.
    camera = camera and (camera.resized(*size) if dataset.prepared else scale_camera(camera, size, protocol))
    warp = camera and warp_for(camera, "none" if dataset.prepared else protocol.undistort)
    if warp or size != (width, height):
        stored = to_numpy(stored)
    rule, image = alpha_rule(protocol, dataset), stored
    # Pillow premultiplies as it resizes RGBA, so the order matters even where alpha is merely dropped.
    if protocol.alpha_order == "after-resize" or (rule == "drop" and rule != protocol.truth_alpha):
        image = resize(image, size, protocol.resize_filter)
    elif protocol.alpha_order == "after-resize-straight" and size != (width, height):
        image = resize(as_floats(image), size, protocol.resize_filter)
    if image.shape[2] == 4:
        image = flatten_truth(image, rule, protocol.truth_background, quantiser, clamp=protocol.clamp)
    image = resize(image, size, protocol.resize_filter)
    if camera and warp:
        image, camera = warp.apply(image), warp.camera(camera)

    def conform(values: Image, filter_name: str) -> Image:
        values = resize(values, size, filter_name)
        return warp.apply(values, blend=filter_name != "nearest") if warp else values

    image = contiguous(quantise(image, quantiser, clamp=protocol.clamp))
    return Truth(image=image, camera=camera, stored=stored, conform=conform, valid=warp.valid if warp else None)
