"""Prepare a ground truth image and its camera: composite, resize and undistort it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from splatscore.model.arrays import Array, Floats, Image, as_floats, contiguous, to_numpy
from splatscore.model.camera import Camera
from splatscore.model.dataset import Dataset
from splatscore.protocol.axes import AlphaRule, Protocol
from splatscore.protocol.pixels import flatten_and_resize, flatten_truth, quantise
from splatscore.protocol.resolution import (
    cover_size,
    crop_camera,
    crop_size,
    resize_and_crop,
    scale_camera,
    target_size,
)
from splatscore.protocol.undistortion import warp_for


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth:
    image: Image
    """(H, W, 3)."""
    camera: Camera | None
    """The camera of exactly these pixels."""
    stored: Image
    """The image as it was read."""
    conform: Callable[[Image, str], Image]
    """Resizes any (h, w, C) map of the same view with the named filter, and undistorts it like the image.

    "nearest" never blends, and keeps the map's type.
    """
    valid: Array | None = None
    """(H, W). It is false where undistortion leaves a pixel that the photo does not cover."""

    @property
    def alpha(self) -> Floats | None:
        if self.stored.shape[2] < 4:
            return None
        return as_floats(self.conform(self.stored[..., 3:], "box"))[..., 0]


def alpha_rule(protocol: Protocol, dataset: Dataset) -> AlphaRule:
    return protocol.photo_alpha if dataset.holds_photos and protocol.photo_alpha != "same" else protocol.truth_alpha


def scored_size(width: int, height: int, dataset: Dataset, protocol: Protocol) -> tuple[int, int]:
    """Give the (W, H) of a stored image after it is resized and cropped, and before it is undistorted."""
    if protocol.crop_to and not dataset.prepared:
        return crop_size(protocol)
    # nerfstudio halves its own datasets only as far as their shipped folders go, and Blender's not at all.
    halves_by_folder = protocol.downscale == 1 and protocol.cap_rule == "halve" and protocol.downscale_from != "resize"
    if dataset.prepared or (halves_by_folder and dataset.is_transforms_json):
        return width, height
    return target_size(width, height, protocol, dataset.stored_downscale)


def prepare_truth(stored: Image, camera: Camera | None, dataset: Dataset, protocol: Protocol) -> Truth:
    """Composite, resize and undistort one ground truth image. `protocol` must have no "auto" left in it."""
    assert protocol.truth_background != "auto"
    height, width = stored.shape[:2]
    size = scored_size(width, height, dataset, protocol)
    scaled = cover_size(width, height, size) if protocol.crop_to else size
    quantiser = protocol.quantiser if protocol.truth_quantiser == "same" else protocol.truth_quantiser
    if camera:
        # Prepared ground truth was resized by its trainer, and shows its camera's whole field of view.
        camera = camera.resized(*size) if dataset.prepared else scale_camera(camera, scaled, protocol)
        camera = camera if scaled == size else crop_camera(camera, size)
        camera = replace(camera, lens=None) if protocol.undistort == "ignore" else camera
    warp = camera and warp_for(camera, "none" if dataset.prepared else protocol.undistort)
    is_resized = size != (width, height)
    if warp or is_resized:
        stored = to_numpy(stored)

    def to_size(values: Image, filter_name: str = protocol.resize_filter) -> Image:
        return (
            values if (values.shape[1], values.shape[0]) == size else resize_and_crop(values, scaled, size, filter_name)
        )

    image = stored
    # Pillow premultiplies when it resizes RGBA bytes, so the order matters even if alpha is only dropped.
    if is_resized and protocol.alpha_order != "before-resize":
        image = to_size(as_floats(image) if protocol.alpha_order == "after-resize-straight" else image)
    rule = alpha_rule(protocol, dataset)
    if image.shape[2] == 4 and is_resized and rule == "floor64-last":
        image = flatten_and_resize(image, protocol.truth_background, to_size)
    elif image.shape[2] == 4:
        image = flatten_truth(image, rule, protocol.truth_background, quantiser, clamp=protocol.clamp)
    image = to_size(image) if is_resized else image
    if camera and warp:
        image, camera = warp.apply(image), warp.camera(camera)

    def conform(values: Image, filter_name: str) -> Image:
        values = to_size(values, filter_name)
        return warp.apply(values, blend=filter_name != "nearest") if warp else values

    image = contiguous(quantise(image, quantiser, clamp=protocol.clamp))
    return Truth(image=image, camera=camera, stored=stored, conform=conform, valid=warp.valid if warp else None)
